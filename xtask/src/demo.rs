//! `cargo xtask demo`: rtrace on the example project, from a fresh machine.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::shell::{Run, build_rtrace, command, repository};
use crate::tools;

pub const EXAMPLE: &str = "examples/shop";

/// Build rtrace, trace the example project's tests, and ask which of them read a file.
#[derive(clap::Args)]
pub struct Demo;

impl Demo {
    pub fn execute(self) -> Result<()> {
        let (python, binary) = (tools::python()?, build_rtrace()?);
        let example = repository().join(EXAMPLE);
        eprintln!("\n$ cd {EXAMPLE}");
        for arguments in [
            &["run", "--root", ".", "--", "pytest", "-q"][..],
            &["who", "--root", ".", "--own", "tests/fixtures/rates.csv"],
        ] {
            eprintln!();
            rtrace(&binary, &python, &example)?.args(arguments).run()?;
        }
        Ok(())
    }
}

/// `binary`, to be run in `project` with the programs in `python` first on the `PATH`.
pub fn rtrace(binary: &Path, python: &Path, project: &Path) -> Result<Command> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = [python.to_path_buf()].into_iter().chain(std::env::split_paths(&path));
    let mut rtrace = command(binary);
    rtrace.current_dir(project).env("PATH", std::env::join_paths(path)?).env_remove("RTRACE_INDEX");
    Ok(rtrace)
}
