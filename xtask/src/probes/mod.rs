//! `cargo xtask probes`: the committed eBPF object, byte for byte the same from any checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, cargo, command, registries, repository, target};
use crate::tools;

const OBJECT: &str = "tracer/probes/probes.o";
const TARGET: &str = "bpfel-unknown-none";
/// Another compiler gives other bytes.
const RUST: &str = "1.95.0";

/// Rebuild the eBPF probes that the tracer embeds.
#[derive(clap::Args)]
pub struct Probes {
    /// Write nothing, and fail if the committed probes do not match their source.
    #[arg(long)]
    check: bool,
}

impl Probes {
    pub fn execute(self) -> Result<()> {
        crate::committed::refresh(OBJECT, &build()?, "probes", self.check)
    }
}

fn build() -> Result<Vec<u8>> {
    let version = command("rustc").arg("--version").read()?;
    ensure!(
        version.split_whitespace().nth(1) == Some(RUST),
        "the probes are built with Rust {RUST}, and this is {}. Run `rustup toolchain install \
         {RUST}`, then `cargo +{RUST} xtask probes`",
        version.trim()
    );
    tools::BPF_LINKER.install_exactly()?;
    cargo_for_probes("build")?.run()?;

    let stripped = target("probes.o");
    let mut objcopy = command(rustc_prints("target-libdir")?.with_file_name("bin/rust-objcopy"));
    objcopy.env("LD_LIBRARY_PATH", rustc_prints("sysroot")?.join("lib"));
    let linked = target(TARGET).join("probes/probes");
    objcopy.arg("--strip-debug").arg(linked).arg(&stripped).run()?;
    Ok(fs::read(stripped)?)
}

/// `cargo build` or `cargo clippy`, set up for the BPF target.
pub fn cargo_for_probes(subcommand: &str) -> Result<Command> {
    let library = rust_source()?;
    let mut flags = Vec::from(
        [
            // aya needs one. The probes use nothing of it that differs by processor.
            "--cfg=bpf_target_arch=\"x86_64\"",
            "-Cdebuginfo=2",
            "-Clink-arg=--btf",
            "-Ctarget-cpu=v3",
        ]
        .map(String::from),
    );
    // BTF names each source file. Where two prefixes match, the later one counts.
    let crates = registries().map(|from| (from, "crates"));
    for (from, to) in
        [(repository().into(), "."), (library.clone(), "rust")].into_iter().chain(crates)
    {
        flags.push(format!("--remap-path-prefix={}={to}", from.display()));
    }

    let mut cargo = cargo();
    cargo
        .args([subcommand, "--locked", "--package", "rtrace-tracer-ebpf", "--features", "probes"])
        .args(["--bin", "probes", "--profile", "probes", "--target", TARGET, "-Zbuild-std=core"])
        // bpf-linker finds rustc's LLVM through this.
        .env("LD_LIBRARY_PATH", rustc_prints("sysroot")?.join("lib"))
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTC_WRAPPER", repository().join("xtask/src/probes/rustc.sh"))
        .env("CARGO_INCREMENTAL", "0")
        // Cargo has no other way to take the source from outside the toolchain.
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", library)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(cargo)
}

/// The source of `core`, which has no prebuilt form for this target.
fn rust_source() -> Result<PathBuf> {
    let library = |prefix: &Path| prefix.join("lib/rustlib/src/rust/library");
    let sysroot = rustc_prints("sysroot")?;
    let from_conda = library(&target(format!("tools/rust-src-{RUST}")));
    if !library(&sysroot).exists() && !from_conda.exists() {
        command("rustup").args(["component", "add", "rust-src"]).succeeds();
    }
    if library(&sysroot).exists() {
        return Ok(library(&sysroot));
    }
    let prefix = tools::conda_forge("rust-src", RUST);
    Ok(library(&prefix.context("`rustup component add rust-src` failed")?))
}

fn rustc_prints(what: &str) -> Result<PathBuf> {
    Ok(command("rustc").args(["--print", what]).read()?.trim().into())
}
