//! The helper's side: who has asked, and how to run that program again.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use bstr::BString;

use super::libraries::{after, folder, their_libraries};
use super::reply::Reply;
use crate::shared::additions::Additions;
use crate::shared::injection;
use crate::shared::wrapper::{self, Call};

/// Keeps a program that only lists tests from changing anything.
pub const SEAL: &str = "seal-not-libasan.so";

/// The process whose library has started this one as a helper.
pub struct Caller {
    pub program: PathBuf,
    pub words: Vec<BString>,
    /// The project's root, which IDs and definitions leave out.
    pub root: PathBuf,
    additions: Additions,
}

impl Caller {
    /// Answers with `answer`. Any failure leaves the runner to go on without a plugin.
    pub fn serve(
        Call { words, additions }: Call,
        answer: fn(&Self, &mut Reply) -> io::Result<()>,
    ) -> i32 {
        let [program, words @ ..] = words.as_slice() else { return 1 };
        let mut reply = Reply::new(additions);
        let answered = wrapper::place(injection::ROOT).and_then(|root| {
            answer(
                &Self { program: program.into(), words: wrapper::words(words), root, additions },
                &mut reply,
            )
        });
        i32::from(answered.and_then(|()| reply.send()).is_err())
    }

    /// The same program with these words, without the plugins and without a say in the terminal.
    /// It ends early where it would change a file, or start another program.
    pub fn again(&self, words: &[BString]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(words.iter().skip(1).map(|word| OsStr::from_bytes(word)));
        self.additions.withdraw(&mut command).stdin(Stdio::null()).stderr(Stdio::null());
        command.env("LD_PRELOAD", after(their_libraries(), folder().join(SEAL)));
        command
    }
}
