//! Jest's command line.

use bstr::BString;

use super::flags::{Essence, Flags};
use crate::jest::is_jest;

const FLAGS: Flags = Flags {
    filters: "-t --testNamePattern --testPathPattern --testPathPatterns --shard",
    with_value: "-w --maxWorkers --reporters --outputFile",
    without_value: "-i --runInBand --verbose --silent --colors --no-colors --json -b --bail --passWithNoTests",
    kept_switches: "--ci --coverage --no-cache --forceExit --detectOpenHandles --runTestsByPath",
    words_filter: true,
};

pub(super) fn essence(command: &[BString]) -> Option<Essence> {
    Some(FLAGS.strip(command, command.iter().position(is_jest)? + 1))
}
