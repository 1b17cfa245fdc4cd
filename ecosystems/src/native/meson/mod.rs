//! `meson test`, which names a test in neither its arguments nor its environment.
//!
//! As it starts, the preloaded library has this module announce the tests' commands, and at its end
//! their verdicts. It builds in between, so a wrapper around each test does the skipping.

mod listing;

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::{BString, ByteSlice};
use rtrace_collector::{Role, modified};
use rtrace_model::TestName;
use rtrace_tracer::Exec;

use self::listing::{Test, UNIT};
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{Style, Syntax, is_in, strip};
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::paths::file_name;
use crate::shared::preload::{self, Caller, Reply};
use crate::shared::selection::{self, GivenSelection};
use crate::shared::signs::Plugin;
use crate::shared::wrapper::{self, Call, Wrapper};

pub struct Meson;

const SKIPPER: Wrapper = Wrapper { name: "meson-test", serve: run_or_skip };
const ADVICE: &str =
    "meson did not load rtrace's library, or has a wrapper of your own. Keep LD_PRELOAD";
/// With these, meson runs no test, other ones, or each under some other program.
const UNUSUAL: &str =
    "--list --benchmark --gdb --wrapper --setup --test-args --logbase --interactive -i -h --help";
const SKIPPED: i32 = 77;
const SYNTAX: Syntax = Syntax {
    style: Style::Words,
    is_greedy: false,
    flags: &[
        (Filters, One, "--suite --no-suite --slice"),
        (Reports, One, "--num-processes -j --maxfail --max-lines"),
        (Reports, Nothing, "-v --verbose -q --quiet --print-errorlogs --no-rebuild"),
        (
            Stays,
            One,
            "-C --repeat -t --timeout-multiplier --setup --wrapper --test-args --logbase --gdb-path",
        ),
    ],
};

impl Runner for Meson {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        if SKIPPER.is(&exec.lookup.name) {
            return Some(Role::Wrapper);
        }
        let is_it = |pair: &[BString]| file_name(&pair[0]) == b"meson" && pair[1] == "test";
        exec.arguments.windows(2).take(2).any(is_it).then_some(Role::Runner {
            runner: UNIT,
            advice: ADVICE,
            records: "meson-logs",
        })
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin { name: "native", signs: b"meson|meson.build" })
    }

    fn inject(&self, injection: &mut Injection, options: RunOptions) -> io::Result<()> {
        options.selection.map_or(Ok(()), |_| SKIPPER.link(injection).map(drop))
    }

    fn wrappers(&self) -> &'static [Wrapper] {
        &[
            Wrapper { name: "meson", serve: |call| Caller::serve(call, plan) },
            Wrapper { name: "meson-log", serve: |call| Caller::serve(call, report) },
            SKIPPER,
        ]
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        let is_it = words.first()? == "test" && start.starts(program, "meson", &["mesonbuild"]);
        is_it.then(|| strip(&SYNTAX.parse(words), Stays))
    }
}

fn build_folder(words: &[BString]) -> io::Result<PathBuf> {
    let apart = words.windows(2).filter(|pair| pair[0] == "-C").map(|pair| pair[1].as_slice());
    let joined =
        words.iter().filter_map(|word| word.strip_prefix(b"-C")).filter(|it| !it.is_empty());
    apart.chain(joined).next_back().unwrap_or(b".").to_path_lossy().canonicalize()
}

/// Where the plan leaves the build folder for the report, since meson changes into it.
fn note_of_this_run() -> PathBuf {
    preload::folder().join(format!("meson-{}", std::os::unix::process::parent_id()))
}

fn plan(meson: &Caller, reply: &mut Reply) -> io::Result<()> {
    let (words, skipper) = (&meson.words, preload::folder().join(SKIPPER.file_name()));
    let is_ours = |word: &BString| word.contains_str(skipper.as_os_str().as_bytes());
    if words.iter().any(|word| is_in(UNUSUAL, word) && !is_ours(word)) {
        reply.withdraw_all();
        return Ok(());
    }
    let build = build_folder(words)?;
    let tests = listing::read(&build)?;
    if skipper.exists() && !words.iter().any(is_ours) && !listing::has_setups(&build) {
        let flag = format!("--wrapper={} {}", skipper.display(), percent(&build));
        reply.restart(
            words[..3]
                .iter()
                .map(|it| it.as_slice())
                .chain([flag.as_bytes()])
                .chain(words[3..].iter().map(|it| it.as_slice())),
        );
        return Ok(());
    }
    std::fs::write(note_of_this_run(), build.as_os_str().as_bytes())?;
    reply.marker("runner", &[("name", UNIT.as_bytes())]);
    if skipper.exists() || strip(&SYNTAX.parse(&words[2..]), Stays).filtered {
        reply.marker("deselected", &[("name", UNIT.as_bytes())]);
    }
    for test in &tests {
        reply.marker(
            "expect",
            &[
                ("unit", UNIT.as_bytes()),
                ("id", test.id().as_bytes()),
                ("command", &bstr::join("\0", test.command())),
                ("environment", &bstr::join("\0", test.environment())),
                ("judge", b"runner"),
            ],
        );
    }
    reply.withdraw_others();
    Ok(())
}

/// Meson splits its wrapper as a shell would.
fn percent(path: &Path) -> String {
    percent_encoding::percent_encode(
        path.as_os_str().as_bytes(),
        percent_encoding::NON_ALPHANUMERIC,
    )
    .to_string()
}

fn report(_: &Caller, reply: &mut Reply) -> io::Result<()> {
    let note = note_of_this_run();
    let logs = std::fs::read(&note)?.to_path_lossy().join("meson-logs");
    // With a wrapper, Meson names its logs after that. A CI job looks for the usual names.
    for ending in ["txt", "json", "junit.xml"] {
        let theirs = logs.join(format!("testlog-{}.{ending}", SKIPPER.file_name()));
        if modified(&theirs) >= modified(&note) {
            std::fs::copy(theirs, logs.join(format!("testlog.{ending}")))?;
        }
    }
    let log = logs.join("testlog.json");
    if modified(&log) < modified(&note) {
        return Ok(());
    }
    let tests = listing::read(logs.parent().unwrap_or(&logs))?;
    for (test, outcome) in listing::verdicts(&tests, &std::fs::read(log)?) {
        if !skip_note(test).exists() {
            reply.marker(
                "verdict",
                &[
                    ("unit", UNIT.as_bytes()),
                    ("id", test.id().as_bytes()),
                    ("outcome", outcome.name().as_bytes()),
                ],
            );
        }
    }
    Ok(())
}

fn skip_note(test: &Test) -> PathBuf {
    preload::folder().join(format!("meson-skipped-{}", blake3::hash(test.id().as_bytes())))
}

fn run_or_skip(Call { words, additions }: Call) -> i32 {
    let [build, program, rest @ ..] = words.as_slice() else { return 127 };
    let build = Vec::from_iter(percent_encoding::percent_decode(build.as_bytes()));
    let (all, given) =
        (listing::read(&build.to_path_lossy()).unwrap_or_default(), wrapper::words(&words[1..]));
    // Several may be started in the very same way.
    let tests = Vec::from_iter(all.iter().filter(|it| it.command() == given));
    let selection =
        GivenSelection::after_building(UNIT.as_bytes(), false).filter(|_| !tests.is_empty());
    let runs = |given: &GivenSelection| {
        let names = tests.iter().map(|test| TestName { unit: UNIT.into(), id: test.id().into() });
        names.filter(|name| given.meet(name)).count() > 0
    };
    if selection.as_ref().is_none_or(runs) {
        let mut command = Command::new(program);
        return wrapper::exec(
            additions.withdraw(command.args(rest)).env_remove(selection::VARIABLE),
        );
    }
    tests.iter().for_each(|test| _ = std::fs::write(skip_note(test), ""));
    println!("1..0 # SKIP rtrace: no change affects it");
    if tests[0].protocol == "tap" { 0 } else { SKIPPED }
}
