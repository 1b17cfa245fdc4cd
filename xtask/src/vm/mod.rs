//! `cargo xtask vm`: the probes on other kernels, under emulation.

mod disk;
mod kernel;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell::{Run, build_rtrace, cargo, command, target};
use crate::tools;

const SERIES: [&str; 2] = ["6.1", "6.12"];
/// The modules of the end-to-end tests that are about the tracer.
const MODULES: &[&str] = &[
    "blind_spots",
    "namespaces",
    "odd_names",
    "paths",
    "processes",
    "scopes",
    "services",
    "syscalls",
];
const TIME_LIMIT: &str = "15m";

/// Boot Debian's kernels in QEMU, without KVM, and run the tracer's end-to-end tests in each.
#[derive(clap::Args)]
pub struct Vm {
    /// Run the tests whose names contain one of these, in place of the usual choice.
    filters: Vec<String>,
    /// The kernel series to boot.
    #[arg(long = "kernel", value_name = "SERIES", default_values = SERIES)]
    kernels: Vec<String>,
}

impl Vm {
    pub fn execute(self) -> Result<()> {
        ensure!(cfg!(target_arch = "x86_64"), "the guests run this machine's x86-64 programs");
        tools::debian(&[&["e2fsprogs", "qemu-system-x86", "xz-utils"], disk::PACKAGES].concat())?;
        let kernels = self.kernels.iter().map(|series| kernel::fetch(series));
        let kernels = kernels.collect::<Result<Vec<_>>>()?;
        let (rtrace, e2e) = (build_rtrace()?, build_tests()?);
        let tests = self.choose(&e2e)?;
        let disk = disk::build(&[(&rtrace, "rtrace"), (&e2e, "e2e")], &kernels, &tests)?;

        eprintln!("Running {} tests on each of {}", tests.len(), self.kernels.join(" and "));
        let start = Instant::now();
        let guests = self.kernels.iter().zip(&kernels);
        let guests = Vec::from_iter(guests.map(|(series, kernel)| boot(series, kernel, &disk)));
        let mut failures = Vec::new();
        for (series, guest) in self.kernels.iter().zip(guests) {
            if let Err(error) = guest.and_then(|guest| conclude(series, guest, &tests)) {
                failures.push(format!("Linux {series}: {error:#}"));
            }
        }
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        eprintln!("Every kernel passed, in {} s", start.elapsed().as_secs());
        Ok(())
    }

    fn choose(&self, e2e: &Path) -> Result<Vec<String>> {
        let listing =
            command(e2e).args(["--list", "--format", "terse"]).args(&self.filters).read()?;
        let all = listing.lines().filter_map(|line| line.strip_suffix(": test"));
        let chosen = all.filter(|name| !self.filters.is_empty() || is_usual(name));
        let chosen = Vec::from_iter(chosen.map(String::from));
        ensure!(!chosen.is_empty(), "no test matches");
        Ok(chosen)
    }
}

fn is_usual(test: &str) -> bool {
    let has = |wanted: &str| test.split("::").any(|component| component == wanted);
    MODULES.iter().any(|module| has(module)) && has("ebpf") && !has("with_tools")
}

fn build_tests() -> Result<PathBuf> {
    let build = ["test", "--locked", "--workspace", "--test", "e2e", "--no-run"];
    let messages = cargo().args(build).arg("--message-format=json-render-diagnostics").read()?;
    let mut messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let built = messages.find(|message| message["target"]["name"] == "e2e");
    let program = built.and_then(|message| message["executable"].as_str().map(PathBuf::from));
    program.context("cargo built no end-to-end tests")
}

fn log(series: &str, port: &str) -> PathBuf {
    target(format!("vm/{series}-{port}.log"))
}

fn boot(series: &str, kernel: &Path, disk: &Path) -> Result<Child> {
    let mut qemu = command("timeout");
    qemu.args(["--foreground", TIME_LIMIT, "qemu-system-x86_64", "-accel", "tcg", "-m", "2G"])
        .args(["-nodefaults", "-display", "none", "-nic", "none", "-no-reboot", "-kernel"])
        .arg(kernel.join("vmlinuz"))
        .arg("-append")
        .arg("root=/dev/nvme0n1 rootwait rw init=/init console=ttyS0 panic=-1 mitigations=off")
        .args(["-device", "nvme,drive=root,serial=root", "-drive"])
        // QEMU splits options at commas, so it is given names and not paths.
        .arg(format!("id=root,if=none,format=raw,snapshot=on,file={}", name(disk)))
        .current_dir(target("vm"))
        .stdin(Stdio::null());
    for port in ["console", "tests"] {
        // An earlier run's results must not stand in for a guest that never starts.
        fs::write(log(series, port), "")?;
        qemu.args(["-serial", &format!("file:{}", name(&log(series, port)))]);
    }
    qemu.spawn().context("cannot start QEMU")
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn conclude(series: &str, mut guest: Child, tests: &[String]) -> Result<()> {
    let status = guest.wait()?;
    let output = String::from_utf8_lossy(&fs::read(log(series, "tests"))?).replace('\r', "");
    println!("{output}");
    let console = log(series, "console");
    ensure!(status.success(), "QEMU failed or ran for over {TIME_LIMIT} ({status})");
    judge(&output, series, tests).with_context(|| format!("console in {}", console.display()))
}

/// Silence is failure: the guest must name its kernel, and say that every test passed.
fn judge(output: &str, series: &str, tests: &[String]) -> Result<()> {
    ensure!(output.starts_with(&format!("Linux {series}.")), "the kernel did not come up");
    let says = |start: &str| output.lines().any(|line| line.starts_with(start));
    ensure!(says("exit status "), "the guest stopped without a verdict");
    let passed = says(&format!("test result: ok. {} passed; 0 failed", tests.len()));
    ensure!(passed && says("exit status 0"), "not all of the {} tests passed", tests.len());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::judge;

    #[test]
    fn only_a_whole_verdict_from_the_right_kernel_passes() {
        let tests = ["a".into(), "b".into()];
        let whole = "Linux 6.1.0\ntest result: ok. 2 passed; 0 failed; 0 ignored\nexit status 0\n";
        assert!(judge(whole, "6.1", &tests).is_ok());
        for (from, to) in [
            (whole, ""),
            ("6.1.0", "6.12.0"),
            ("2 passed", "1 passed"),
            ("status 0", "status 123"),
            ("exit status 0\n", ""),
        ] {
            assert!(judge(&whole.replace(from, to), "6.1", &tests).is_err(), "{from} -> {to}");
        }
    }
}
