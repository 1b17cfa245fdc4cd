//! A suite's files on disk, as a git repository that can be put back.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::shell;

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

/// Makes `folder` a git repository with an archive's files, unless it is one.
pub fn import(archive: &Path, folder: PathBuf) -> Result<PathBuf> {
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
