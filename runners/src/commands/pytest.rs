//! pytest's command line.

use bstr::BString;

use super::flags::{Essence, Flags};
use crate::pytest::is_pytest;

const FLAGS: Flags = Flags {
    filters: "-k -m --deselect --ignore --ignore-glob --splits --group --shard-id --num-shards",
    with_value: "-n --numprocesses --dist --maxfail -r --tb --color --durations --durations-min
                 --junitxml --junit-xml --junit-prefix --html --show-capture --verbosity",
    without_value: "-q --quiet -v --verbose -x --exitfirst -l --showlocals --no-header --no-summary
                    --lf --last-failed --ff --failed-first --nf --new-first --disable-warnings",
    kept_switches: "-s --strict-markers --strict-config --doctest-modules --pyargs --runxfail",
    words_filter: false,
};

pub(super) fn essence(command: &[BString]) -> Option<Essence> {
    Some(FLAGS.strip(command, command.iter().position(is_pytest)? + 1))
}
