//! The command line of `go test`.

use bstr::BString;

use super::flags::{Essence, WordFlags};
use crate::go::start_of_test;
use rtrace_index::internal::name_matches;

const FLAGS: WordFlags = WordFlags {
    filters: "-run -skip",
    with_value: "-count -p -coverprofile -outputdir",
    without_value: "-v -json -failfast -fullpath -x",
};

pub(super) fn essence(command: &[BString]) -> Option<Essence> {
    let start = start_of_test(command)?;
    let mut essence = FLAGS.strip(command, start);
    let flags = essence.words.split_off(start).into_iter();
    essence.words.extend(flags.filter(|word| !name_matches(word, Some(b".|./*|../*|*/..."))));
    Some(essence)
}
