//! `go test`. A test is a package, since its test functions may overlap on any thread.
//!
//! `-exec` puts a wrapper before each package's binary, and turns the cache of results off.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use bstr::{BString, ByteSlice};
use rtrace_collector::Role;
use rtrace_model::TestName;
use rtrace_tracer::Exec;

use super::sources::{self, Build, settings_file};
use super::{command, variables};
use crate::shared::additions::{self, Addition, UserValue};
use crate::shared::command::flags::is_in;
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::paths::file_name;
use crate::shared::selection::GivenSelection;
use crate::shared::signs::Plugin;
use crate::shared::wrapper::{self, Call, Wrapper};
use crate::shared::{injection, markers, outcomes};

pub struct Go;

const WRAPPER: Wrapper = Wrapper { name: "go", serve };
const ADVICE: &str =
    "keep rtrace's part of GOFLAGS, pass no -exec of your own, and set RTRACE_PLUGINS=go";

/// The flags of a test binary that leave out none of its tests.
const HARMLESS: &str = "-test.paniconexit0 -test.timeout -test.v -test.count -test.parallel -test.cpu
    -test.coverprofile -test.gocoverdir -test.outputdir -test.testlogfile -test.failfast -test.shuffle
    -test.fullpath -test.cpuprofile -test.memprofile";

/// The file that holds what rtrace copied into `GOFLAGS` from Go's stored settings.
const STORED_GOFLAGS: &str = "stored-goflags";

pub fn is_go_test(exec: &Exec) -> bool {
    matches!(&exec.arguments[..], [go, verb, ..] if file_name(go) == b"go" && verb == "test")
}

/// What the user had in `GOFLAGS`, which is nothing if rtrace took it from the stored settings.
fn their_flags() -> Option<Vec<u8>> {
    let (own, theirs) = additions::split("GOFLAGS", " ", |_| false)?;
    let is_copy = additions::file_beside(&own, STORED_GOFLAGS).as_ref() == Some(&theirs);
    Some(if is_copy { Vec::new() } else { theirs })
}

impl Runner for Go {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        if exec.arguments.iter().any(|word| word == sources::FIELDS) {
            return Some(Role::Discovery);
        }
        let has = |flags| exec.arguments.iter().any(|word| is_in(flags, word));
        // A binary that is kept needs the origin that tracing its build gives.
        if !is_go_test(exec) || has("-c -o -n -list") {
            return None;
        }
        let last = exec.variable("GOFLAGS").and_then(|flags| flags.rsplit_once_str("-exec="));
        let is_wrapped =
            last.is_some_and(|(_, rest)| WRAPPER.is(rest.split_str(" ").next().unwrap_or(rest)));
        Some(if is_wrapped && !has("-exec") {
            Role::TestBuilder
        } else {
            Role::runner("go test", ADVICE)
        })
    }

    fn wrappers(&self) -> &'static [Wrapper] {
        &[WRAPPER]
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin { name: "go", signs: b"go|go.mod|go.work" })
    }

    fn inject(&self, injection: &mut Injection, _: RunOptions) -> io::Result<()> {
        // The variable would hide what `go env -w` has stored.
        if injection.variable("GOFLAGS").is_none_or(|flags| flags.is_empty()) {
            let stored =
                settings_file().and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
            let flags =
                stored.lines().filter_map(|line| line.strip_prefix(b"GOFLAGS=")).next_back();
            injection.write(STORED_GOFLAGS, flags.unwrap_or_default())?;
            injection.set("GOFLAGS", flags.unwrap_or_default().to_os_str_lossy());
        }
        injection.prepend("GOFLAGS", format!("-exec={}", WRAPPER.link(injection)?.display()), " ");
        Ok(())
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        start.starts(program, "go", &[]).then(|| command::kept_words(words))?
    }

    fn additions(&self) -> &'static [Addition] {
        const ALL: &[Addition] =
            &[Addition { variable: "GOFLAGS", theirs: UserValue::FoundBy(their_flags) }];
        ALL
    }
}

/// A run with a filter is another test, so that it cannot pass for the whole package.
fn name(arguments: &[BString], build: &Build) -> io::Result<TestName> {
    let (here, start) = (std::env::current_dir()?, wrapper::place(injection::START)?);
    let folder = pathdiff::diff_paths(&here, start).unwrap_or(here);
    let folder = match folder.as_os_str().as_bytes() {
        b"" => b".".to_vec(),
        path @ [b'.', b'.', ..] => path.to_vec(),
        path => [b"./", path].concat(),
    };
    let filters = arguments.iter().filter(|word| !is_in(HARMLESS, word)).cloned();
    let words = [folder.into()].into_iter().chain(build.named_files()).chain(filters);
    Ok(TestName { unit: "go".into(), id: bstr::join(" ", words).into() })
}

/// Whether a test binary only lists its tests, or runs each no times.
fn runs_nothing(arguments: &[BString]) -> bool {
    let value = |flag: &str| arguments.iter().rev().find_map(|it| it.strip_prefix(flag.as_bytes()));
    // Go reads `00` and `0x0` as well.
    value("-test.count=").is_some_and(|count| count.iter().all(|sign| b"0xXoObB_".contains(sign)))
        || value("-test.list=").is_some_and(|pattern| !pattern.is_empty())
}

fn serve(Call { words, additions }: Call) -> i32 {
    let [program, rest @ ..] = words.as_slice() else { return 127 };
    let (mut command, arguments) = (Command::new(program), wrapper::words(rest));
    let build = Build::of_parent(program.as_ref(), additions);
    // `go run` comes through here too.
    let is_test = program.as_bytes().ends_with(b".test");
    let Some(name) = is_test.then(|| name(&arguments, &build).ok()).flatten() else {
        return wrapper::exec(command.args(rest));
    };
    additions.withdraw(&mut command);
    if runs_nothing(&arguments) {
        // Otherwise the whole command would be a test, and pass.
        markers::send("runner", &[("name", b"go")]);
        markers::send("deselected", &[("name", b"go")]);
        return wrapper::exec(command.args(rest));
    }
    if !GivenSelection::runs(&name) {
        // go sums this up as "[no tests to run]".
        println!("testing: warning: no tests to run\nPASS");
        return 0;
    }
    if std::env::var_os(additions::DETAIL).is_none() {
        return outcomes::run_test(&name, command.args(rest));
    }
    begin(&name, &build);
    let Some(log) = variables::Log::for_run(&arguments) else {
        return wrapper::exec(command.args(rest));
    };
    command.arg(log.flag()).args(rest);
    let Some(ended) = outcomes::wait_for(&command) else { return wrapper::exec(&mut command) };
    log.report();
    outcomes::end_as(&ended)
}

/// Makes the rest of this process the test, with its package's sources.
fn begin(name: &TestName, build: &Build) {
    let packages = build.packages();
    markers::send("runner", &[("name", b"go")]);
    let test =
        [("kind", b"test".as_slice()), ("unit", &name.unit), ("id", &name.id), ("until", b"exit")];
    markers::send("begin", &test);
    if let Err(why) = packages.and_then(|packages| build.touch(&packages)) {
        markers::send("gap", &[("message", why.to_string().as_bytes())]);
    }
}
