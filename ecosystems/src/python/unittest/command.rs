//! unittest's command line. An abbreviated flag counts as unknown.

use bstr::BString;

use crate::shared::command::KeptWords;
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{Style, Syntax, strip};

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

pub fn kept_words(words: &[BString]) -> KeptWords {
    match words.split_first() {
        // Its other words are folders, and decide what is on Python's path.
        Some((first, rest)) if first.eq_ignore_ascii_case(b"discover") => {
            let rest = strip(&SYNTAX.parse(rest), Stays);
            // That is what unittest does when it is given no names.
            let verb = &words[..usize::from(!rest.words.is_empty())];
            KeptWords::whole(verb).then(rest)
        }
        _ => strip(&SYNTAX.parse(words), Reports),
    }
}
