//! bats, which starts `bats-exec-test` for each test and names the test in its arguments.
//!
//! So recording needs no plugin. To skip, `BASH_ENV` puts a wrapper before each test.

mod command;
mod listing;
mod scripts;
mod skipping;

use std::io;

use bstr::BString;
use rtrace_collector::{Observer, Role};
use rtrace_tracer::Exec;

use self::scripts::{Test, script_of};
use crate::shared::additions::Addition;
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::signs::Plugin;
use crate::shared::wrapper::Wrapper;

pub struct Bats;

impl Runner for Bats {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        match script_of(exec)? {
            (b"bats-exec-test", _) if skipping::is_still_to_come(exec) => Some(Role::Wrapper),
            (b"bats-exec-test", words) => {
                let name = Test::of(words)?.name(exec.variable("BATS_CWD")?);
                Some(Role::Test { runner: "bats", name })
            }
            // These list the tests of every file, and tell their parent nothing more.
            (b"bats-gather-tests" | b"bats-preprocess", _) => Some(Role::Discovery),
            _ => None,
        }
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        start.starts(program, "bats", &["BATS_ROOT"]).then(|| command::kept_words(words))
    }

    fn observer(&self) -> Option<Box<dyn Observer>> {
        Some(Box::<listing::Listing>::default())
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin { name: "bats", signs: b"bats|*.bats" })
    }

    fn inject(&self, injection: &mut Injection, options: RunOptions) -> io::Result<()> {
        options.selection.map_or(Ok(()), |_| skipping::inject(injection))
    }

    fn additions(&self) -> &'static [Addition] {
        &[skipping::ADDITION]
    }

    fn wrappers(&self) -> &'static [Wrapper] {
        &[skipping::WRAPPER]
    }
}
