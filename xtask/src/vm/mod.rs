//! `cargo xtask vm`: the probes on other kernels, under emulation.

mod disk;
mod kernel;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell::{Run, build_rtrace, cargo, command, target};
use crate::tools;

const SERIES: [&str; 2] = ["6.1", "6.12"];
/// Parts of the names of the tests to run. Together they use every probe, and every kernel struct
/// that the probes read. Emulation is too slow for the tests of what user space does with the events.
const TESTS: &[&str] = &[
    "a_32_bit_call_from_a_64_bit_program_is_a_gap",
    "a_client_inherits_from_a_tcp_server_in_the_run",
    "a_datagram_names_its_server",
    "a_descriptor_that_arrives_from_outside",
    "a_library_that_is_already_loaded_counts",
    "a_privileged_program_works",
    "a_program_that_cannot_be_read",
    "a_read_has_the_hash_of_the_content",
    "a_refused_connect",
    "a_script_its_interpreter_and_the_loader_are_all_run",
    "a_test_inherits_from_its_launcher",
    "a_test_inherits_from_the_pipe_that_feeds_it",
    "a_test_that_pivots_its_root",
    "a_root_on_overlayfs",
    "an_exec_from_a_thread",
    "an_open_through_io_uring_is_a_gap",
    "each_call_that_",
    "rtrace_in_a_pid_namespace_with_its_own_proc",
];
const TIME_LIMIT: &str = "15m";

/// Boot Debian's kernels in QEMU, without KVM, and run the tracer's end-to-end tests in each.
#[derive(clap::Args)]
pub struct Vm {
    /// Run the eBPF tests whose names contain one of these, in place of the usual choice.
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
        let listing = command(e2e).args(["--list", "--format", "terse"]).read()?;
        let all = listing.lines().filter_map(|line| line.strip_suffix(": test"));
        let possible = Vec::from_iter(all.filter(|name| suits_a_guest(name)));
        let given = Vec::from_iter(self.filters.iter().map(String::as_str));
        let mut chosen = BTreeSet::new();
        for part in if given.is_empty() { TESTS } else { &given } {
            let found = Vec::from_iter(possible.iter().filter(|name| name.contains(part)));
            ensure!(!found.is_empty(), "no eBPF test has {part:?} in its name");
            chosen.extend(found.into_iter().map(|name| name.to_string()));
        }
        Ok(Vec::from_iter(chosen))
    }
}

fn suits_a_guest(test: &str) -> bool {
    let has = |wanted: &str| test.split("::").any(|component| component == wanted);
    has("ebpf") && !has("with_tools")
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
