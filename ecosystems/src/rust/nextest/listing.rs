//! Hands nextest a selection by leaving tests out of each binary's listing.
//!
//! nextest's own filters cannot do it: several `-E` are joined with "or", one is limited to
//! 128 KiB, and a profile would replace the project's. A cargo target runner works beside all of
//! them, and also where a script starts nextest.

use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::process::{Command, Stdio};

use bstr::ByteSlice;
use rtrace_model::TestName;

use crate::rust::layout;
use crate::shared::selection::GivenSelection;
use crate::shared::{outcomes, wrapper};

/// Runs what nextest asked its target runner to.
pub fn serve(mut command: Command) -> i32 {
    let lists =
        ["--list", "terse"].iter().all(|word| command.get_args().any(|given| given == *word));
    match lists.then(|| binary_id(&command)).flatten() {
        Some(unit) => list(&mut command, unit)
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

/// Before 0.9.138, nextest does not name the binary that it lists. Cargo's records of the build do.
fn binary_id(command: &Command) -> Option<Vec<u8>> {
    if let Some(id) = std::env::var_os("NEXTEST_BINARY_ID") {
        return Some(id.into_vec());
    }
    // A runner of the user's own may come first.
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let program = Path::new(words.take_while(|word| *word != "--list").last()?);
    let hash = layout::hash_in(program.file_name()?.to_str()?)?;
    let unit =
        layout::units(layout::profile_of(program)?).into_iter().find(|it| it.hash == hash)?;
    let package = std::env::var("CARGO_PKG_NAME").ok()?;
    layout::entries(&unit.fingerprint).find_map(|(name, _)| {
        let id = match name.strip_prefix("test-")?.strip_suffix(".json")?.split_once('-')? {
            ("lib", _) => package.clone(),
            ("integration", rest) => format!("{package}::{}", rest.strip_prefix("test-")?),
            (kind, target) => format!("{package}::{kind}/{target}"),
        };
        Some(id.into_bytes())
    })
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
