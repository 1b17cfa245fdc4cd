//! The command line of `cargo nextest run`.

use bstr::BString;

use super::flags::{Essence, Flags};
use crate::file_name;

const FLAGS: Flags = Flags {
    filters: "-E --filterset --filter-expr --partition",
    with_value: "-j --test-threads --max-fail --status-level --final-status-level --color
                 --failure-output --success-output --no-tests --show-progress --message-format",
    without_value: "-v --verbose --fail-fast --no-fail-fast --ff --nff --hide-progress-bar
                    --cargo-quiet --cargo-verbose --no-input-handler",
    kept_switches:
        "--workspace --all --release -r --all-features --no-default-features --lib --bins
                    --tests --all-targets --locked --frozen --offline --no-capture --nocapture",
    words_filter: true,
};

pub(crate) fn essence(command: &[BString]) -> Option<Essence> {
    let start = command.windows(2).position(|words| words[0] == "nextest" && words[1] == "run")?;
    let is_cargo = |word: &BString| matches!(file_name(word), b"cargo" | b"cargo-nextest");
    command[..start].iter().any(is_cargo).then(|| FLAGS.strip(command, start + 2))
}
