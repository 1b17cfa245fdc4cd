//! ctest's command line. Its short flags have several letters.

use bstr::BString;

use super::Essence;
use super::flags::Fate::{Filters, Reports, Stays};
use super::flags::Takes::{Maybe, Nothing, One};
use super::flags::{NUMBER, Style, Syntax, strip};
use crate::ctest::only_tests;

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
             --test-output-truncation --max-width --test-load",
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
            "--test-dir --preset -C --build-config --timeout --repeat --repeat-until-fail -T
             --test-action -M --test-model -FA -FS -FC --resource-spec-file",
        ),
    ],
};

pub fn essence(words: &[BString]) -> Essence {
    // In its other modes it passes words on to scripts, builds and other commands.
    if only_tests(words) { strip(&SYNTAX.parse(words), Stays) } else { Essence::whole(words) }
}
