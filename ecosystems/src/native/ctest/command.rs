//! What a ctest command is for, and how to give it other flags.

use bstr::BString;

use crate::shared::command::flags::is_in;

const QUESTIONS: &str = "-N --show-only --print-labels --list-presets --version -version -h -H
                         -help -usage --launch --instrument --collect-instrumentation";
const DASHBOARDS: &str = "-S --script -SP --script-new-process -D --dashboard --build-and-test";

#[derive(Debug, PartialEq, Eq)]
pub enum Purpose {
    Tests,
    /// It runs no test.
    Asks,
    /// It may configure and build first, or run the tests under another program.
    Other,
}

/// The words before `--`, and those from there on, which are the tests' own.
fn own_and_passed(words: &[BString]) -> (&[BString], &[BString]) {
    words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()))
}

pub fn purpose(words: &[BString]) -> Purpose {
    let words = own_and_passed(words).0;
    let is_other_step = |pair: &[BString]| {
        is_in("-T --test-action", &pair[0]) && !pair[1].eq_ignore_ascii_case(b"test")
    };
    if words.iter().any(|word| is_in(QUESTIONS, word) || word.starts_with(b"--help")) {
        Purpose::Asks
    } else if words.iter().any(|word| is_in(DASHBOARDS, word))
        || words.windows(2).any(is_other_step)
    {
        Purpose::Other
    } else {
        Purpose::Tests
    }
}

/// Whether ctest, given these words, runs tests and does nothing else.
pub fn only_tests(words: &[BString]) -> bool {
    purpose(words) == Purpose::Tests
}

/// The words less some flags, each of which has a value.
pub fn without(words: &[BString], flags: &str) -> Vec<BString> {
    let (own, passed) = own_and_passed(words);
    let (mut kept, mut rest) = (Vec::new(), own.iter());
    while let Some(word) = rest.next() {
        match is_in(flags, word) {
            true if word.contains(&b'=') => {}
            true => drop(rest.next()),
            false => kept.push(word.clone()),
        }
    }
    [&kept, passed].concat()
}

/// The words with more flags, which take the place of earlier ones of the same name.
pub fn with(words: &[BString], more: &[&[u8]]) -> Vec<BString> {
    let (own, passed) = own_and_passed(words);
    [own, &Vec::from_iter(more.iter().map(|word| BString::from(*word))), passed].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<BString> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn only_a_plain_run_of_the_tests_is_planned() {
        for (command, expected) in [
            ("ctest -T Test --preset ci -- -N", Purpose::Tests),
            ("ctest --show-only=json-v1", Purpose::Asks),
            ("ctest -T memcheck", Purpose::Other),
            ("ctest -S nightly.cmake", Purpose::Other),
        ] {
            assert_eq!(purpose(&words(command)), expected, "{command}");
        }
    }
}
