//! What recording costs on real work, less rtrace's start-up.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::rig::{Rig, time};
use super::table::{heading, three_digits};
use crate::safety::{own, zod};
use crate::shell::{self, Run};
use crate::suites::{self, CJSON, COMMONS_CSV, TOMLKIT, git};

const FUNCTIONS: usize = 100_000;
const DETAILS: [&str; 3] = ["kernel", "files", "functions"];

#[derive(Default)]
struct Work {
    root: PathBuf,
    /// A shell line that runs, untimed, before each round.
    before: &'static str,
    command: Vec<String>,
    is_build: bool,
    /// The Python for which to measure pytest-testmon.
    testmon: Option<&'static str>,
}

type Row = (&'static str, fn() -> Result<Work>);

const ROWS: [Row; 9] = [
    ("tomlkit, pytest, Python 3.13", || tomlkit("3.13")),
    ("tomlkit, pytest, Python 3.11", || tomlkit("3.11")),
    ("Commons CSV, JUnit", || built(&COMMONS_CSV, &["build"])),
    ("cJSON, CTest", || built(&CJSON, &["build", "-O2"])),
    ("Three of rtrace's crates, nextest", || {
        let subject = own::fetch("HEAD", &shell::target("bench"))?;
        Ok(Work { root: subject.root, command: subject.command, ..Work::default() })
    }),
    ("zod, Vitest", || {
        let subject = zod::fetch(&shell::target("bench"))?;
        // Vitest's usual pool gives each file a process.
        let command = ["node_modules/.bin/vitest", "run"].map(String::from).into();
        Ok(Work { root: subject.root, command, ..Work::default() })
    }),
    ("cJSON's build, under `rtrace build`", || {
        let (root, command) =
            (CJSON.unpack(&shell::target("bench"))?, CJSON.command(&["build", "-O0"]));
        Ok(Work { root, before: "rm -rf build", command, is_build: true, testmon: None })
    }),
    ("A native test that computes", || native("busy", 1, "2000000000")),
    ("A native test with 100,000 functions, which calls 1,000", || {
        native("many", FUNCTIONS, "1000")
    }),
];

fn tomlkit(python: &'static str) -> Result<Work> {
    let (root, command) = (TOMLKIT.unpack(&shell::target("bench"))?, TOMLKIT.command(python)?);
    Ok(Work {
        root,
        before: "rm -f .testmondata*",
        command,
        is_build: false,
        testmon: Some(python),
    })
}

fn built(suite: &suites::DebianSuite, build: &[&str]) -> Result<Work> {
    let (root, build) = (suite.unpack(&shell::target("bench"))?, suite.command(build));
    suites::quietly(shell::command(&build[0]).args(&build[1..]).current_dir(&root))?;
    Ok(Work { root, command: suite.command(&["test"]), ..Work::default() })
}

/// Ten runs of a program that makes this many calls in all, to each function in turn.
fn native(name: &str, functions: usize, calls: &str) -> Result<Work> {
    let root = shell::target("bench").join(name);
    if !root.join("main").exists() {
        fs::create_dir_all(&root)?;
        let bodies =
            (0..functions).map(|at| format!("long f{at}(long n) {{ return n * 3 + {at}; }}\n"));
        let names = String::from_iter((0..functions).map(|at| format!("f{at},")));
        let main = format!(
            "long (*all[])(long) = {{{names}}}, atol(const char *);
             int main(int count, char **words) {{
                 for (long at = atol(words[1]); at--;) count = all[at % {functions}](count);
             }}\n"
        );
        fs::write(root.join("main.c"), String::from_iter(bodies.chain([main])))?;
        git(&root, &["init", "-q"])?;
        git(&root, &["add", "main.c"])?;
        shell::command("cc")
            .current_dir(&root)
            .args(["-g", "-MD", "main.c", "-o", "main"])
            .run()?;
    }
    let runs = if functions == 1 { 1 } else { 10 };
    let script = format!("for test in $(seq {runs}); do RTRACE_TEST=$test ./main {calls}; done");
    Ok(Work { root, command: ["sh", "-c", &script].map(String::from).into(), ..Work::default() })
}

pub fn measure(rig: &Rig) -> Result<()> {
    heading(&[
        "Work",
        "Untraced",
        "Empty program",
        "`kernel`",
        "`files`",
        "`functions`",
        "testmon",
    ]);
    for (title, work) in ROWS.into_iter().filter(|row| rig.wants(row.0)) {
        let work = work()?;
        let run = |way: usize, words: &[String]| {
            let mut command = match way {
                0 | 5 => shell::command("env"),
                1 => shell::command(&rig.workload),
                _ => rig.rtrace(&work.root),
            };
            match (way, work.testmon) {
                (0, _) => command.args(words),
                (1, _) => command.arg("empty").args(words),
                (2, _) if work.is_build => command.args(["build", "--"]).args(words),
                (2..=4, _) if !work.is_build => command
                    .args(["run", "--strict", "--detail", DETAILS[way - 2], "--"])
                    .args(words),
                (5, Some(python)) => command
                    .env("PYTHONPATH", suites::testmon(python)?)
                    .args(words)
                    .arg("--testmon-noselect"),
                _ => return Ok(f64::NAN),
            };
            shell::command("sh").current_dir(&work.root).args(["-c", work.before]).read()?;
            let _ = fs::remove_file(&rig.index);
            time(command.current_dir(&work.root))
        };
        // This fills the caches of bytecode and of pages.
        run(0, &work.command)?;
        let times = rig.medians(7, rig.rounds, |way| match way {
            6 => run(2, &["true".into()]),
            _ => run(way, &work.command),
        })?;
        let cell =
            |way: usize| match times[way] - if (2..=4).contains(&way) { times[6] } else { 0.0 } {
                seconds if seconds.is_nan() => String::new(),
                seconds => format!("{}x", three_digits(seconds / times[0])),
            };
        println!(
            "| {title} | {} s | {} |",
            three_digits(times[0]),
            Vec::from_iter((1..6).map(cell)).join(" | ")
        );
    }
    Ok(())
}
