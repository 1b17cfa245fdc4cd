//! ctest's command line. Its short flags have several letters.

use bstr::BString;

use super::command::only_tests;
use crate::shared::command::KeptWords;
use crate::shared::command::flags::Takes::{Maybe, Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{NUMBER, Style, Syntax, strip};

pub const SYNTAX: Syntax = Syntax {
    style: Style::Words,
    is_greedy: true,
    flags: &[
        (
            Filters,
            One,
            "-R --tests-regex -E --exclude-regex -L --label-regex -LE --label-exclude -I
             --tests-information --tests-from-file --exclude-from-file",
        ),
        (Filters, Nothing, "--rerun-failed --out-of-date -F"),
        (
            Reports,
            One,
            "-O --output-log --output-junit --test-output-size-passed --test-output-size-failed
             --test-output-truncation --max-width --test-load --timeout",
        ),
        (Reports, Maybe(NUMBER), "-j --parallel"),
        (
            Reports,
            Nothing,
            "-j* -V --verbose -VV --extra-verbose -Q --quiet --progress --debug --output-on-failure
             --stop-on-failure --no-label-summary --no-tests --no-subproject-summary
             --no-compress-output --force-new-ctest-process",
        ),
        (Stays, Nothing, "--schedule-random"),
        (
            Stays,
            One,
            "--test-dir --preset -C --build-config --repeat --repeat-until-fail -T
             --test-action -M --test-model -FA -FS -FC --resource-spec-file",
        ),
    ],
};

pub fn kept_words(words: &[BString]) -> KeptWords {
    // In its other modes it passes words on to scripts, builds and other commands.
    if only_tests(words) { strip(&SYNTAX.parse(words), Stays) } else { KeptWords::whole(words) }
}
