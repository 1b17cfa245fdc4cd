//! The flags that GoogleTest takes out of a program's arguments, wherever they stand.

use std::os::unix::ffi::OsStrExt;

use bstr::{BString, ByteSlice};

use crate::shared::command::flags::is_in;
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::preload;

const FILTER: &str = "--gtest_filter";
const REPORTING: &str = "--gtest_output --gtest_color --gtest_print_time --gtest_print_utf8
                         --gtest_fail_fast --gtest_stack_trace_depth";

pub fn kept_words(program: &[u8], words: &[BString], start: &StartingPoint) -> Option<KeptWords> {
    let stays = |word: &&BString| !is_in(FILTER, word) && !is_in(REPORTING, word);
    let kept = Vec::from_iter(words.iter().filter(stays).cloned());
    let filtered = words.iter().any(|word| is_in(FILTER, word));
    (kept.len() < words.len() && is_linked_into(start.program(program)?.as_os_str().as_bytes()))
        .then_some(KeptWords { words: kept, filtered })
}

pub fn is_linked_into(program: &[u8]) -> bool {
    let holds = |section, text| preload::holds(&program.to_path_lossy(), section, text);
    holds(".dynstr", "libgtest") || holds(".interp", "/") && holds(".rodata", "[ RUN      ] ")
}
