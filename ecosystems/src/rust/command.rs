//! The command lines of `cargo test`, of the test binaries that it starts, and of nextest.

use bstr::BString;

use crate::shared::command::KeptWords;
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{Part, Style, Syntax, Takes, Treatment, strip};

const BUILD_SWITCHES: (Treatment, Takes, &str) = (
    Stays,
    Nothing,
    "--workspace --all --release -r --all-features --no-default-features --lib --bins --tests --doc
     --examples --benches --all-targets --locked --frozen --offline --no-run --no-capture
     --nocapture --ignore-rust-version",
);
const BUILD_VALUES: (Treatment, Takes, &str) = (
    Stays,
    One,
    "-p --package --exclude -F --features --test --bin --example --bench --target --target-dir
     --profile --manifest-path --config -Z",
);

pub const CARGO: Syntax = Syntax {
    style: Style::Letters,
    is_greedy: false,
    flags: &[
        (Reports, One, "-j --jobs --color --message-format"),
        (Reports, Nothing, "-q --quiet -v --verbose --no-fail-fast"),
        BUILD_SWITCHES,
        BUILD_VALUES,
    ],
};

pub const LIBTEST: Syntax = Syntax {
    style: Style::Letters,
    is_greedy: true,
    flags: &[
        (Filters, One, "--skip"),
        (Reports, One, "--color --format --logfile"),
        (Reports, Nothing, "-q --quiet --show-output --exact --report-time"),
        (Stays, Nothing, "--nocapture --no-capture --ignored --include-ignored --shuffle --list"),
        (Stays, One, "--test-threads --shuffle-seed -Z"),
    ],
};

/// Each test has a process of its own, however many run at once.
pub const NEXTEST: Syntax = Syntax {
    style: Style::Letters,
    is_greedy: false,
    flags: &[
        (Filters, One, "-E --filterset --filter-expr --partition"),
        (
            Reports,
            One,
            "-j --jobs --test-threads --build-jobs --max-fail --status-level --final-status-level
             --color --failure-output --success-output --no-tests --show-progress --message-format",
        ),
        (
            Reports,
            Nothing,
            "-v --verbose --fail-fast --no-fail-fast --ff --nff --hide-progress-bar --cargo-quiet
             --cargo-verbose --no-input-handler",
        ),
        BUILD_SWITCHES,
        BUILD_VALUES,
        (Stays, One, "-P --cargo-profile --retries --run-ignored --config-file --archive-file"),
    ],
};

pub fn kept_words(words: &[BString]) -> Option<KeptWords> {
    let verb = usize::from(words.first()?.starts_with(b"+"));
    match &words[verb..] {
        [test, ..] if test == "test" || test == "t" => {
            Some(KeptWords::after(words, verb + 1, test_of))
        }
        [nextest, run, ..] if nextest == "nextest" && (run == "run" || run == "r") => {
            Some(KeptWords::after(words, verb + 2, |rest| strip(&NEXTEST.parse(rest), Filters)))
        }
        _ => None,
    }
}

/// What a binary with a harness of its own makes of its arguments is part of its test's ID.
fn test_of(words: &[BString]) -> KeptWords {
    let parts = CARGO.parse(words);
    let Some((Part::Rest(passed), own)) = parts.split_last() else { return strip(&parts, Filters) };
    let binary = strip(&LIBTEST.parse(&passed[1..]), Filters);
    let dashes = KeptWords::whole(&passed[..usize::from(!binary.words.is_empty())]);
    strip(own, Filters).then(dashes).then(binary)
}
