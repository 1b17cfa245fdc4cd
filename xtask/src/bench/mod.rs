//! `cargo xtask bench`: what tracing costs, beside the least it could cost and beside strace.
//!
//! The columns take turns within each round, so a slow spell of the machine hits them all.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use crate::shell::{self, Run};
use crate::suites::{self, TOMLKIT, quietly};

const DISTINCT_PATHS: usize = 1_000_000;
/// Long enough for the previous run's probes to be gone.
const PAUSE: Duration = Duration::from_millis(150);

/// Measure the cost of tracing. Needs root, strace and a quiet machine.
#[derive(Args)]
pub struct Bench {
    /// Measure only these rows.
    #[arg(long, value_enum, value_delimiter = ',')]
    only: Vec<Work>,
    /// Take this many rounds of every row.
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Measure this binary instead of a fresh release build.
    #[arg(long, value_name = "FILE")]
    rtrace: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Work {
    Tomlkit,
    Open,
    Getppid,
    Start,
    Paths,
}

impl Work {
    /// The row's title, its usual number of rounds, and its unit with how many make a second.
    fn row(self) -> (&'static str, u32, &'static str, f64) {
        match self {
            Self::Tomlkit => ("tomlkit's 853 tests", 3, "s", 1.0),
            Self::Open => ("Open and close of one file", 9, "µs", 1e6),
            Self::Getppid => ("`getppid`", 9, "ns", 1e9),
            Self::Start => ("`true`", 9, "ms", 1e3),
            Self::Paths => ("A million distinct paths, all cores busy", 1, "s", 1.0),
        }
    }
}

#[derive(Clone, Copy)]
enum Tracer {
    None,
    Empty,
    Rtrace(&'static str),
    Strace,
}

const COLUMNS: [(&str, Tracer); 5] = [
    ("Untraced", Tracer::None),
    ("Empty program", Tracer::Empty),
    ("rtrace, eBPF", Tracer::Rtrace("ebpf")),
    ("rtrace, ptrace", Tracer::Rtrace("ptrace")),
    ("strace", Tracer::Strace),
];

struct Rig {
    rtrace: PathBuf,
    workload: PathBuf,
    index: PathBuf,
    /// What was learned besides times.
    remarks: Vec<String>,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        ensure!(shell::is_root(), "the benchmark loads eBPF programs. Run it as root");
        ensure!(shell::on_path("strace"), "the benchmark compares with strace. Install it");
        let folder = shell::empty_folder(shell::target("bench"))?;
        let mut rig = Rig {
            rtrace: suites::rtrace_binary(self.rtrace.as_deref())?,
            workload: folder.join("workload"),
            index: folder.join("index"),
            remarks: Vec::new(),
        };
        let compile = ["-O2", "-Wall", "xtask/src/bench/workload.c", "-o"];
        shell::command("cc").args(compile).arg(&rig.workload).run()?;

        println!("| Work | {} |", COLUMNS.map(|(title, _)| title).join(" | "));
        println!("{}|", "|---".repeat(COLUMNS.len() + 1));
        let wanted = |work: &&Work| self.only.is_empty() || self.only.contains(work);
        for &work in Work::value_variants().iter().filter(wanted) {
            let (title, rounds, unit, scale) = work.row();
            let medians = rig.medians(work, self.rounds.unwrap_or(rounds))?;
            let cells = medians.map(|seconds| {
                let (time, ratio) = (seconds * scale, seconds / medians[0]);
                format!("{} {unit} ({}x)", three_digits(time), three_digits(ratio))
            });
            println!("| {title} | {} |", cells.join(" | "));
        }
        rig.remarks.iter().for_each(|remark| println!("\n{remark}"));
        Ok(())
    }
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}

impl Rig {
    fn medians(&mut self, work: Work, rounds: u32) -> Result<[f64; COLUMNS.len()]> {
        if work == Work::Tomlkit {
            // Fills the caches of bytecode and of pages.
            self.measure(work, Tracer::None)?;
        }
        let mut samples = COLUMNS.map(|_| Vec::new());
        for _ in 0..rounds {
            for (samples, (_, tracer)) in samples.iter_mut().zip(COLUMNS) {
                samples.push(self.measure(work, tracer)?);
            }
        }
        Ok(samples.map(|mut samples| {
            samples.sort_by(f64::total_cmp);
            samples[samples.len() / 2]
        }))
    }

    /// In seconds. The two loops time themselves, which leaves out start-up.
    fn measure(&mut self, work: Work, tracer: Tracer) -> Result<f64> {
        let project = match work {
            Work::Tomlkit => TOMLKIT.unpack(&shell::target("bench"))?,
            _ => {
                let project = shell::empty_folder(shell::target("bench/project"))?;
                fs::write(project.join("file"), "")?;
                suites::git(&project, &["init", "-q"])?;
                project
            }
        };
        let mut command = self.start(tracer, &project);
        match work {
            Work::Tomlkit => command.args(TOMLKIT.command(suites::PYTHON)?).arg("-q"),
            Work::Open => command.arg(&self.workload).arg("open").arg("file"),
            Work::Getppid => command.arg(&self.workload).arg("getppid"),
            Work::Start => command.arg("true"),
            Work::Paths => command.arg(&self.workload).arg("paths").arg(DISTINCT_PATHS.to_string()),
        };
        let _ = fs::remove_file(&self.index);
        std::thread::sleep(PAUSE);
        let start = Instant::now();
        let output = quietly(&mut command)?;
        let seconds = start.elapsed().as_secs_f64();
        if let (Work::Paths, Tracer::Rtrace(backend)) = (work, tracer) {
            let export = quietly(self.rtrace(&project).args(["export", "--format", "jsonl"]))?;
            let recorded = export.matches("\"missing-").count();
            self.remarks.push(format!("{backend} recorded {recorded} of {DISTINCT_PATHS} paths."));
        }
        match work {
            Work::Open | Work::Getppid => output.trim().parse().context("the loop gave no time"),
            _ => Ok(seconds),
        }
    }

    fn rtrace(&self, project: &Path) -> Command {
        let mut command = shell::command(&self.rtrace);
        command.current_dir(project).env("RTRACE_INDEX", &self.index);
        command
    }

    /// The command up to the work's own words. A gap fails the run, so no figure hides a loss.
    fn start(&self, tracer: Tracer, project: &Path) -> Command {
        let (mut command, words): (_, &[&str]) = match &tracer {
            Tracer::None => (shell::command("env"), &[]),
            Tracer::Empty => (shell::command(&self.workload), &["empty"]),
            Tracer::Rtrace(backend) => {
                (self.rtrace(project), &["run", "--strict", "--backend", backend, "--"])
            }
            Tracer::Strace => (
                shell::command("strace"),
                &["-f", "--seccomp-bpf", "-e", "trace=%file", "-o", "/dev/null"],
            ),
        };
        command.current_dir(project).args(words);
        command
    }
}
