//! Running other programs, and the places where they work.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the repository")
}

/// `target/PATH`, wherever cargo has been told to build.
pub fn target(path: impl AsRef<Path>) -> PathBuf {
    repository().join("target").join(path)
}

/// A command that starts in the repository.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(repository());
    // `cargo run` sets these for xtask. Build scripts watch some, and would rebuild on each switch.
    for (name, _) in std::env::vars_os() {
        let starts = |start: &str| name.as_encoded_bytes().starts_with(start.as_bytes());
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "LD_LIBRARY_PATH"].into_iter().any(starts) {
            command.env_remove(name);
        }
    }
    command
}

pub fn cargo() -> Command {
    let mut cargo = command(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.env("CARGO_TARGET_DIR", target(""));
    cargo
}

/// For `cargo build`: the debug binary with the features that the tests' own build has, which spares a second one.
pub const WITH_TESTS: [&str; 3] = ["--workspace", "--bin=rtrace", "--test=e2e"];

/// Builds the debug binary, and gives its path.
pub fn build_rtrace() -> Result<PathBuf> {
    cargo().args(["build", "--locked", "--package", "rtrace"]).run()?;
    Ok(target("debug/rtrace"))
}

/// Builds the binary that is shipped, and gives its path. It is static, and so runs on any Linux.
pub fn build_release() -> Result<PathBuf> {
    let build = ["rustc", "--locked", "--release", "--package", "rtrace", "--bin", "rtrace"];
    cargo().args(build).args(["--", "-Ctarget-feature=+crt-static"]).run()?;
    Ok(target("release/rtrace"))
}

pub fn cargo_home() -> PathBuf {
    let default = || std::env::home_dir().unwrap_or_default().join(".cargo");
    std::env::var_os("CARGO_HOME").map_or_else(default, PathBuf::from)
}

/// The folders that cargo unpacks crates into. Their names depend on the mirror in use.
pub fn registries() -> impl Iterator<Item = PathBuf> {
    fs::read_dir(cargo_home().join("registry/src"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.path())
}

pub fn is_root() -> bool {
    command("id").arg("-u").read().is_ok_and(|id| id.trim() == "0")
}

pub fn on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// Makes `folder` anew, empty.
pub fn empty_folder(folder: PathBuf) -> Result<PathBuf> {
    let removed = if folder.exists() { fs::remove_dir_all(&folder) } else { Ok(()) };
    removed
        .and_then(|()| fs::create_dir_all(&folder))
        .with_context(|| format!("cannot make {} anew", folder.display()))?;
    Ok(folder)
}

pub trait Run {
    /// Runs it on this terminal. It must succeed.
    fn run(&mut self) -> Result<()>;
    /// Runs it and gives its standard output. It must succeed.
    fn read(&mut self) -> Result<String>;
    /// Whether it runs and succeeds. Nothing is shown.
    fn succeeds(&mut self) -> bool;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        eprintln!("$ {}", line(self));
        let status = self.status().with_context(|| format!("cannot start `{}`", line(self)))?;
        ensure!(status.success(), "`{}` failed ({status})", line(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot start `{}`", line(self)))?;
        ensure!(output.status.success(), "`{}` failed ({})", line(self), output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn succeeds(&mut self) -> bool {
        self.output().is_ok_and(|output| output.status.success())
    }
}

fn line(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name();
    let words = program.into_iter().chain(command.get_args()).map(OsStr::to_string_lossy);
    words.collect::<Vec<_>>().join(" ")
}
