//! The kinds of package. Each is made from a `usr` folder that has the binary and its manuals.

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use crate::shell::{Run, command, empty_folder};
use crate::tools;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const LICENCE: &str = env!("CARGO_PKG_LICENSE");
const SUMMARY: &str = "record the files that each test touches";
pub const LICENCES: [&str; 3] = ["LICENSE-APACHE", "LICENSE-MIT", "LICENSE-ASM"];
pub const LIBC: &str = "The binary contains the GNU C Library, under the LGPL, version 2.1 or later. \
    To link it with another, build rtrace from its source.\n";

pub struct Packages {
    pub binary: PathBuf,
    pub tarball: PathBuf,
    pub deb: PathBuf,
    pub wheel: PathBuf,
    pub npm: PathBuf,
}

impl Packages {
    pub fn make(stage: &Path, folder: &Path) -> Result<Self> {
        let binary = folder.join(format!("rtrace-{VERSION}-{ARCH}-linux"));
        fs::copy(stage.join("usr/bin/rtrace"), &binary)?;
        Ok(Self {
            tarball: tarball(stage, folder)?,
            deb: deb(stage, folder)?,
            wheel: wheel(&binary, folder)?,
            npm: npm(&binary, folder)?,
            binary,
        })
    }

    pub fn all(&self) -> [&Path; 5] {
        [&self.binary, &self.tarball, &self.deb, &self.wheel, &self.npm]
    }
}

fn tarball(stage: &Path, folder: &Path) -> Result<PathBuf> {
    let name = format!("rtrace-{VERSION}-{ARCH}-linux");
    let tarball = folder.join(format!("{name}.tar.gz"));
    command("tar")
        .args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner"])
        .args([&format!("--transform=s/^usr/{name}/"), "--file"])
        .arg(&tarball)
        .arg("usr")
        .current_dir(stage)
        .run()?;
    Ok(tarball)
}

fn deb(stage: &Path, folder: &Path) -> Result<PathBuf> {
    let architecture = command("dpkg").arg("--print-architecture").read()?;
    let architecture = architecture.trim();
    let size = command("du").args(["-sk", "usr"]).current_dir(stage).read()?;
    let size = size.split_whitespace().next().context("du printed nothing")?;
    let control = format!(
        "Package: rtrace
Version: {VERSION}
Architecture: {architecture}
Maintainer: The rtrace developers
Installed-Size: {size}
Recommends: git
Section: devel
Priority: optional
Description: {SUMMARY}
 rtrace wraps a test command and records every file that each test touches. It
 finds unused fixtures, and runs only the tests that a change can affect.
"
    );
    fs::create_dir(stage.join("DEBIAN"))?;
    fs::write(stage.join("DEBIAN/control"), control)?;
    command("chmod").args(["-R", "u=rwX,go=rX"]).arg(stage.join("DEBIAN")).run()?;
    let deb = folder.join(format!("rtrace_{VERSION}_{architecture}.deb"));
    command("dpkg-deb")
        .args(["--root-owner-group", "-Zgzip", "--build"])
        .arg(stage)
        .arg(&deb)
        .run()?;
    Ok(deb)
}

fn add_licences(folder: &Path) -> Result<()> {
    command("cp").args(LICENCES).arg(folder).run()?;
    Ok(fs::write(folder.join("NOTICE"), LIBC)?)
}

/// It holds no Python. pip puts the binary beside the environment's other programs.
fn wheel(binary: &Path, folder: &Path) -> Result<PathBuf> {
    let (name, tree) = (format!("rtrace-{VERSION}"), tempfile::tempdir()?);
    let scripts = empty_folder(tree.path().join(format!("{name}.data/scripts")))?;
    let about = empty_folder(tree.path().join(format!("{name}.dist-info")))?;
    fs::copy(binary, scripts.join("rtrace"))?;
    add_licences(&about)?;
    let metadata = format!(
        "Metadata-Version: 2.4\nName: rtrace\nVersion: {VERSION}\nSummary: {SUMMARY}\n\
         License-Expression: {LICENCE}\n"
    );
    fs::write(about.join("METADATA"), metadata)?;
    let platforms = ["manylinux_2_17", "musllinux_1_1"].map(|system| format!("{system}_{ARCH}"));
    let tags = platforms.each_ref().map(|platform| format!("Tag: py3-none-{platform}\n")).concat();
    let wheel = format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\n{tags}");
    fs::write(about.join("WHEEL"), wheel)?;
    let mut pack = command(tools::python()?.join("wheel"));
    pack.arg("pack").arg(tree.path()).arg("--dest-dir").arg(folder).read()?;
    Ok(folder.join(format!("{name}-py3-none-{}.whl", platforms.join("."))))
}

/// Its program is the binary itself, so no Node stands between a signal and rtrace.
fn npm(binary: &Path, folder: &Path) -> Result<PathBuf> {
    tools::npm()?;
    let (cpu, tree) = (if ARCH == "x86_64" { "x64" } else { "arm64" }, tempfile::tempdir()?);
    fs::copy(binary, empty_folder(tree.path().join("bin"))?.join("rtrace"))?;
    add_licences(tree.path())?;
    let manifest = json!({
        "name": "rtrace",
        "version": VERSION,
        "description": SUMMARY,
        "license": LICENCE,
        "os": ["linux"],
        "cpu": [cpu],
        "bin": {"rtrace": "bin/rtrace"},
    });
    fs::write(tree.path().join("package.json"), format!("{manifest:#}\n"))?;
    let packed = command("npm").args(["pack", "--silent"]).current_dir(&tree).read()?;
    let package = folder.join(format!("rtrace-{VERSION}-npm-linux-{cpu}.tgz"));
    fs::copy(tree.path().join(packed.trim()), &package)?;
    Ok(package)
}
