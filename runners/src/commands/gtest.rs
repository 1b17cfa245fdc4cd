//! The flags that GoogleTest takes out of a program's arguments, wherever they stand.

use std::os::unix::ffi::OsStrExt;

use bstr::BString;

use super::Essence;
use super::flags::is_in;
use super::programs::Place;
use crate::gtest::is_linked_into;

const FILTER: &str = "--gtest_filter";
const REPORTING: &str = "--gtest_output --gtest_color --gtest_print_time --gtest_print_utf8
                         --gtest_fail_fast --gtest_stack_trace_depth";

pub fn essence(program: &[u8], words: &[BString], place: &Place) -> Option<Essence> {
    let stays = |word: &&BString| !is_in(FILTER, word) && !is_in(REPORTING, word);
    let kept = Vec::from_iter(words.iter().filter(stays).cloned());
    let filtered = words.iter().any(|word| is_in(FILTER, word));
    (kept.len() < words.len() && is_linked_into(place.program(program)?.as_os_str().as_bytes()))
        .then_some(Essence { words: kept, filtered })
}
