//! Real suites for the benchmark and the safety trial, downloaded under `target/`.

mod checkout;
mod debian;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::checkout::{downloads, git, import, quietly, reset};
pub use self::debian::{CJSON, COMMONS_CSV, CPPUTEST, DebianSuite, GFLAGS};
use crate::shell;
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

/// The binary that the user named, or a fresh release build.
pub fn rtrace_binary(named: Option<&Path>) -> Result<PathBuf> {
    if let Some(path) = named {
        return path.canonicalize().with_context(|| format!("cannot find {}", path.display()));
    }
    shell::build_release()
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
