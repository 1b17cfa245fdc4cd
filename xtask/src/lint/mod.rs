//! `cargo xtask lint`: formatters, linters and type checkers, for every language here.

mod imports;
mod structure;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, cargo, command, empty_folder, on_path, repository, target};
use crate::{java, probes, tools};

const ACTIONLINT: &str = "1.7.12";

/// Check format, lints and types in all languages.
#[derive(clap::Args)]
pub struct Lint {
    /// Run only these checks.
    checks: Vec<Check>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Check {
    Rustfmt,
    Structure,
    Ruff,
    Mypy,
    Shellcheck,
    Actionlint,
    C,
    Java,
    Javascript,
    Clippy,
    ClippyProbes,
}

impl Lint {
    pub fn execute(self) -> Result<()> {
        let all = <Check as clap::ValueEnum>::value_variants();
        let checks = if self.checks.is_empty() { all } else { &self.checks };
        let failure = |check: &Check| Some(format!("{check:?}: {:#}", check.run().err()?));
        let failures = Vec::from_iter(checks.iter().filter_map(failure));
        ensure!(failures.is_empty(), "some checks failed:\n  {}", failures.join("\n  "));
        Ok(())
    }
}

impl Check {
    fn run(self) -> Result<()> {
        const DENY: [&str; 3] = ["--", "--deny", "warnings"];
        match self {
            Self::Rustfmt => cargo().args(["fmt", "--all", "--check"]).run(),
            Self::Structure => structure::check(&files(&["*/src/*.rs"])?),
            Self::Ruff => {
                let (ruff, sources) = (tools::python()?.join("ruff"), files(&["*.py", "*.pyi"])?);
                command(&ruff).args(["check", "--quiet"]).args(&sources).run()?;
                command(&ruff).args(["format", "--check", "--quiet"]).args(&sources).run()
            }
            Self::Mypy => mypy(),
            Self::Shellcheck => {
                tools::debian(&["shellcheck"])?;
                command("shellcheck").args(files(&["*.sh", ".ci/run"])?).run()
            }
            Self::Actionlint => actionlint(),
            Self::C => {
                tools::debian(&["g++", "libpq-dev", "libsqlite3-dev", "openjdk-17-jdk-headless"])?;
                let jdk = command("sh").args(["-c", "realpath \"$(command -v javac)\""]).read()?;
                let jdk = jdk.trim().trim_end_matches("/bin/javac");
                let mut gcc = command("gcc");
                gcc.args(["-fsyntax-only", "-Wall", "-Wextra", "-Wshadow", "-Werror"]);
                gcc.args(["include", "include/linux"].map(|it| format!("-I{jdk}/{it}")));
                gcc.arg("-I/usr/include/postgresql").args(files(&["*.c", "*.cpp"])?).run()
            }
            Self::Java => {
                java::javac(&empty_folder(target("javac"))?)?.args(files(&["*.java"])?).run()
            }
            Self::Javascript => javascript(),
            Self::Clippy => {
                let everything = ["clippy", "--locked", "--workspace", "--all-targets"];
                cargo().args(everything).arg("--keep-going").args(DENY).run()
            }
            Self::ClippyProbes => probes::cargo_for_probes("clippy")?.args(DENY).run(),
        }
    }
}

/// The files that match, committed or not, less those that git ignores.
fn files(patterns: &[&str]) -> Result<Vec<PathBuf>> {
    let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"];
    let listed = command("git").args(list).args(patterns).read()?;
    let files = listed.split_terminator('\0').map(PathBuf::from);
    Ok(files.filter(|file| repository().join(file).exists()).collect())
}

/// Checks the Python that runs together, together: the plugins, each example, and the rest.
fn mypy() -> Result<()> {
    let mypy = tools::python()?.join("mypy");
    let strict = |folder: &Path| {
        let mut mypy = command(&mypy);
        mypy.arg("--strict").arg("--cache-dir").arg(target("mypy/cache")).current_dir(folder);
        mypy
    };

    // Laid out as in a run, where each runner's plugin joins the `_rtrace` package.
    let plugins = empty_folder(target("mypy/plugins"))?;
    for file in files(&["ecosystems/src/*.py", "ecosystems/src/*.pyi"])? {
        let joined = Path::new("_rtrace").join(file.file_name().context("a file has no name")?);
        let inner = file.strip_prefix("ecosystems/src/python")?;
        let is_runners = inner.iter().count() > 1 && !inner.starts_with("_rtrace");
        let place = if is_runners { &joined } else { inner };
        fs::create_dir_all(plugins.join(place).with_file_name(""))?;
        fs::copy(repository().join(&file), plugins.join(place))?;
    }
    strict(&plugins).arg(".").run()?;
    strict(&repository().join("examples/shop")).arg(".").run()?;
    for script in files(&["*.py", ":!ecosystems/src", ":!examples/shop", ":!tests"])? {
        strict(repository()).arg(script).run()?;
    }
    Ok(())
}

fn javascript() -> Result<()> {
    let programs = tools::node()?;
    let modules = programs.join("..");
    let mut eslint = command(programs.join("eslint"));
    eslint
        .env("NODE_PATH", &modules)
        .args(["--max-warnings=0", "--config=xtask/eslint.config.cjs"]);
    eslint.args(files(&["*.js", "*.cjs"])?).run()?;

    let sources = files(&["ecosystems/src/*.cjs"])?;
    let page = files(&["selector/src/*.js"])?;
    for (sources, flags) in [
        (sources, ["--strict", "--lib", "es2022"]),
        (page, ["--alwaysStrict", "--lib", "es2022,dom,dom.iterable"]),
    ] {
        let mut tsc = command(programs.join("tsc"));
        tsc.args(["--noEmit", "--checkJs", "--skipLibCheck", "--target", "es2022"]);
        tsc.args(["--moduleDetection", "legacy", "--module", "node16", "--typeRoots"])
            .arg(modules.join("@types"));
        tsc.args(flags).args(sources).run()?;
    }
    Ok(())
}

fn actionlint() -> Result<()> {
    let workflows = files(&["examples/ci/*github*.yml", ".github/workflows/*.yml"])?;
    ensure!(!workflows.is_empty(), "examples/ci has no *github*.yml");
    // It checks each `run:` step with shellcheck, where that is installed.
    tools::debian(&["shellcheck"])?;
    let program = if on_path("actionlint") {
        "actionlint".into()
    } else {
        tools::conda_forge("actionlint", ACTIONLINT)?.join("bin/actionlint")
    };
    command(program).args(workflows).run()
}
