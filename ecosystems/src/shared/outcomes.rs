//! Reports how tests end in a run that is not traced, where no marker is heard. `docs/markers.md` describes
//! the file.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rtrace_model::TestName;
use rtrace_tracer::{Ended, Untraced};

use super::{markers, selection, wrapper};

pub const FILE: &str = "outcomes";

pub fn report(folder: &Path, verb: &str, fields: markers::Fields) {
    let text = markers::text(verb, fields) + "\0";
    let _ = File::options()
        .append(true)
        .open(folder.join(FILE))
        .and_then(|mut it| it.write_all(text.as_bytes()));
}

/// Becomes the test's command, or if rtrace asks for outcomes, runs it and ends as it did.
pub fn run_test(name: &TestName, command: &mut Command) -> i32 {
    let folder = std::env::var_os(selection::VARIABLE).map(PathBuf::from);
    let Some(folder) = folder.filter(|it| it.join(FILE).exists() && !selection::inside_test())
    else {
        return wrapper::exec(command);
    };
    let Some(ended) = wait_for(command) else { return wrapper::exec(command) };
    if !ended.interrupted {
        let outcome = if ended.status.success() { "passed" } else { "failed" };
        report(
            &folder,
            "end",
            &[("unit", &name.unit), ("id", &name.id), ("outcome", outcome.as_bytes())],
        );
    }
    end_as(&ended)
}

/// Runs a command as this process would have run. `None` if it could not be started.
pub fn wait_for(command: &Command) -> Option<Ended> {
    let is_set = |name: &OsString| command.get_envs().any(|(set, _)| set == name);
    let set = command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into())));
    let environment = std::env::vars_os().filter(|(name, _)| !is_set(name)).chain(set).collect();
    let arguments =
        [command.get_program()].into_iter().chain(command.get_args()).map(Into::into).collect();
    Untraced::new().ok()?.run(&rtrace_tracer::Command { arguments, environment }).ok()
}

/// The exit code, unless a signal ends this process too.
pub fn end_as(ended: &Ended) -> i32 {
    ended.status.code().unwrap_or_else(|| rtrace_tracer::die_by(ended.status.signal().unwrap_or(0)))
}
