//! `cargo xtask dist`: a tarball and a Debian package.

mod check;
mod packages;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::packages::{Packages, VERSION};
use crate::shell::{Run, cargo, command, empty_folder, repository, target};
use crate::tools;

/// Make a tarball and a .deb in target/dist, with the binary, man pages and shell completions.
#[derive(clap::Args)]
pub struct Dist {
    /// Then try each way to install: these two, `cargo install`, and the packaged crates.
    #[arg(long)]
    check: bool,
}

impl Dist {
    pub fn execute(self) -> Result<()> {
        tools::debian(&["binutils", "dpkg-dev"])?;
        cargo().args(["build", "--locked", "--release", "--package", "rtrace"]).run()?;
        let folder = empty_folder(target("dist"))?;
        // Files in a package must not depend on the builder's umask.
        let stage = folder.join("stage");
        lay_out(&stage.join("usr"))?;
        command("chmod").args(["-R", "u=rwX,go=rX"]).arg(&stage).run()?;
        let packages = Packages { tarball: tarball(&stage, &folder)?, deb: deb(&stage, &folder)? };
        fs::remove_dir_all(stage)?;
        println!("{}\n{}", packages.tarball.display(), packages.deb.display());
        if self.check { check::all(&packages) } else { Ok(()) }
    }
}

/// Makes `bin` and `share` under `prefix`.
fn lay_out(prefix: &Path) -> Result<()> {
    let (binary, docs) = (prefix.join("bin/rtrace"), prefix.join("share/doc/rtrace"));
    fs::create_dir_all(prefix.join("bin"))?;
    fs::create_dir_all(&docs)?;
    command("strip").arg(target("release/rtrace")).arg("-o").arg(&binary).run()?;
    command(&binary).arg("manuals").arg(prefix.join("share")).run()?;
    command("gzip").args(["-9", "--no-name", "--recursive"]).arg(prefix.join("share/man")).run()?;
    let texts = ["README.md", "ARCHITECTURE.md", "CHANGELOG.md", "docs"];
    let licences = ["LICENSE-APACHE", "LICENSE-MIT", "LICENSE-ASM"];
    command("cp").arg("--recursive").args(texts).args(licences).arg(&docs).run()?;
    let terms = "rtrace is under either of LICENSE-MIT and LICENSE-APACHE, at your option.";
    let mit = fs::read_to_string(repository().join("LICENSE-MIT"))?;
    let asm = fs::read_to_string(repository().join("LICENSE-ASM"))?;
    let copyright = format!("{terms}\n\n{mit}\nIts Java agent contains {asm}");
    Ok(fs::write(docs.join("copyright"), copyright)?)
}

fn tarball(stage: &Path, folder: &Path) -> Result<PathBuf> {
    let name = format!("rtrace-{VERSION}-{}-linux", std::env::consts::ARCH);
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
    let (architecture, depends) = (architecture.trim(), dependencies(stage)?);
    let size = command("du").args(["-sk", "usr"]).current_dir(stage).read()?;
    let size = size.split_whitespace().next().context("du printed nothing")?;
    let control = format!(
        "Package: rtrace
Version: {VERSION}
Architecture: {architecture}
Maintainer: The rtrace developers
Installed-Size: {size}
Depends: {depends}
Recommends: git
Section: devel
Priority: optional
Description: record the files that each test touches
 rtrace wraps a test command and records every file that each test touches. It
 finds unused fixtures, and runs only the tests that a change can affect.
"
    );
    fs::create_dir(stage.join("DEBIAN"))?;
    fs::write(stage.join("DEBIAN/control"), control)?;
    command("chmod").args(["-R", "u=rwX,go=rX"]).arg(stage.join("DEBIAN")).run()?;
    let deb = folder.join(format!("rtrace_{VERSION}_{architecture}.deb"));
    command("dpkg-deb").args(["--root-owner-group", "--build"]).arg(stage).arg(&deb).run()?;
    Ok(deb)
}

/// The packages, and their oldest versions, that have the symbols that the binary uses.
fn dependencies(stage: &Path) -> Result<String> {
    // dpkg-shlibdeps runs only in what looks like a source package.
    let source = tempfile::tempdir()?;
    fs::create_dir(source.path().join("debian"))?;
    fs::write(source.path().join("debian/control"), "")?;
    let mut shlibdeps = command("dpkg-shlibdeps");
    shlibdeps.args(["-O", "--warnings=0"]).arg(stage.join("usr/bin/rtrace")).current_dir(&source);
    let found = shlibdeps.read()?;
    let found = found.trim().strip_prefix("shlibs:Depends=");
    Ok(found.context("dpkg-shlibdeps named no library")?.into())
}
