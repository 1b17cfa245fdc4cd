//! Installs rtrace in each of the ways that the manual gives, and uses it outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::musl;
use super::packages::{Packages, VERSION};
use crate::shell::{Run, cargo, command, empty_folder, repository, target};
use crate::{demo, tools};

pub fn all(packages: &Packages) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let place = |name: &str| empty_folder(scratch.path().join(name));

    let prefix = place("tarball")?;
    let mut tar = command("tar");
    tar.args(["--extract", "--strip-components=1", "--file"]).arg(&packages.tarball);
    tar.current_dir(&prefix).run()?;
    has_manuals(&prefix)?;
    traces_pytest(&prefix)?;

    let root = place("deb")?;
    // Whether dpkg accepts the package and its dependencies, with no change to this machine.
    command("apt-get").args(["install", "--simulate", "-qq"]).arg(&packages.deb).run()?;
    command("dpkg-deb").arg("--extract").arg(&packages.deb).arg(&root).run()?;
    has_manuals(&root.join("usr"))?;
    traces_pytest(&root.join("usr"))?;

    let prefix = place("wheel")?;
    let mut pip = command(tools::python()?.join("python"));
    pip.args(["-m", "pip", "install", "--quiet", "--no-index", "--ignore-installed", "--prefix"]);
    pip.arg(&prefix).arg(&packages.wheel).env("PIP_ROOT_USER_ACTION", "ignore").run()?;
    traces_pytest(&prefix)?;

    let prefix = place("npm")?;
    let mut npm = command("npm");
    npm.args(["install", "--global", "--silent", "--offline", "--prefix"]).arg(&prefix);
    npm.arg(&packages.npm).run()?;
    traces_pytest(&prefix)?;

    musl::check(&packages.binary, &place("musl")?)?;

    // This sees only what is committed. It need not be optimised to show that it builds.
    let prefix = place("git")?;
    let url = format!("file://{}", repository().display());
    let head = command("git").args(["rev-parse", "HEAD"]).read()?;
    install(&prefix).args(["--git", &url, "--rev", head.trim(), "rtrace"]).run()?;
    traces_pytest(&prefix)?;

    crates_package()?;
    eprintln!("Every way to install works");
    Ok(())
}

fn install(prefix: &Path) -> Command {
    let mut cargo = cargo();
    cargo
        .args(["install", "--locked", "--debug", "--root"])
        .arg(prefix)
        .env_remove("RUSTC_BOOTSTRAP");
    cargo
}

fn has_manuals(prefix: &Path) -> Result<()> {
    for file in [
        "bash-completion/completions/rtrace",
        "doc/rtrace/LICENSE-ASM",
        "doc/rtrace/LICENSE-MIT",
        "fish/vendor_completions.d/rtrace.fish",
        "man/man1/rtrace-run.1.gz",
        "man/man1/rtrace.1.gz",
        "zsh/vendor-completions/_rtrace",
    ] {
        ensure!(prefix.join("share").join(file).is_file(), "the package lacks share/{file}");
    }
    Ok(())
}

fn traces_pytest(prefix: &Path) -> Result<()> {
    let (python, project) = (tools::python()?, tempfile::tempdir()?);
    let parts = ["pytest.ini", "shop", "tests"].map(|part| Path::new(demo::EXAMPLE).join(part));
    command("cp").arg("--recursive").args(parts).arg(project.path()).run()?;
    let rtrace = || {
        let mut rtrace = demo::rtrace(&prefix.join("bin/rtrace"), &python, project.path())?;
        // Under sudo, rtrace would become a user who cannot enter the project.
        rtrace.env_remove("SUDO_UID");
        anyhow::Ok(rtrace)
    };
    rtrace()?.args(["run", "--", "pytest", "-qq"]).run()?;
    let readers = rtrace()?.args(["who", "--own", "tests/fixtures/rates.csv"]).read()?;
    let expected = "tests/test_checkout.py::test_amount_due\ntests/test_tax.py::test_vat\n";
    ensure!(readers == expected, "`who` printed:\n{readers}in place of:\n{expected}");
    Ok(())
}

/// Checks the crates from their packages alone, which finds embedded files that were left out.
///
/// Cargo's own check would build the dependencies again for each crate.
fn crates_package() -> Result<()> {
    let folder = empty_folder(target("package"))?;
    let (unpacked, mut patches) = (tempfile::tempdir()?, String::from("[patch.crates-io]\n"));
    let unpublished = ["--exclude", "xtask", "--exclude", "rtrace-tests"];
    cargo()
        .args(["package", "--locked", "--allow-dirty", "--no-verify", "--workspace"])
        .args(unpublished)
        .run()?;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some(name) = file.strip_suffix(&format!("-{VERSION}.crate")) {
            let files = command("tar").args(["--list", "--file"]).arg(&path).read()?;
            for licence in ["/LICENSE-APACHE", "/LICENSE-MIT"] {
                let found = files.lines().find(|file| file.ends_with(licence));
                found.with_context(|| format!("{} lacks {licence}", path.display()))?;
            }
            command("tar").args(["--extract", "--file"]).arg(&path).current_dir(&unpacked).run()?;
            patches += &format!("{name} = {{ path = \"{name}-{VERSION}\" }}\n");
        }
    }
    let workspace = format!("[workspace]\nresolver = \"3\"\nmembers = [\"rtrace*\"]\n{patches}");
    let ours = fs::read_to_string(repository().join("Cargo.toml"))?;
    // With the same profiles and versions, what is built already can be used again.
    let profiles = &ours[ours.find("[profile.").context("Cargo.toml has no profiles")?..];
    fs::write(unpacked.path().join("Cargo.toml"), workspace + profiles)?;
    fs::copy(repository().join("Cargo.lock"), unpacked.path().join("Cargo.lock"))?;
    cargo().args(["check", "--offline", "--package", "rtrace"]).current_dir(&unpacked).run()
}
