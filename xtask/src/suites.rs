//! Real pytest suites for the benchmark and the safety trial, downloaded under `target/`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, Run};

pub struct PythonSuite {
    pub name: &'static str,
    pub version: &'static str,
    pub arguments: &'static [&'static str],
}

pub const TOMLKIT: PythonSuite = PythonSuite {
    name: "tomlkit",
    version: "0.13.3",
    // These stress the parser's speed and depth, and take longer than all the others.
    arguments: &["--deselect", "tests/test_toml_spec_tests.py::test_valid_decode[qa-", "tests"],
};

pub const SQLPARSE: PythonSuite =
    PythonSuite { name: "sqlparse", version: "0.5.3", arguments: &["tests"] };

pub fn downloads() -> PathBuf {
    shell::target("suites")
}

/// Runs a step that must succeed, and returns its output. Its other messages show only if it fails.
pub fn quietly(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}\n{complaint}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let identity = ["-c", "user.name=xtask", "-c", "user.email=xtask@example.invalid"];
    quietly(shell::command("git").current_dir(folder).args(identity).args(arguments))
}

/// Undoes every change but those to ignored files.
pub fn reset(folder: &Path) -> Result<()> {
    git(folder, &["checkout", "-q", "--", "."])?;
    git(folder, &["clean", "-fdq"]).map(drop)
}

/// The binary that the user named, or a fresh release build.
pub fn rtrace_binary(named: Option<&Path>) -> Result<PathBuf> {
    if let Some(path) = named {
        return path.canonicalize().with_context(|| format!("cannot find {}", path.display()));
    }
    shell::cargo().args(["build", "--release", "--locked", "--package", "rtrace"]).run()?;
    Ok(shell::target("release/rtrace"))
}

/// A Python with pytest and no plugin.
pub fn python() -> Result<PathBuf> {
    let environment = downloads().join("venv");
    let python = environment.join("bin/python");
    if !environment.join("bin/pytest").exists() {
        quietly(shell::command("python3").args(["-m", "venv"]).arg(&environment))?;
        let install = ["-m", "pip", "install", "pytest==8.4.2", "PyYAML"];
        quietly(shell::command(&python).args(install))?;
    }
    Ok(python)
}

impl PythonSuite {
    /// Unpacks the source release into `parent` as a git repository, unless it is there.
    pub fn unpack(&self, parent: &Path) -> Result<PathBuf> {
        let Self { name, version, .. } = self;
        let archive = downloads().join(format!("{name}-{version}.tar.gz"));
        if !archive.exists() {
            let mut pip = shell::command(python()?);
            pip.args(["-m", "pip", "download", "--no-deps", "--no-binary", name, "--dest"]);
            quietly(pip.arg(downloads()).arg(format!("{name}=={version}")))?;
        }
        let folder = parent.join(format!("{name}-{version}"));
        if !folder.join(".git/index").exists() {
            std::fs::create_dir_all(parent)?;
            let mut tar = shell::command("tar");
            quietly(tar.current_dir(parent).args(["--no-same-owner", "-xf"]).arg(archive))?;
            git(&folder, &["init", "-q"])?;
            std::fs::write(folder.join(".git/info/exclude"), "__pycache__\n.pytest_cache\n")?;
            git(&folder, &["add", "--all", "--force"])?;
            git(&folder, &["commit", "-qm", "Import"])?;
        }
        reset(&folder)?;
        Ok(folder)
    }

    /// The words of the test command.
    pub fn command(&self) -> Result<Vec<String>> {
        // A user's machine caches bytecode.
        let python = python()?.display().to_string();
        let start = ["env", "-u", "PYTHONDONTWRITEBYTECODE", &python, "-m", "pytest"];
        Ok(start.iter().chain(self.arguments).map(|word| word.to_string()).collect())
    }
}
