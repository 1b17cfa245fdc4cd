//! Automake's `make check`, which starts a driver script for each test.
//!
//! The preloaded library puts this module in the place of that script's shell. A driver succeeds
//! whatever its test does, and leaves the outcome in a `.trs` file.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use bstr::ByteSlice;
use rtrace_collector::{Access, Actor, Decision, Observer, Rule, Run};
use rtrace_model::{AccessKind, Outcome, TestName, is_named};

use crate::shared::ecosystem::Runner;
use crate::shared::injection::{self, Injection, RunOptions};
use crate::shared::selection::{self, GivenSelection};
use crate::shared::signs::Plugin;
use crate::shared::wrapper::{self, Call, Wrapper};
use crate::shared::{markers, outcomes, preload};

pub struct Automake;

pub const UNIT: &str = "automake";
const WRAPPER: Wrapper = Wrapper { name: "automake", serve };
/// Both drivers report this as skipped. The one for TAP takes any other status than 0 for an error.
const SKIPPER: &str = "echo '1..0 # SKIP rtrace: no change affects it'; exit $0";
const TEST_LOG: Rule = Rule {
    name: "test-log",
    reason: "make looks at it only to learn which tests it has yet to run",
};

impl Runner for Automake {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin { name: "native", signs: b"Makefile.am" })
    }

    fn inject(&self, injection: &mut Injection, _: RunOptions) -> io::Result<()> {
        WRAPPER.link(injection).map(drop)
    }

    fn observer(&self) -> Option<Box<dyn Observer>> {
        Some(Box::new(Self))
    }

    fn wrappers(&self) -> &'static [Wrapper] {
        &[WRAPPER]
    }
}

impl Observer for Automake {
    fn decide(&mut self, run: &mut Run, by: Actor, access: &mut Access) -> Decision {
        let ((node, kind), process) = (access.node_and_kind(), &run.processes[by.process]);
        let is_log = matches!(kind, AccessKind::Stat | AccessKind::Absent)
            && process.is_unowned()
            && process.steps().is_some()
            && is_named(&run.files.tree[node].name, "*.log|*.trs")
            && !run.files.tree.is_tracked(node);
        Decision::drop_if(is_log, &TEST_LOG)
    }
}

/// A driver's command line.
struct Driver<'a> {
    /// The script and its flags, up to the `--`.
    own: &'a [OsString],
    name: TestName,
    results: &'a Path,
}

impl<'a> Driver<'a> {
    fn of(words: &'a [OsString]) -> Option<Self> {
        let own = &words[..=words.iter().position(|word| word == "--")?];
        let value = |flag: &str| Some(Path::new(&own.windows(2).find(|it| it[0] == flag)?[1]));
        let start = wrapper::place(injection::START).ok()?;
        let folder = pathdiff::diff_paths(std::env::current_dir().ok()?, start)?;
        let id = folder.join(value("--test-name")?);
        let name = TestName { unit: UNIT.into(), id: id.as_os_str().as_bytes().into() };
        Some(Self { own, name, results: value("--trs-file")? })
    }
}

fn serve(Call { words, additions }: Call) -> i32 {
    let [shell, _, words @ ..] = words.as_slice() else { return 127 };
    let mut command = Command::new(shell);
    additions.withdraw(&mut command).env_remove(selection::VARIABLE);
    let Some(driver) = Driver::of(words) else { return wrapper::exec(command.args(words)) };
    let runner = [("name", UNIT.as_bytes())];
    markers::send("runner", &runner);
    let given = GivenSelection::after_building(UNIT.as_bytes(), false);
    if given.is_some_and(|it| !it.meet(&driver.name)) {
        markers::send("deselected", &runner);
        let status = if driver.own[0].as_bytes().ends_with(b"tap-driver.sh") { "0" } else { "77" };
        return wrapper::exec(command.args(driver.own).arg(shell).args(["-c", SKIPPER, status]));
    }
    let test = [("kind", b"test".as_slice()), ("unit", &driver.name.unit), ("id", &driver.name.id)];
    markers::send("begin", &test);
    let Some(ended) = outcomes::wait_for(command.args(words)) else {
        return wrapper::exec(&mut command);
    };
    let outcome = match ended.status.success() {
        _ if ended.interrupted => "interrupted",
        true => outcome(&std::fs::read(driver.results).unwrap_or_default()).name(),
        false => Outcome::Failed.name(),
    };
    let end = [&test[..], &[("outcome", outcome.as_bytes())]].concat();
    markers::send("end", &end);
    outcomes::report(&preload::folder(), "end", &end);
    outcomes::end_as(&ended)
}

/// An expected failure is a pass, as under CTest and Meson.
fn outcome(results: &[u8]) -> Outcome {
    let all = results.lines().filter_map(|line| line.strip_prefix(b":test-result:"));
    let all = Vec::from_iter(all.filter_map(|rest| rest.fields_with(char::is_whitespace).next()));
    match all.iter().all(|it| matches!(*it, b"PASS" | b"XFAIL" | b"SKIP")) {
        _ if all.is_empty() => Outcome::Unknown,
        true if all.iter().all(|it| *it == b"SKIP") => Outcome::Skipped,
        true => Outcome::Passed,
        false => Outcome::Failed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_has_the_worst_of_its_results() {
        for (results, expected) in [
            ("", Outcome::Unknown),
            ("SKIP", Outcome::Skipped),
            ("PASS SKIP XFAIL", Outcome::Passed),
            ("PASS XPASS", Outcome::Failed),
            ("ERROR PASS", Outcome::Failed),
        ] {
            let lines = results.split_whitespace().map(|it| format!(":test-result: {it} 1\n"));
            assert_eq!(outcome(String::from_iter(lines).as_bytes()), expected, "{results}");
        }
    }
}
