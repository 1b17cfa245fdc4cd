//! Hands nextest a selection by leaving tests out of each binary's listing.
//!
//! nextest's own filters cannot do it: several `-E` are joined with "or", one is limited to
//! 128 KiB, and a profile would replace the project's. A cargo target runner works beside all of
//! them, and also where a script starts nextest.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use rtrace_index::internal::TestName;

use crate::selection::{self, Handed, NewTests};
use crate::{Injection, Selection, Wrapper, case, wrapper};

pub const WRAPPER: Wrapper = Wrapper { name: "nextest", serve };
const RUNNER_VARIABLES: [&str; 2] = [
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER",
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_RUNNER",
];

pub fn install(injection: &mut Injection, selection: &Selection) -> io::Result<()> {
    // nextest's tests all have a unit.
    let has_units = selection.known.keys().any(|name| !name.unit.is_empty());
    if !has_units && selection.new == NewTests::ALL {
        return Ok(());
    }
    // Cargo splits the variable at spaces.
    let link = WRAPPER.link(injection)?;
    let obstacle = if link.as_os_str().as_bytes().iter().any(u8::is_ascii_whitespace) {
        Some("the temporary folder has a space in its path. Set TMPDIR to one without".into())
    } else {
        configured_runner().map(|file| {
            let name = RUNNER_VARIABLES[0];
            format!("{} sets a target runner. Set it in {name} instead", file.display())
        })
    };
    if let Some(obstacle) = obstacle {
        injection.warnings.push(format!("nextest will run all its tests, because {obstacle}"));
        return Ok(());
    }
    for name in RUNNER_VARIABLES {
        injection.prepend(name, &link, " ");
    }
    if selection.skips() && injection.variable("NEXTEST_NO_TESTS").is_none() {
        injection.set("NEXTEST_NO_TESTS", "pass");
    }
    Ok(())
}

/// A cargo configuration file that mentions a runner, which the variable would displace.
fn configured_runner() -> Option<std::path::PathBuf> {
    let here = std::env::current_dir().ok()?;
    let home = std::env::var_os("CARGO_HOME").map(Into::into);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let folders = here.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let mut files =
        folders.flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)));
    files.find(|file| std::fs::read(file).is_ok_and(|text| text.contains_str("runner")))
}

fn serve(arguments: Vec<OsString>) -> i32 {
    let mut arguments = arguments.into_iter();
    let program = arguments.next().unwrap_or_default();
    let arguments: Vec<OsString> = arguments.collect();
    let mut command = Command::new(&program);
    command.args(&arguments).env_remove(selection::VARIABLE);
    let lists = ["--list", "terse"].iter().all(|word| arguments.iter().any(|given| given == word));
    let unit = std::env::var_os("NEXTEST_BINARY_ID").filter(|_| lists && !case::inside_test());
    match unit {
        Some(unit) => list(command, unit.into_vec())
            .unwrap_or_else(|error| wrapper::cannot_run(&program, &error)),
        None => wrapper::exec(&mut command),
    }
}

fn list(mut command: Command, unit: Vec<u8>) -> io::Result<i32> {
    let handed = Handed::read(|known, _| known == unit);
    let listing = command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output()?;
    let runs = |line: &&[u8]| match (line.trim_ascii_end().strip_suffix(b": test"), &handed) {
        (Some(id), Some(handed)) => {
            handed.meet(&TestName { unit: unit.clone().into(), id: id.into() })
        }
        _ => true,
    };
    let kept: Vec<&[u8]> = listing.stdout.lines_with_terminator().filter(runs).collect();
    io::stdout().write_all(&kept.concat())?;
    Ok(listing.status.code().unwrap_or(1))
}
