//! GoogleTest's own flags.

use bstr::BString;

/// The value of `--gtest_NAME`, which is empty for a switch.
pub fn flag<'a>(word: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let rest = word.strip_prefix(b"--gtest_")?.strip_prefix(name.as_bytes())?;
    rest.strip_prefix(b"=").or(rest.is_empty().then_some(rest))
}

pub fn has_flag(words: &[BString], name: &str) -> bool {
    words.iter().any(|word| flag(word, name).is_some())
}

/// Whether a switch is on, by a flag or else by its variable.
pub fn is_on(words: &[BString], name: &str) -> bool {
    match words.iter().rev().find_map(|word| flag(word, name)) {
        Some(value) => !matches!(value.first(), Some(b'0' | b'f' | b'F')),
        None => {
            std::env::var_os(format!("GTEST_{}", name.to_uppercase())).is_some_and(|it| it != "0")
        }
    }
}
