//! Hands nextest a selection by leaving tests out of each binary's listing.
//!
//! nextest's own filters cannot do it: several `-E` are joined with "or", one is limited to
//! 128 KiB, and a profile would replace the project's. A cargo target runner works beside all of
//! them, and also where a script starts nextest.

use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use rtrace_model::TestName;

use crate::shared::selection::GivenSelection;
use crate::shared::{outcomes, wrapper};

/// Runs what nextest asked its target runner to.
pub fn serve(mut command: Command) -> i32 {
    let lists =
        ["--list", "terse"].iter().all(|word| command.get_args().any(|given| given == *word));
    match std::env::var_os("NEXTEST_BINARY_ID").filter(|_| lists) {
        Some(unit) => list(&mut command, unit.into_vec())
            .unwrap_or_else(|error| wrapper::cannot_run(command.get_program(), &error)),
        None => match ["NEXTEST_BINARY_ID", "NEXTEST_TEST_NAME"].map(std::env::var_os) {
            [Some(unit), Some(id)] => {
                let name = TestName { unit: unit.into_vec().into(), id: id.into_vec().into() };
                outcomes::run_test(&name, &mut command)
            }
            _ => wrapper::exec(&mut command),
        },
    }
}

fn list(command: &mut Command, unit: Vec<u8>) -> io::Result<i32> {
    let given = GivenSelection::after_building(&unit, false);
    let listing = command.stdin(Stdio::inherit()).stderr(Stdio::inherit()).output()?;
    let runs = |line: &&[u8]| match (line.trim_ascii_end().strip_suffix(b": test"), &given) {
        (Some(id), Some(given)) => {
            given.meet(&TestName { unit: unit.clone().into(), id: id.into() })
        }
        _ => true,
    };
    let kept: Vec<&[u8]> = listing.stdout.lines_with_terminator().filter(runs).collect();
    io::stdout().write_all(&kept.concat())?;
    Ok(listing.status.code().unwrap_or(1))
}
