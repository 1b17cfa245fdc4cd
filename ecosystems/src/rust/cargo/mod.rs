//! `cargo test`. A test is a binary or a package's doctests, unless `serial` can do better.
//!
//! Recording needs nothing but the way they are started. Skipping goes through a target runner, which
//! nextest uses too.

mod binaries;
mod serial;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::{BString, ByteSlice};
use rtrace_collector::Role;
use rtrace_model::TestName;
use rtrace_tracer::Exec;

use self::binaries::{NO_TESTS, has_standard_harness, withdraw};
use super::command::{self, LIBTEST};
use super::nextest;
use crate::shared::additions::{Addition, Additions, UserValue};
use crate::shared::command::flags::Part;
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::outcomes;
use crate::shared::paths::file_name;
use crate::shared::processor::PROCESSOR;
use crate::shared::selection::{GivenSelection, Selection};
use crate::shared::signs::Plugin;
use crate::shared::wrapper::{self, Call, Wrapper};

pub struct Cargo;

const TARGET_RUNNER: Wrapper = Wrapper { name: "cargo", serve: run_binary };
const RUSTDOC: Wrapper = Wrapper { name: "rustdoc", serve: run_rustdoc };
const RUNNER_VARIABLES: [&str; 2] = PROCESSOR.cargo_runners;
/// Holds the user's own `RUSTDOC`.
const DISPLACED_RUSTDOC: &str = "displaced-rustdoc";
/// Holds the name of the rustdoc that the user would have had.
const THEIR_RUSTDOC: &str = "rustdoc";
/// The flags of the standard harness that leave out none of its tests.
const HARMLESS: &str = "--color --format --logfile --test-threads --shuffle-seed -Z -q --quiet
                        --show-output --nocapture --no-capture --shuffle --report-time";

/// A run with a filter is another test, so that it cannot pass for the whole.
fn name(package: &[u8], target: &[u8], arguments: &[BString]) -> TestName {
    let words = [target].into_iter().chain(arguments.iter().map(|word| word.as_slice()));
    TestName { unit: package.into(), id: bstr::join(" ", words).into() }
}

fn filters(arguments: &[BString]) -> Vec<BString> {
    let parts = LIBTEST.parse(arguments);
    parts.iter().filter(|part| !part.is(HARMLESS)).flat_map(Part::words).cloned().collect()
}

/// A harness of the project's own may mean anything by any argument.
fn name_of_binary(package: &[u8], program: &Path, target: &[u8], all: &[BString]) -> TestName {
    let filters = filters(all);
    let is_known = filters.len() == all.len() || has_standard_harness(program);
    name(package, target, if is_known { &filters } else { all })
}

/// For the name of a file that cargo has built for one set of flags and versions.
pub fn without_hash(name: &[u8]) -> Option<&[u8]> {
    let (stem, hash) = name.rsplit_once_str("-")?;
    (hash.len() == 16 && hash.iter().all(u8::is_ascii_hexdigit)).then_some(stem)
}

/// The source file at the top of a test binary, or `None` for a program that is none.
fn target_of(program: &Path, arguments: &[BString]) -> Option<BString> {
    let stem = without_hash(program.file_name()?.as_bytes())?;
    let is_test = ["deps", "examples", "out"]
        .iter()
        .any(|it| program.parent().is_some_and(|up| up.ends_with(it)))
        && !arguments.iter().any(|word| word == "--bench" || word == "--list");
    let source = || {
        let rules = std::fs::read(program.with_extension("d")).ok()?;
        let sources = rules.lines().next()?.split_once_str(": ")?.1;
        Some([sources.split_once_str(".rs")?.0, b".rs"].concat().replace("\\ ", " "))
    };
    is_test.then(|| source().unwrap_or_else(|| stem.into()).into())
}

fn doctests(package: &[u8], arguments: &[BString]) -> Option<TestName> {
    let passed = arguments.windows(2).filter(|pair| pair[0] == "--test-args");
    let passed = Vec::from_iter(passed.map(|pair| pair[1].clone()));
    let runs = arguments.iter().any(|word| word == "--test") && !passed.contains(&"--list".into());
    runs.then(|| name(package, b"doctests", &filters(&passed)))
}

impl Runner for Cargo {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let package =
            exec.variable("CARGO_PKG_NAME").filter(|_| exec.variable("NEXTEST").is_none())?;
        let arguments = exec.arguments.get(1..)?;
        let name = match file_name(&exec.lookup.name) {
            b"rustdoc" => doctests(package, arguments)?,
            _ if exec.variable(serial::VARIABLE).is_some() => return None,
            _ => {
                let program = exec.program.path.as_ref()?.to_path_lossy();
                name_of_binary(package, &program, &target_of(&program, arguments)?, arguments)
            }
        };
        Some(Role::Test { runner: "cargo", name })
    }

    fn wrappers(&self) -> &'static [Wrapper] {
        &[TARGET_RUNNER, RUSTDOC]
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin { name: "cargo", signs: b"cargo|cargo-nextest|Cargo.toml" })
    }

    fn inject(&self, injection: &mut Injection, options: RunOptions) -> io::Result<()> {
        let (is_serial, selects) = (serial::is_asked_for(), options.selection.is_some());
        if !is_serial && !selects && !injection.has_additions() {
            return Ok(());
        }
        if let Some(file) = configuration_with("runner") {
            injection.warnings.extend(selects.then(|| {
                let (file, name) = (file.display(), RUNNER_VARIABLES[0]);
                format!("cargo will run all its tests, because {file} sets a target runner. Set it in {name} instead")
            }));
            return Ok(());
        }
        if is_serial {
            serial::inject(injection)?;
        }
        let link = TARGET_RUNNER.link(injection)?;
        RUNNER_VARIABLES.iter().for_each(|name| injection.prepend(name, &link, " "));
        if options.selection.is_some_and(Selection::skips) && injection.variable(NO_TESTS).is_none()
        {
            injection.set(NO_TESTS, "pass");
            injection.write(NO_TESTS, "")?;
        }
        if selects && configuration_with("rustdoc =").is_none() {
            let theirs =
                ["RUSTDOC", "CARGO_BUILD_RUSTDOC"].iter().find_map(|it| injection.variable(it));
            injection.write(THEIR_RUSTDOC, theirs.unwrap_or("rustdoc".as_ref()).as_bytes())?;
            let displaced = injection.variable("RUSTDOC").unwrap_or_default();
            injection.write(DISPLACED_RUSTDOC, displaced.as_bytes())?;
            injection.set("RUSTDOC", RUSTDOC.link(injection)?);
        }
        Ok(())
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        start.starts(program, "cargo|cargo-nextest", &[]).then(|| command::kept_words(words))?
    }

    fn additions(&self) -> &'static [Addition] {
        const ALL: &[Addition] = &[
            Addition::beside(RUNNER_VARIABLES[0], " "),
            Addition::beside(RUNNER_VARIABLES[1], " "),
            Addition { variable: "RUSTDOC", theirs: UserValue::InFile(DISPLACED_RUSTDOC) },
        ];
        ALL
    }
}

/// A cargo configuration file that mentions a setting, which a variable would displace.
fn configuration_with(setting: &str) -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let home = std::env::var_os("CARGO_HOME").map(Into::into);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let folders = here.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let mut files =
        folders.flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)));
    files.find(|file| std::fs::read(file).is_ok_and(|text| text.contains_str(setting)))
}

fn package() -> Vec<u8> {
    std::env::var_os("CARGO_PKG_NAME").unwrap_or_default().into_encoded_bytes()
}

/// A runner of the user's own comes first among the words.
fn run_binary(Call { words, additions }: Call) -> i32 {
    let [first, rest @ ..] = words.as_slice() else { return 127 };
    let mut command = Command::new(first);
    command.args(rest);
    if std::env::var_os("NEXTEST").is_some() {
        withdraw(additions, &mut command);
        return nextest::listing::serve(command);
    }
    let found = (0..words.len()).find_map(|at| {
        let arguments = wrapper::words(&words[at + 1..]);
        Some((at, target_of(words[at].as_ref(), &arguments)?, arguments))
    });
    let Some((at, target, arguments)) = found else {
        // `cargo run` comes through here too, and may start tests.
        if words.iter().any(|word| word.as_bytes().contains_str("/rustdoctest")) {
            withdraw(additions, &mut command);
        }
        return wrapper::exec(&mut command);
    };
    if at == 0 && serial::can_follow(first.as_ref(), &arguments) {
        return serial::run(first, &arguments, name(&package(), &target, &[]).label(), additions);
    }
    run_or_skip(
        &name_of_binary(&package(), words[at].as_ref(), &target, &arguments),
        command,
        additions,
    )
}

fn run_rustdoc(Call { words, additions }: Call) -> i32 {
    let theirs = std::fs::read(wrapper::file(THEIR_RUSTDOC)).unwrap_or_else(|_| "rustdoc".into());
    let mut command = Command::new(OsStr::from_bytes(&theirs));
    command.args(&words);
    match doctests(&package(), &wrapper::words(&words)) {
        Some(name) => run_or_skip(&name, command, additions),
        None => wrapper::exec(&mut command),
    }
}

fn run_or_skip(name: &TestName, mut command: Command, additions: Additions) -> i32 {
    if GivenSelection::after_building(&name.unit, false).is_none_or(|given| given.meet(name)) {
        return outcomes::run_test(name, withdraw(additions, &mut command));
    }
    eprintln!("rtrace: skipped, since no change affects it");
    0
}
