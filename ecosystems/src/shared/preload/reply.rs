//! What a helper tells the library: instructions, each a letter and a text that ends with NUL.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use super::libraries::NATIVE_LIBRARY;
use crate::shared::additions::Additions;
use crate::shared::markers::{self, Fields, escape};
use crate::shared::paths::file_name;
use crate::shared::selection;

pub struct Reply {
    bytes: Vec<u8>,
    additions: Additions,
}

impl Reply {
    pub(super) fn new(additions: Additions) -> Self {
        Self { bytes: Vec::new(), additions }
    }

    fn push(&mut self, tag: u8, text: &[u8]) {
        self.bytes.extend([&[tag], text, b"\0"].concat());
    }

    /// Has the asking process send a marker.
    pub fn marker(&mut self, verb: &str, fields: Fields) {
        self.push(b'M', markers::text(verb, fields).as_bytes());
    }

    /// Keeps the other plugins from the tests. The library takes itself out when it can.
    pub fn withdraw_others(&mut self) {
        self.withdraw(|entry| file_name(entry) == NATIVE_LIBRARY.as_bytes());
    }

    /// Keeps every plugin and the selection from the asking process and its children.
    pub fn withdraw_all(&mut self) {
        self.withdraw(|_| false);
        self.remove_variable(selection::VARIABLE);
    }

    fn withdraw(&mut self, stays: fn(&[u8]) -> bool) {
        for (name, theirs) in self.additions.leftovers(stays) {
            match theirs {
                Some(it) => self.push(b'E', &[name.as_bytes(), b"=", it.as_bytes()].concat()),
                None => self.remove_variable(name),
            }
        }
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.push(b'E', format!("{name}={value}").as_bytes());
    }

    pub fn remove_variable(&mut self, name: &str) {
        self.push(b'U', name.as_bytes());
    }

    /// Has ctest ask again once it has read the project's scripts.
    pub fn defer(&mut self) {
        self.push(b'D', b"");
    }

    /// Has the program start with these words in the place of its own.
    pub fn restart<'a>(&mut self, words: impl IntoIterator<Item = &'a [u8]>) {
        words.into_iter().for_each(|word| self.push(b'A', word));
    }

    /// Makes GoogleTest's cases tests, in this unit.
    pub fn name_cases(&mut self, unit: &[u8]) {
        self.push(b'N', escape(unit).as_bytes());
    }

    /// What GoogleTest finds in `GTEST_FILTER`. No child inherits it, so it may be of any length.
    pub fn filter(&mut self, filter: &[u8]) {
        self.push(b'F', filter);
    }

    /// Changes one of GoogleTest's arguments. With `needs_flag_files`, only if it has those.
    pub fn replace_argument(&mut self, old: &[u8], new: &[u8], needs_flag_files: bool) {
        self.push(if needs_flag_files { b'L' } else { b'R' }, old);
        self.push(b'=', new);
    }

    /// The library ignores a reply that lacks its last instruction.
    pub(super) fn send(mut self) -> io::Result<()> {
        self.push(b'.', b"");
        io::stdout().write_all(&self.bytes).and_then(|()| io::stdout().flush())
    }
}
