//! Real suites for the benchmark and the safety trial, downloaded under `target/`.

mod debian;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub use self::debian::{CJSON, COMMONS_CSV, DebianSuite};
use crate::shell::{self, Run};
use crate::tools;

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

pub const JINJA: PythonSuite =
    PythonSuite { name: "jinja2", version: "3.1.6", arguments: &["-opythonpath=src", "tests"] };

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
    // Python takes bytecode for current if its source has the same size, and changed in the same second.
    for path in git(folder, &["diff", "--name-only"])?.lines() {
        if let Some((package, name)) = path.strip_suffix(".py").and_then(|it| it.rsplit_once('/')) {
            git(folder, &["clean", "-fqx", "--", &format!("{package}/__pycache__/{name}.*")])?;
        }
    }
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

/// The Python that the safety trial uses.
pub const PYTHON: &str = "3.13";

/// A Python with pytest and no plugin.
pub fn python(version: &str) -> Result<PathBuf> {
    let packages = ["MarkupSafe==2.1.5", "pytest==8.4.2", "PyYAML", "trio"];
    Ok(tools::python_release(&format!("plain-{version}"), version, &packages)?.join("python"))
}

/// The folder that holds pytest-testmon for this Python, for `PYTHONPATH`.
pub fn testmon(version: &str) -> Result<PathBuf> {
    let plugin = downloads().join(format!("testmon-{version}"));
    if !plugin.exists() {
        let mut pip = shell::command(python(version)?);
        pip.args(["-m", "pip", "install", "--no-deps", "pytest-testmon==2.4.2", "coverage"]);
        quietly(pip.arg("--target").arg(&plugin))?;
    }
    Ok(plugin)
}

/// Makes `folder` a git repository with an archive's files, unless it is one.
fn import(archive: &Path, folder: PathBuf) -> Result<PathBuf> {
    if !folder.join(".git/index").exists() {
        std::fs::create_dir_all(&folder)?;
        let flags = ["--no-same-owner", "--strip-components=1", "-xf"];
        quietly(shell::command("tar").current_dir(&folder).args(flags).arg(archive))?;
        git(&folder, &["init", "-q"])?;
        let made = "__pycache__\n.pytest_cache\n/build\n/target\n";
        std::fs::write(folder.join(".git/info/exclude"), made)?;
        git(&folder, &["add", "--all", "--force"])?;
        git(&folder, &["commit", "-qm", "Import"])?;
    }
    reset(&folder)?;
    Ok(folder)
}

impl PythonSuite {
    /// Unpacks the source release into `parent` as a git repository, unless it is there.
    pub fn unpack(&self, parent: &Path) -> Result<PathBuf> {
        let Self { name, version, .. } = self;
        let archive = downloads().join(format!("{name}-{version}.tar.gz"));
        if !archive.exists() {
            let mut pip = shell::command(python(PYTHON)?);
            pip.args(["-m", "pip", "download", "--no-deps", "--no-binary", name, "--dest"]);
            quietly(pip.arg(downloads()).arg(format!("{name}=={version}")))?;
        }
        import(&archive, parent.join(format!("{name}-{version}")))
    }

    /// The words of the test command.
    pub fn command(&self, version: &str) -> Result<Vec<String>> {
        // A user's machine caches bytecode.
        let python = python(version)?.display().to_string();
        let start = ["env", "-u", "PYTHONDONTWRITEBYTECODE", &python, "-m", "pytest"];
        Ok(start.iter().chain(self.arguments).map(|word| word.to_string()).collect())
    }
}
