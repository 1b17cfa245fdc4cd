//! One test for each `#[test]`, where a binary runs them one at a time.
//!
//! Only then does it print a test's name before it starts, which `hooks.c` turns into a marker.
//! Threads have no IDs, and a process for each test would change what the tests share.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use bstr::{BString, ByteSlice};
use rtrace_model::TestName;

use super::binaries::{has_standard_harness, withdraw};
use crate::shared::additions::Additions;
use crate::shared::command::flags::is_in;
use crate::shared::injection::Injection;
use crate::shared::selection::GivenSelection;
use crate::shared::{markers, preload, wrapper};

/// Tells the library the binary's unit, escaped.
pub const VARIABLE: &str = "RTRACE_LIBTEST";
const LIBRARY: &str = "libtest-not-libasan.so";
/// Half of what the kernel usually lets a command have.
const LONGEST_COMMAND: usize = 1 << 20;

fn has_one_thread(words: &[BString]) -> bool {
    let line = bstr::join("=", words.iter().chain([&BString::default()]));
    match line.rsplit_once_str("--test-threads=") {
        Some((_, rest)) => rest.starts_with(b"1="),
        None => std::env::var_os("RUST_TEST_THREADS").is_some_and(|threads| threads == "1"),
    }
}

pub fn is_asked_for() -> bool {
    has_one_thread(&wrapper::words(&Vec::from_iter(std::env::args_os())))
}

pub fn inject(injection: &mut Injection) -> io::Result<()> {
    let bytes = include_bytes!(concat!(env!("OUT_DIR"), "/libtest.so"));
    if preload::write_library(injection, LIBRARY, bytes)?.is_none() {
        std::fs::remove_file(injection.folder().join(LIBRARY))?;
    }
    Ok(())
}

/// A binary with a harness of its own prints other things, and a static one loads no library.
pub fn can_follow(program: &Path, arguments: &[BString]) -> bool {
    wrapper::file(LIBRARY).exists()
        && has_one_thread(arguments)
        && !arguments
            .iter()
            .any(|word| is_in("-q --quiet --format -Z", word) || word.starts_with(b"-Z"))
        && preload::holds(program, ".interp", "/")
        && has_standard_harness(program)
}

pub fn run(program: &OsStr, arguments: &[BString], unit: BString, additions: Additions) -> i32 {
    let command_with = |arguments: &[BString]| {
        let mut command = Command::new(program);
        withdraw(additions, &mut command).args(arguments.iter().map(|it| OsStr::from_bytes(it)));
        command
    };
    let narrowed = narrow(command_with(arguments), arguments, &unit);
    let mut command = command_with(narrowed.as_deref().unwrap_or(arguments));
    command.env("LD_PRELOAD", preload::after(preload::their_libraries(), wrapper::file(LIBRARY)));
    wrapper::exec(command.env(VARIABLE, markers::escape(&unit)))
}

/// Arguments that name the tests to run in place of the user's filters, if any test is skipped.
fn narrow(mut list: Command, arguments: &[BString], unit: &BString) -> Option<Vec<BString>> {
    let given = GivenSelection::after_building(unit, false)?;
    let listing = list.args(["--list", "--format", "terse"]).stderr(Stdio::null()).output().ok()?;
    let all = Vec::from_iter(
        listing.stdout.lines().filter_map(|line| Some(line.rsplit_once_str(": ")?.0)),
    );
    let runs = |id: &&[u8]| given.meet(&TestName { unit: unit.clone(), id: (*id).into() });
    let chosen = Vec::from_iter(all.iter().copied().filter(runs).map(BString::from));
    let size: usize = chosen.iter().map(|id| id.len() + 9).sum();
    if !listing.status.success() || chosen.len() == all.len() || size > LONGEST_COMMAND {
        return None;
    }
    let (mut kept, mut rest) = (Vec::new(), arguments.iter());
    while let Some(word) = rest.next() {
        let has_value =
            is_in("--skip --color --logfile --test-threads", word) && !word.contains(&b'=');
        let value = has_value.then(|| rest.next()).flatten();
        if word.starts_with(b"-") && !is_in("--skip --exact --", word) {
            kept.extend([word].into_iter().chain(value).cloned());
        }
    }
    // With no name at all, every test would run. No test has this one.
    Some([kept, vec!["--exact".into(), "(none)".into()], chosen].concat())
}
