//! The ecosystems, and the questions that go to each in turn.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::LazyLock;

use bstr::BString;
use rtrace_collector::{Ecosystems, Role, Tool};
use rtrace_model::{AllConventions, Conventions};
use rtrace_tracer::Exec;

use crate::shared::additions::{Addition, Additions};
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::{Ecosystem, Runner};
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::outlook::Outlook;
use crate::shared::wrapper::{Call, Wrapper};
use crate::{go, jvm, native, node, other, python, rust, shell};

/// The first runner that knows a process or a command decides. `rtrace case` overrules every runner,
/// so `shell` comes first. cargo's runner asks what the others have added to the environment, so
/// `rust` comes after those that add to it.
const ALL: [&Ecosystem; 8] = [
    &shell::ECOSYSTEM,
    &native::ECOSYSTEM,
    &jvm::ECOSYSTEM,
    &go::ECOSYSTEM,
    &node::ECOSYSTEM,
    &rust::ECOSYSTEM,
    &python::ECOSYSTEM,
    &other::ECOSYSTEM,
];

fn runners() -> impl Iterator<Item = &'static dyn Runner> + Clone {
    ALL.into_iter().flat_map(|ecosystem| ecosystem.runners).copied()
}

pub fn outlooks() -> impl Iterator<Item = &'static Outlook> {
    ALL.into_iter().flat_map(|ecosystem| ecosystem.outlooks)
}

pub const FOR_COLLECTOR: Ecosystems = Ecosystems {
    role: |exec: &Exec| match wrapper(&exec.lookup.name) {
        Some(_) => Some(Role::Wrapper),
        None => runners().find_map(|runner| runner.recognise(exec)),
    },
    tool: |exec| ALL.iter().map(|it| (it.tool)(exec)).fold(Tool::default(), Tool::or),
    observers: || {
        let of_runners = runners().filter_map(|runner| runner.observer());
        ALL.iter().flat_map(|it| (it.observers)()).chain(of_runners).collect()
    },
    origin_sources: || ALL.iter().flat_map(|it| (it.origin_sources)()).collect(),
    source_maps: || ALL.iter().flat_map(|it| (it.source_maps)()).collect(),
};

pub fn conventions() -> AllConventions {
    static EACH: LazyLock<Vec<&Conventions>> =
        LazyLock::new(|| ALL.map(|ecosystem| &ecosystem.conventions).into());
    AllConventions(&EACH)
}

fn additions() -> Additions {
    static EACH: LazyLock<Vec<&Addition>> = LazyLock::new(|| {
        let mut all = Vec::from_iter(runners().flat_map(|runner| runner.additions()));
        all.sort_by_key(|addition| addition.variable);
        all.dedup_by_key(|addition| addition.variable);
        all
    });
    Additions(&EACH)
}

/// The files and variables that a command needs for its runners' plugins.
pub fn inject(options: RunOptions) -> io::Result<Injection> {
    let mut injection = Injection::new(options, additions())?;
    injection.check_choice_of(runners().filter_map(|runner| runner.plugin()));
    for runner in runners() {
        if runner.plugin().is_none_or(|plugin| injection.wants(plugin)) {
            runner.inject(&mut injection, options)?;
        }
    }
    Ok(injection)
}

/// The command less its runner's filter, shard and reporting flags. It is taken to start in this
/// process's folder, with its `PATH`.
pub fn kept_words(command: &[BString]) -> KeptWords {
    let known = StartingPoint::of_this_process().and_then(|start| follow(command, &start));
    known.unwrap_or_else(|| KeptWords::whole(command))
}

/// `None` if no known runner receives any of the words.
pub(crate) fn follow(command: &[BString], start: &StartingPoint) -> Option<KeptWords> {
    let (program, rest) = command.split_first().filter(|(it, _)| !it.starts_with(b"-"))?;
    let mut launchers = ALL.iter().flat_map(|ecosystem| ecosystem.launchers);
    let kept = match launchers.find_map(|launcher| launcher.launched(program, rest, start)) {
        Some((at, start)) => KeptWords::whole(&rest[..at]).then(follow(&rest[at..], &start)?),
        None => runners().find_map(|runner| runner.kept_words(program, rest, start))?,
    };
    Some(KeptWords::whole(&command[..1]).then(kept))
}

fn wrapper(program: &[u8]) -> Option<&'static Wrapper> {
    runners().flat_map(|runner| runner.wrappers()).find(|wrapper| wrapper.is(program))
}

/// If a runner has started this process as a wrapper, what does its work and gives the exit code.
pub fn wrapper_of_this_process() -> Option<impl FnOnce() -> i32> {
    let wrapper = wrapper(std::env::args_os().next()?.as_bytes())?;
    Some(|| {
        (wrapper.serve)(Call {
            words: std::env::args_os().skip(1).collect(),
            additions: additions(),
        })
    })
}

/// Runs `command` as the test `id`, and gives the exit code. `None` if the selection skips that test.
pub fn run_case(id: &OsStr, command: &mut Command) -> Option<i32> {
    shell::run_case(id, additions().withdraw(command))
}
