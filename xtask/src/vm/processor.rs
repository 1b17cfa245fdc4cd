//! The processors that a guest can have, and how rtrace is built for each.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{Run, cargo, command};
use crate::tools;

#[derive(PartialEq)]
pub struct Processor {
    /// As Debian and as Rust call it.
    pub debian: &'static str,
    pub rust: &'static str,
    pub packages: &'static [&'static str],
    /// The emulator and its machine.
    pub qemu: &'static [&'static str],
    /// What joins the second serial port to the device `tests`.
    pub second_port: [&'static str; 2],
    /// The guest's names for its console and for that port.
    pub ports: [&'static str; 2],
}

pub const X86_64: Processor = Processor {
    debian: "amd64",
    rust: "x86_64",
    packages: &["qemu-system-x86"],
    qemu: &["qemu-system-x86_64"],
    second_port: ["-serial", "chardev:tests"],
    ports: ["ttyS0", "ttyS1"],
};

pub const ARM64: Processor = Processor {
    debian: "arm64",
    rust: "aarch64",
    packages: &["qemu-system-arm", "gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"],
    // It has scalable vectors. Long ones are slow to emulate, as are signed pointers.
    qemu: &[
        "qemu-system-aarch64",
        "-machine",
        "virt",
        "-cpu",
        "max,sve-max-vq=2,sme=off,pauth=off",
    ],
    second_port: ["-device", "pci-serial,chardev=tests"],
    ports: ["ttyAMA0", "ttyS0"],
};

impl Processor {
    pub fn cargo_build(&self) -> Result<Command> {
        let mut cargo = cargo();
        cargo.args(["build", "--locked"]);
        if self.rust == std::env::consts::ARCH {
            return Ok(cargo);
        }
        let triple = format!("{}-unknown-linux-gnu", self.rust);
        let variable =
            |name| format!("CARGO_TARGET_{}_{name}", triple.replace('-', "_").to_uppercase());
        cargo
            .args(["--target", &triple])
            .env(variable("LINKER"), format!("{}-linux-gnu-gcc", self.rust));
        let library =
            command("rustc").args(["--print", "target-libdir", "--target", &triple]).read()?;
        let is_there = Path::new(library.trim()).exists();
        if !is_there && !command("rustup").args(["target", "add", &triple]).succeeds() {
            let version = command("rustc").arg("--version").read()?;
            let version = version.split_whitespace().nth(1).context("rustc gave no version")?;
            let prefix = tools::conda_forge(&format!("rust-std-{triple}"), version);
            let prefix = prefix.with_context(|| format!("`rustup target add {triple}` failed"))?;
            cargo.env(variable("RUSTFLAGS"), format!("--sysroot={}", prefix.display()));
        }
        Ok(cargo)
    }
}
