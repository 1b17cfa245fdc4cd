//! bats' command line. Its paths stay, since they decide which `setup_suite.bash` runs.

use bstr::BString;

use crate::shared::command::KeptWords;
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{Style, Syntax, strip};

const SYNTAX: Syntax = Syntax {
    style: Style::Letters,
    is_greedy: true,
    flags: &[
        (Filters, One, "-f --filter --negative-filter --filter-tags --filter-status"),
        (Reports, One, "-F --formatter --report-formatter -o --output"),
        (Reports, Nothing, "-p --pretty -t --tap -T --timing --print-output-on-failure --abort"),
        (Stays, Nothing, "-r --recursive"),
        (Stays, One, "-j --jobs --setup-suite-file"),
    ],
};

pub fn kept_words(words: &[BString]) -> KeptWords {
    strip(&SYNTAX.parse(words), Stays)
}
