//! Adds the cases to skip to the negative half of whichever filter a program would use.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use bstr::{BString, ByteSlice};

use super::flags::flag;
use crate::shared::preload::Reply;
use crate::shared::wrapper;

/// A death test starts the program again with its arguments, and one may hold 128 KiB.
const LONGEST_ARGUMENT: usize = 100_000;

pub struct Filter {
    text: Vec<u8>,
    given_by: GivenBy,
}

enum GivenBy {
    Environment,
    Argument(BString),
    FlagFile { argument: BString, contents: Vec<u8> },
}

impl Filter {
    pub fn of(words: &[BString]) -> Self {
        let of_argument = |word: &BString| {
            if let Some(text) = flag(word, "filter") {
                return Some(Self { text: text.into(), given_by: GivenBy::Argument(word.clone()) });
            }
            let contents = std::fs::read(OsStr::from_bytes(flag(word, "flagfile")?)).ok()?;
            let text = contents.rsplit_str("\n").find_map(|line| flag(line, "filter"))?.into();
            Some(Self { text, given_by: GivenBy::FlagFile { argument: word.clone(), contents } })
        };
        words.iter().rev().find_map(of_argument).unwrap_or_else(|| {
            let set = ["GTEST_FILTER", "TESTBRIDGE_TEST_ONLY"].iter().find_map(std::env::var_os);
            Self {
                text: set.map_or(b"*".into(), |it| it.into_vec()),
                given_by: GivenBy::Environment,
            }
        })
    }

    pub fn takes_all(&self) -> bool {
        self.text == b"*"
    }

    /// A filter has no escapes, so a case whose name would be a pattern still runs.
    fn without(&self, skipped: &[BString]) -> Vec<u8> {
        let plain = skipped.iter().filter(|name| name.find_byteset("*?:\n").is_none());
        let joint = if self.text.contains(&b'-') { b":" } else { b"-" };
        [self.text.as_slice(), joint, &bstr::join(":", plain)].concat()
    }

    pub fn extend(&self, skipped: &[BString], reply: &mut Reply) -> io::Result<()> {
        // An empty filter takes no case, but an empty positive half takes all.
        if self.text.is_empty() {
            return Ok(());
        }
        let filter = self.without(skipped);
        let new = [b"--gtest_filter=", filter.as_slice()].concat();
        let (old, contents) = match &self.given_by {
            GivenBy::Environment => {
                reply.filter(&filter);
                return Ok(());
            }
            GivenBy::Argument(old) if new.len() < LONGEST_ARGUMENT => {
                reply.replace_argument(old, &new, false);
                return Ok(());
            }
            GivenBy::Argument(old) => (old, new),
            GivenBy::FlagFile { argument, contents } => {
                (argument, [contents.as_slice(), b"\n", &new].concat())
            }
        };
        let file = wrapper::file(&format!("gtest-flags-{}", std::process::id()));
        std::fs::write(&file, contents)?;
        reply.replace_argument(
            old,
            &[b"--gtest_flagfile=", file.as_os_str().as_bytes()].concat(),
            true,
        );
        Ok(())
    }
}
