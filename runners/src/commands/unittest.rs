//! unittest's command line.

use bstr::BString;

use super::flags::{Essence, Flags};
use crate::unittest::arguments;

const FLAGS: Flags = Flags {
    filters: "-k",
    with_value: "--durations",
    without_value: "-v --verbose -q --quiet -f --failfast --locals",
    kept_switches: "-b --buffer -c --catch",
    words_filter: false,
};

pub(super) fn essence(command: &[BString]) -> Option<Essence> {
    Some(FLAGS.strip(command, arguments(command)?))
}
