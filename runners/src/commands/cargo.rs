//! The command line of `cargo test`.

use bstr::BString;

use super::flags::{Essence, Flags};
use crate::cargo::start_of_test;

const FLAGS: Flags = Flags {
    filters: "--skip",
    with_value: "-j --jobs --color --message-format --format --logfile",
    without_value: "-q --quiet -v --verbose --no-fail-fast --show-output --exact",
    kept_switches: "-- --workspace --all --release -r --all-features --no-default-features --lib --bins
                    --tests --doc --all-targets --locked --frozen --offline --no-capture --nocapture",
    words_filter: true,
};

pub(super) fn essence(command: &[BString]) -> Option<Essence> {
    Some(FLAGS.strip(command, start_of_test(command)?))
}
