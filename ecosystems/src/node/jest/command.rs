//! Jest's command line, which yargs reads.
//!
//! A test that runs in Jest's own process shares it with the other files and sees its arguments. So
//! the flags for workers stay, as do those for colours, which chalk reads.

use bstr::BString;

use crate::shared::command::KeptWords;
use crate::shared::command::flags::Takes::{Many, Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{Style, Syntax, strip};

pub const NAMES: &str = "jest|jest.js";
pub const SIGNS: &[&str] = &["jest-cli", "/jest/bin/jest.js", "require('..').run()"];

pub const SYNTAX: Syntax = Syntax {
    style: Style::Yargs,
    is_greedy: false,
    flags: &[
        (Filters, One, "-t --testNamePattern --shard --changedSince"),
        (Filters, Many, "--testPathPattern --testPathPatterns"),
        (
            Filters,
            Nothing,
            "-o --onlyChanged -f --onlyFailures --lastCommit --findRelatedTests --runTestsByPath",
        ),
        (Reports, One, "--outputFile"),
        (Reports, Many, "--reporters"),
        (
            Reports,
            Nothing,
            "--verbose --json -b --bail --passWithNoTests --useStderr --testLocationInResults",
        ),
        (
            Stays,
            Nothing,
            "--ci --coverage --collectCoverage --cache --forceExit --detectOpenHandles -i --runInBand
             --silent --color --colors -u --updateSnapshot --watchman --no-*",
        ),
        (Stays, One, "-w --maxWorkers -c --config --rootDir --env --testEnvironment --testTimeout"),
    ],
};

pub fn kept_words(words: &[BString]) -> KeptWords {
    strip(&SYNTAX.parse(words), Filters)
}
