//! rtrace as a program that a runner starts in place of another, such as cargo's target runner.
//!
//! Some settings take a program and no arguments, so the name of a link tells wrappers apart.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use bstr::BString;

use crate::{Injection, RUNNERS, file_name};

const PREFIX: &str = "rtrace-wraps-";

pub struct Wrapper {
    pub name: &'static str,
    /// Takes the arguments after the link, and gives the exit code.
    pub serve: fn(Vec<OsString>) -> i32,
}

impl Wrapper {
    /// The wrapper that a program's path stands for.
    pub(crate) fn named(program: &[u8]) -> Option<&'static Self> {
        let name = file_name(program).strip_prefix(PREFIX.as_bytes())?;
        RUNNERS.iter().flat_map(|runner| runner.wrappers()).find(|it| it.name.as_bytes() == name)
    }

    /// The wrapper that this process was started as.
    pub fn of_this_process() -> Option<&'static Self> {
        Self::named(std::env::args_os().next()?.as_bytes())
    }

    pub fn run(&self) -> ! {
        std::process::exit((self.serve)(std::env::args_os().skip(1).collect()))
    }

    pub(crate) fn file_name(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    /// The program to give the runner.
    pub(crate) fn link(&self, injection: &Injection) -> io::Result<PathBuf> {
        let link = injection.folder().join(self.file_name());
        if !link.is_symlink() {
            std::os::unix::fs::symlink(std::env::current_exe()?, &link)?;
        }
        Ok(link)
    }
}

/// A file that rtrace left for the run, beside the link that this wrapper was started by.
pub(crate) fn file(name: &str) -> PathBuf {
    PathBuf::from(std::env::args_os().next().unwrap_or_default()).with_file_name(name)
}

/// The folder that `injection::START` or `injection::ROOT` names.
pub(crate) fn place(name: &str) -> io::Result<PathBuf> {
    Ok(OsString::from_vec(std::fs::read(file(name))?).into())
}

pub(crate) fn words(arguments: &[OsString]) -> Vec<BString> {
    arguments.iter().map(|word| word.as_bytes().into()).collect()
}

/// Becomes the command. Returns only if that fails, with the exit code.
pub(crate) fn exec(command: &mut Command) -> i32 {
    let error = command.exec();
    cannot_run(command.get_program(), &error)
}

pub(crate) fn cannot_run(program: &OsStr, error: &io::Error) -> i32 {
    let (cure, code) = rtrace_tracer::Error::exec_advice(error);
    eprintln!("rtrace: cannot run {program:?}: {error}. {cure}");
    code.into()
}
