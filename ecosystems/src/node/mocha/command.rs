//! Mocha's command line. All its files share a process, and a file's root hooks serve the others.
//! So the files that are named stay.

use bstr::BString;

use crate::shared::command::KeptWords;
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{Style, Syntax, strip};

pub const NAMES: &str = "mocha|mocha.js|_mocha";
pub const SIGNS: &[&str] = &["../lib/cli", "/mocha/bin/"];

pub const SYNTAX: Syntax = Syntax {
    style: Style::Yargs,
    is_greedy: false,
    flags: &[
        (Filters, One, "-g --grep -f --fgrep"),
        (Filters, Nothing, "-i --invert"),
        (Reports, One, "-R --reporter -O --reporterOption --reporterOptions -s --slow"),
        (Reports, Nothing, "-b --bail --diff --inlineDiffs"),
        (Stays, Nothing, "-p --parallel --recursive --exit --checkLeaks --forbidOnly --no-*"),
        (Stays, One, "-r --require -t --timeout -j --jobs -u --ui --config --retries"),
    ],
};

pub fn kept_words(words: &[BString]) -> KeptWords {
    strip(&SYNTAX.parse(words), Stays)
}
