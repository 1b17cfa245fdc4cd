//! `cargo xtask bench`. Each part prints a table of `docs/performance.md` or `docs/ordering.md`.

mod calls;
mod memory;
mod order;
mod python;
mod rig;
mod scale;
mod suites;
mod table;

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use self::rig::Rig;
use crate::shell::{self, Run};
use crate::suites::rtrace_binary;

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
    /// A generated pytest suite of 25,000 tests over 2,000 modules, a tenth of it, and `watch`.
    Python,
    /// How soon each order comes to a failure.
    Order,
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        ensure!(shell::is_root(), "the benchmark loads eBPF programs. Run it as root");
        let folder = shell::target("bench");
        fs::create_dir_all(&folder)?;
        let rtrace = rtrace_binary(self.rtrace.as_deref())?;
        let rig = Rig {
            only: self.only,
            rounds: self.rounds,
            again: self.again,
            rtrace,
            workload: folder.join("workload"),
            index: folder.join("index"),
        };
        let compile = ["-O2", "xtask/src/bench/workload.c", "-o"];
        shell::command("cc").args(compile).arg(&rig.workload).run()?;
        for part in if self.parts.is_empty() { Part::value_variants() } else { &self.parts } {
            match part {
                Part::Calls => calls::measure(&rig),
                Part::Suites => suites::measure(&rig),
                Part::Scale => scale::measure(&rig),
                Part::Python => python::measure(&rig),
                Part::Order => order::measure(&rig),
            }?;
        }
        Ok(())
    }
}
