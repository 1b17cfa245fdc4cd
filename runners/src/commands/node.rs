//! The command line of `node --test`.

use bstr::BString;

use super::flags::{Essence, Flags};
use crate::node::start_of_test;

const FLAGS: Flags = Flags {
    filters: "--test-name-pattern --test-skip-pattern --test-shard",
    with_value: "--test-reporter --test-reporter-destination --test-concurrency",
    without_value: "",
    kept_switches: "--test --test-only",
    words_filter: false,
};

pub(super) fn essence(command: &[BString]) -> Option<Essence> {
    Some(FLAGS.strip(command, start_of_test(command)?))
}
