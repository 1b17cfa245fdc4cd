//! unittest's command line. An abbreviated flag counts as unknown.

use bstr::BString;

use super::Essence;
use super::flags::Fate::{Filters, Reports, Stays};
use super::flags::Takes::{Nothing, One};
use super::flags::{Style, Syntax, strip};

pub const SYNTAX: Syntax = Syntax {
    style: Style::Letters,
    is_greedy: false,
    flags: &[
        (Filters, One, "-k"),
        (Reports, One, "--durations"),
        (Reports, Nothing, "-v --verbose -q --quiet -f --failfast --locals"),
        (Stays, Nothing, "-b --buffer -c --catch"),
        (Stays, One, "-s --start-directory -p --pattern -t --top-level-directory"),
    ],
};

pub fn essence(words: &[BString]) -> Essence {
    match words.split_first() {
        // Its other words are folders, and decide what is on Python's path.
        Some((first, rest)) if first.eq_ignore_ascii_case(b"discover") => {
            let rest = strip(&SYNTAX.parse(rest), Stays);
            // That is what unittest does when it is given no names.
            let verb = &words[..usize::from(!rest.words.is_empty())];
            Essence::whole(verb).then(rest)
        }
        _ => strip(&SYNTAX.parse(words), Reports),
    }
}
