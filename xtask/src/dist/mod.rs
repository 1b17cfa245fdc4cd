//! `cargo xtask dist`: the static binary, and the packages that hold it.

mod check;
mod musl;
mod packages;

use std::fs;
use std::path::Path;

use anyhow::Result;

use self::packages::{LIBC, LICENCES, Packages};
use crate::shell::{Run, build_release, command, empty_folder, repository, target};
use crate::tools;

/// Make a static binary, a tarball, a .deb, a wheel and an npm package in target/dist.
#[derive(clap::Args)]
pub struct Dist {
    /// Then try each way to install: these, `cargo install`, and the packaged crates.
    #[arg(long)]
    check: bool,
}

impl Dist {
    pub fn execute(self) -> Result<()> {
        tools::debian(&["binutils"])?;
        build_release()?;
        let folder = empty_folder(target("dist"))?;
        // Files in a package must not depend on the builder's umask.
        let stage = folder.join("stage");
        lay_out(&stage.join("usr"))?;
        command("chmod").args(["-R", "u=rwX,go=rX"]).arg(&stage).run()?;
        let packages = Packages::make(&stage, &folder)?;
        fs::remove_dir_all(stage)?;
        packages.all().iter().for_each(|package| println!("{}", package.display()));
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
    command("cp").arg("--recursive").args(texts).args(LICENCES).arg(&docs).run()?;
    let terms = "rtrace is under either of LICENSE-MIT and LICENSE-APACHE, at your option.";
    let mit = fs::read_to_string(repository().join("LICENSE-MIT"))?;
    let asm = fs::read_to_string(repository().join("LICENSE-ASM"))?;
    let copyright = format!("{terms}\n\n{mit}\nIts Java agent contains {asm}\n{LIBC}");
    Ok(fs::write(docs.join("copyright"), copyright)?)
}
