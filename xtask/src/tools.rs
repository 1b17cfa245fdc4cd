//! The tools that the tasks need, and how each gets onto a fresh machine.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::shell::{Run, cargo, command, is_root, on_path, target};

/// Debian packages that the tests use.
pub const TEST_PACKAGES: &[&str] = &[
    "chromium", //
    "cmake",
    "gcc",
    "git",
    "libc6-dev",
    "libcap2-bin",
    "make",
    "ninja-build",
    "strace",
    "sudo",
    "util-linux",
];

/// What `target/tools/venv` holds.
const PYTHON_PACKAGES: &[&str] = &[
    "blake3==1.0.12", //
    "duckdb==2.0.1",
    "jsonschema==4.26.0",
    "mypy==2.5.0",
    "pytest==8.4.2",
    "pytest-xdist==3.9.0",
    "PyYAML==6.0.5",
    "ruff==0.17.8",
    "tox==4.71.1",
];

/// A program from crates.io, and the version to install.
pub struct Crate(&'static str, &'static str);

pub const NEXTEST: Crate = Crate("cargo-nextest", "0.9.143");
/// The last release that borrows rustc's LLVM. Later ones need their own.
pub const BPF_LINKER: Crate = Crate("bpf-linker", "0.10.4");

impl Crate {
    /// Any version that is already there will do.
    pub fn install_if_missing(&self) -> Result<()> {
        if on_path(self.0) { Ok(()) } else { self.install() }
    }

    pub fn install_exactly(&self) -> Result<()> {
        let found = on_path(self.0).then(|| command(self.0).arg("--version").read().ok()).flatten();
        let right = found.is_some_and(|text| text.split_whitespace().any(|word| word == self.1));
        if right { Ok(()) } else { self.install() }
    }

    fn install(&self) -> Result<()> {
        let arguments = ["install", "--locked", "--debug", self.0, "--version", self.1];
        cargo().args(arguments).env_remove("CARGO_TARGET_DIR").run()
    }
}

/// Installs those of the Debian packages that are missing.
pub fn debian(packages: &[&str]) -> Result<()> {
    if !on_path("dpkg-query") {
        eprintln!("xtask: without apt, have the likes of these yourself: {}", packages.join(" "));
        return Ok(());
    }
    let is_installed = |package: &str| {
        let query = ["--show", "--showformat=${db:Status-Status}\n", package];
        let output = command("dpkg-query").args(query).output();
        output.is_ok_and(|output| output.stdout.starts_with(b"installed"))
    };
    let missing = Vec::from_iter(packages.iter().copied().filter(|name| !is_installed(name)));
    if missing.is_empty() {
        return Ok(());
    }
    let install = || {
        update_debian_lists()?;
        apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(&missing).run()
    };
    install().with_context(|| {
        format!("packages are missing. As root, run `apt-get install {}`", missing.join(" "))
    })
}

pub fn update_debian_lists() -> Result<()> {
    // One unreachable source fails the update, though the others may have all that is needed.
    if let Err(error) = apt_get()?.arg("update").run() {
        eprintln!("xtask: {error:#}; going on with the lists that apt has");
    }
    Ok(())
}

fn apt_get() -> Result<Command> {
    let root = is_root();
    ensure!(root || on_path("sudo"), "this user is not root, and there is no sudo");
    let mut apt = command(if root { "env" } else { "sudo" });
    apt.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
    Ok(apt)
}

/// Brings the Python environment up to date, and gives its `bin` folder.
pub fn python() -> Result<PathBuf> {
    let venv = target("tools/venv");
    let (receipt, wanted) = (venv.join("installed.txt"), PYTHON_PACKAGES.join("\n"));
    if fs::read_to_string(&receipt).is_ok_and(|installed| installed == wanted) {
        return Ok(venv.join("bin"));
    }
    if !venv.join("bin/pip").exists() {
        if !command("python3").args(["-c", "import ensurepip, venv"]).succeeds() {
            debian(&["python3", "python3-venv"])?;
        }
        command("python3").args(["-m", "venv"]).arg(&venv).run()?;
    }
    let pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"];
    command(venv.join("bin/python")).args(pip).args(PYTHON_PACKAGES).run()?;
    fs::write(receipt, wanted)?;
    Ok(venv.join("bin"))
}

/// Installs a conda-forge package, and gives the folder that holds its `bin` and `lib`.
pub fn conda_forge(name: &str, version: &str) -> Result<PathBuf> {
    let prefix = target(format!("tools/{name}-{version}"));
    let receipt = prefix.join("installed.txt");
    if !receipt.exists() {
        if !on_path("micromamba") {
            bail!("{name} is missing. Install it, or micromamba to get it from conda-forge");
        }
        command("micromamba")
            .args(["create", "--yes", "--quiet", "--no-deps", "--override-channels"])
            .args(["--channel", "conda-forge", &format!("{name}={version}"), "--prefix"])
            .arg(&prefix)
            .run()?;
        fs::write(receipt, version)?;
    }
    Ok(prefix)
}
