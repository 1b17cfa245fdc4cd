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

use super::additions::Additions;
use super::injection::Injection;
use super::paths::file_name;

const PREFIX: &str = "rtrace-wraps-";

pub struct Wrapper {
    pub name: &'static str,
    /// Gives the exit code.
    pub serve: fn(Call) -> i32,
}

/// How a wrapper was started.
pub struct Call {
    /// The arguments after the link.
    pub words: Vec<OsString>,
    pub additions: Additions,
}

impl Wrapper {
    /// Whether a program's path stands for this wrapper.
    pub fn is(&self, program: &[u8]) -> bool {
        file_name(program).strip_prefix(PREFIX.as_bytes()) == Some(self.name.as_bytes())
    }

    pub fn file_name(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    /// The program to give the runner.
    pub fn link(&self, injection: &Injection) -> io::Result<PathBuf> {
        let link = injection.folder().join(self.file_name());
        if !link.is_symlink() {
            std::os::unix::fs::symlink(std::env::current_exe()?, &link)?;
        }
        Ok(link)
    }
}

/// A file that rtrace left for the run, beside the link that this wrapper was started by.
pub fn file(name: &str) -> PathBuf {
    PathBuf::from(std::env::args_os().next().unwrap_or_default()).with_file_name(name)
}

/// The folder that `injection::START` or `injection::ROOT` names.
pub fn place(name: &str) -> io::Result<PathBuf> {
    Ok(OsString::from_vec(std::fs::read(file(name))?).into())
}

pub fn words(arguments: &[OsString]) -> Vec<BString> {
    arguments.iter().map(|word| word.as_bytes().into()).collect()
}

/// Becomes the command. Returns only if that fails, with the exit code.
pub fn exec(command: &mut Command) -> i32 {
    let error = command.exec();
    cannot_run(command.get_program(), &error)
}

pub fn cannot_run(program: &OsStr, error: &io::Error) -> i32 {
    let (cure, code) = rtrace_tracer::Error::exec_advice(error);
    eprintln!("rtrace: cannot run {program:?}: {error}. {cure}");
    code.into()
}
