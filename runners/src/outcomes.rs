//! How tests end in a run that is not traced, where no marker is heard. `docs/markers.md` describes
//! the file.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::{BString, ByteSlice};
use rtrace_model::TestName;
use rtrace_tracer::{Ended, Untraced};

use crate::{Injection, ctest, markers, selection, wrapper};

const FILE: &str = "outcomes";

/// A file that another process is adding to.
struct Growing {
    path: PathBuf,
    file: Option<File>,
    unread: Vec<u8>,
}

impl Growing {
    fn new(path: PathBuf) -> Self {
        Self { path, file: None, unread: Vec::new() }
    }

    /// The new bytes, up to the last `end`.
    fn take(&mut self, end: &[u8]) -> Vec<u8> {
        self.file = self.file.take().or_else(|| File::open(&self.path).ok());
        // A test with no outcome only teaches nothing.
        let _ = self.file.as_mut().map(|file| file.read_to_end(&mut self.unread));
        let whole = self.unread.rfind(end).map_or(0, |at| at + end.len());
        self.unread.drain(..whole).collect()
    }
}

pub struct Outcomes {
    reports: Growing,
    /// ctest's verdicts come only at its end, but its log grows with each test.
    logs: Vec<Growing>,
}

impl Outcomes {
    /// Asks the runners to report.
    pub fn ask(injection: &Injection) -> io::Result<Self> {
        Ok(Self { reports: Growing::new(injection.write(FILE, "")?), logs: Vec::new() })
    }

    /// The attempts that have passed or failed since the last call, each with whether it failed.
    pub fn take(&mut self) -> Vec<(TestName, bool)> {
        let mut attempts = Vec::new();
        for report in self.reports.take(b"\0").split_str("\0") {
            let field = |key: &str| -> BString {
                let value =
                    report.split_str("/").find_map(|field| field.strip_prefix(key.as_bytes()));
                percent_encoding::percent_decode(value.unwrap_or_default()).collect()
            };
            let name = TestName { unit: field("unit="), id: field("id=") };
            match field("outcome=").as_slice() {
                outcome @ (b"passed" | b"failed") => attempts.push((name, outcome == b"failed")),
                _ if report.starts_with(b"log/") => {
                    self.logs.push(Growing::new(field("file=").to_path_lossy().into()))
                }
                _ => {}
            }
        }
        for log in &mut self.logs {
            attempts
                .extend(ctest::failures(&log.take(b"\" time elapsed: ")).map(|name| (name, true)));
        }
        attempts
    }
}

pub(crate) fn report(folder: &Path, verb: &str, fields: markers::Fields) {
    let text = markers::text(verb, fields) + "\0";
    let _ = File::options()
        .append(true)
        .open(folder.join(FILE))
        .and_then(|mut it| it.write_all(text.as_bytes()));
}

/// Becomes the test's command, or if rtrace asks for outcomes, runs it and ends as it did.
pub(crate) fn run_test(name: &TestName, command: &mut Command) -> i32 {
    let folder = std::env::var_os(selection::VARIABLE).map(PathBuf::from);
    let Some(folder) = folder.filter(|it| it.join(FILE).exists() && !crate::case::inside_test())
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
pub(crate) fn wait_for(command: &Command) -> Option<Ended> {
    let is_set = |name: &OsString| command.get_envs().any(|(set, _)| set == name);
    let set = command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into())));
    let environment = std::env::vars_os().filter(|(name, _)| !is_set(name)).chain(set).collect();
    let arguments =
        [command.get_program()].into_iter().chain(command.get_args()).map(Into::into).collect();
    Untraced::new().ok()?.run(&rtrace_tracer::Command { arguments, environment }).ok()
}

/// The exit code, unless a signal ends this process too.
pub(crate) fn end_as(ended: &Ended) -> i32 {
    ended.status.code().unwrap_or_else(|| rtrace_tracer::die_by(ended.status.signal().unwrap_or(0)))
}
