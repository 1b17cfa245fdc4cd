//! What every part of the benchmark measures with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::shell;
use crate::suites::quietly;

/// Long enough for the last run's probes to be gone.
pub const PAUSE: Duration = Duration::from_millis(150);

pub struct Rig {
    /// Only the rows whose titles contain this are measured.
    pub only: String,
    pub rounds: u32,
    /// Ask the indexes of the last time, and record nothing.
    pub again: bool,
    pub rtrace: PathBuf,
    pub workload: PathBuf,
    pub index: PathBuf,
}

impl Rig {
    pub fn rtrace(&self, project: &Path) -> Command {
        let mut command = shell::command(&self.rtrace);
        command.current_dir(project).env("RTRACE_INDEX", &self.index);
        command
    }

    pub fn wants(&self, title: &str) -> bool {
        title.contains(&self.only)
    }

    /// The ways take turns within each round, so a slow spell of the machine hits them all.
    pub fn medians(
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

/// rtrace remembers there what it has hashed. It makes the folder itself only for the default index.
pub fn make_own_folder(project: &Path) -> Result<()> {
    fs::create_dir_all(project.join(".rtrace"))?;
    Ok(fs::write(project.join(".rtrace/.gitignore"), "*\n")?)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() / 2).copied().unwrap_or(f64::NAN)
}

/// In seconds. It must succeed.
pub fn time(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    quietly(command).map(|_| start.elapsed().as_secs_f64())
}
