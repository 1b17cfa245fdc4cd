//! `cargo xtask bench`. Each part prints a table of `docs/performance.md` or `docs/ordering.md`.

mod calls;
mod order;
mod scale;
mod suites;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use crate::shell::{self, Run};
use crate::suites::{quietly, rtrace_binary};

/// Measure speed, size and order. Needs root and a quiet machine.
#[derive(Args)]
pub struct Bench {
    /// Measure only these parts.
    parts: Vec<Part>,
    /// Measure only the rows whose titles contain this.
    #[arg(long, default_value = "")]
    only: String,
    /// Take the median of this many rounds.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// For scale: ask the indexes of the last time, and record nothing.
    #[arg(long)]
    again: bool,
    /// Measure this binary instead of a fresh release build.
    #[arg(long, value_name = "FILE")]
    rtrace: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Single syscalls and start-up, beside strace.
    Calls,
    /// Real suites and builds, at each detail.
    Suites,
    /// A generated project of 200,000 files and 25,000 tests, and a tenth of it.
    Scale,
    /// How soon each order comes to a failure.
    Order,
}

struct Rig {
    bench: Bench,
    rtrace: PathBuf,
    workload: PathBuf,
    index: PathBuf,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        ensure!(shell::is_root(), "the benchmark loads eBPF programs. Run it as root");
        let folder = shell::target("bench");
        fs::create_dir_all(&folder)?;
        let rtrace = rtrace_binary(self.rtrace.as_deref())?;
        let rig = Rig {
            bench: self,
            rtrace,
            workload: folder.join("workload"),
            index: folder.join("index"),
        };
        let compile = ["-O2", "xtask/src/bench/workload.c", "-o"];
        shell::command("cc").args(compile).arg(&rig.workload).run()?;
        for part in
            if rig.bench.parts.is_empty() { Part::value_variants() } else { &rig.bench.parts }
        {
            match part {
                Part::Calls => calls::measure(&rig),
                Part::Suites => suites::measure(&rig),
                Part::Scale => scale::measure(&rig),
                Part::Order => order::measure(&rig),
            }?;
        }
        Ok(())
    }
}

impl Rig {
    fn rtrace(&self, project: &Path) -> Command {
        let mut command = shell::command(&self.rtrace);
        command.current_dir(project).env("RTRACE_INDEX", &self.index);
        command
    }

    fn wants(&self, title: &str) -> bool {
        title.contains(&self.bench.only)
    }

    /// The ways take turns within each round, so a slow spell of the machine hits them all.
    fn medians(
        &self,
        ways: usize,
        rounds: u32,
        mut measure: impl FnMut(usize) -> Result<f64>,
    ) -> Result<Vec<f64>> {
        let mut samples = vec![Vec::new(); ways];
        for _ in 0..rounds {
            for (way, samples) in samples.iter_mut().enumerate() {
                samples.push(measure(way)?);
            }
        }
        Ok(samples.into_iter().map(median).collect())
    }
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied().unwrap_or(f64::NAN)
}

/// In seconds. It must succeed.
fn time(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    quietly(command).map(|_| start.elapsed().as_secs_f64())
}

fn heading(columns: &[&str]) {
    println!("\n| {} |\n{}|", columns.join(" | "), "|---".repeat(columns.len()));
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}")
}
