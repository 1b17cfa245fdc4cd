//! The commands that run in the clone. rtrace itself is one, so that a replay measures what a user gets.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rtrace_selector::replay::Answer;

use super::checkout::{Places, ScratchClone};
use super::git::REPOSITORY_VARIABLES;
use crate::exit::Exit;
use crate::stop::Stop;

#[derive(Debug)]
pub struct Recipe {
    pub setup: Option<OsString>,
    pub command: Vec<OsString>,
    /// Flags for `run`, and for `select`.
    pub recording: Vec<OsString>,
    pub selecting: Vec<OsString>,
}

/// By this signal.
#[derive(Debug)]
pub struct Interrupted(i32);

impl std::error::Error for Interrupted {}

impl std::fmt::Display for Interrupted {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("interrupted")
    }
}

impl Interrupted {
    pub fn exit(&self) -> Exit {
        Exit::Like(ExitStatus::from_raw(self.0))
    }
}

pub struct Ran {
    pub status: ExitStatus,
    pub seconds: f64,
}

pub struct Children {
    recipe: Recipe,
    clone: Places,
    original_here: PathBuf,
    rtrace: PathBuf,
    stop: Stop,
}

impl Children {
    pub fn new(recipe: Recipe, checkout: &ScratchClone) -> Result<Self> {
        let (clone, original_here) = (checkout.clone.clone(), checkout.original.here.clone());
        Ok(Self {
            recipe,
            clone,
            original_here,
            rtrace: std::env::current_exe()?,
            stop: Stop::listen()?,
        })
    }

    /// Where a setup's `rtrace build` writes too.
    pub fn index(&self) -> PathBuf {
        self.clone.root.join(".rtrace/index")
    }

    pub fn set_up(&self, log: &File) -> Result<Option<Ran>> {
        let run = |line| self.run(Command::new("sh").arg("-c").arg(line), "setup", log, None);
        self.recipe.setup.as_ref().map(run).transpose()
    }

    /// `None` if rtrace could not select, so that it would run every test. With `is_recorded`, the
    /// answer has what a selected run would have learned.
    pub fn select(
        &self,
        index: &Path,
        is_recorded: bool,
        log: &File,
    ) -> Result<(Option<Answer>, f64)> {
        let later = ["--as-recorded-in".into(), self.index().into()];
        self.ask(index, if is_recorded { &later } else { &[] }, log)
    }

    pub fn ask(
        &self,
        index: &Path,
        flags: &[OsString],
        log: &File,
    ) -> Result<(Option<Answer>, f64)> {
        let (mut select, mut printed) = (self.rtrace("select"), tempfile::tempfile()?);
        select.arg("--index").arg(index).arg("--format=json").args(&self.recipe.selecting);
        select.args(flags);
        let ran = self.run(&mut select, "selection", log, Some(&printed))?;
        let mut json = Vec::new();
        printed.rewind().and_then(|()| printed.read_to_end(&mut json))?;
        Ok((Answer::parse(&json).ok(), ran.seconds))
    }

    pub fn record(&self, log: &File) -> Result<Ran> {
        let mut run = self.rtrace("run");
        run.arg("--replace").args(&self.recipe.recording).arg("--");
        self.run(run.arg(self.program()).args(&self.recipe.command[1..]), "full run", log, None)
    }

    pub fn run_plain(&self, log: &File) -> Result<Ran> {
        let mut plain = Command::new("sh");
        plain.args(["-c", "exec \"$@\"", "sh"]).arg(self.program());
        self.run(plain.args(&self.recipe.command[1..]), "plain run", log, None)
    }

    fn rtrace(&self, verb: &str) -> Command {
        let mut command = Command::new(&self.rtrace);
        command.args([verb, "--root"]).arg(&self.clone.root);
        command
    }

    /// A virtual environment's program is the user's own, unless the setup has made another. Any
    /// other program of the user's checkout could be a build of the wrong commit.
    fn program(&self) -> OsString {
        let name = &self.recipe.command[0];
        let theirs = self.original_here.join(name);
        let is_installed = Path::new(name).ancestors().nth(2).is_some_and(|environment| {
            self.original_here.join(environment).join("pyvenv.cfg").is_file()
        });
        if is_installed && !self.clone.here.join(name).exists() {
            theirs.into()
        } else {
            name.clone()
        }
    }

    pub fn check_signals(&self) -> Result<(), Interrupted> {
        self.stop.signal().map_or(Ok(()), |signal| Err(Interrupted(signal)))
    }

    fn run(
        &self,
        command: &mut Command,
        title: &str,
        mut log: &File,
        stdout: Option<&File>,
    ) -> Result<Ran> {
        self.check_signals()?;
        writeln!(log, "==== rtrace replay: {title}")?;
        for name in REPOSITORY_VARIABLES.into_iter().chain(["RTRACE_INDEX"]) {
            command.env_remove(name);
        }
        command.current_dir(&self.clone.here).env("PWD", &self.clone.here).stdin(Stdio::null());
        command.stdout(stdout.unwrap_or(log).try_clone()?).stderr(log.try_clone()?);
        let start = Instant::now();
        let mut child = command.spawn().with_context(|| format!("cannot start the {title}"))?;
        let mut signalled = None;
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            self.stop.pass_on(&child, &mut signalled);
            // Short enough not to show in the times.
            std::thread::sleep((start.elapsed() / 100).min(Duration::from_millis(50)));
        };
        self.check_signals()?;
        Ok(Ran { status, seconds: start.elapsed().as_secs_f64() })
    }
}
