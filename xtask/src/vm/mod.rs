//! `cargo xtask vm`: the tracer on other kernels and processors, under emulation.

mod archive;
mod disk;
mod guest;
mod kernel;
mod processor;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Child;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::archive::Archive;
use self::guest::Guest;
use self::processor::{ARM64, Processor, X86_64};
use crate::shell::{Run, WITH_TESTS, command};
use crate::tools;

/// The first runs while rtrace is built for the second.
const GUESTS: [&str; 2] = ["6.1", "6.12-arm64"];
/// Parts of the names of the eBPF tests to run. Together they use every probe, and every kernel struct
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
/// For arm64, those that use what differs by processor, with their backends.
const ARM64_TESTS: &[(&str, &str)] = &[
    ("a_breakpoint_keeps_the_vector_registers", "ptrace"),
    ("a_child_that_asks_not_to_be_traced", "ptrace"),
    ("a_datagram_names_its_server", "ebpf"),
    ("a_kernel_that_does_not_describe_a_stop", "ptrace"),
    ("a_library_that_is_already_loaded_counts", "ebpf"),
    ("a_script_its_interpreter_and_the_loader_are_all_run", "ebpf"),
    ("an_ignored_signal_interrupts_nothing", "ptrace"),
    ("breakpoints_work_in_a_program", "ebpf"),
    ("each_call_that_succeeds", "ebpf"),
    ("each_call_that_succeeds", "ptrace"),
    ("the_python_at_hand", "ebpf"),
];

/// Boot Debian's kernels in QEMU, without KVM, and run the tracer's end-to-end tests in each.
#[derive(clap::Args)]
pub struct Vm {
    /// Run the tests whose names contain one of these, in place of the usual choice.
    filters: Vec<String>,
    /// A kernel series to boot, with `-arm64` after it for that processor.
    #[arg(long = "kernel", value_name = "SERIES", default_values = GUESTS)]
    guests: Vec<Guest>,
    /// A Debian package that the guests get too, such as python3-pytest.
    #[arg(long = "with", value_name = "PACKAGE")]
    packages: Vec<String>,
}

impl Vm {
    pub fn execute(self) -> Result<()> {
        ensure!(cfg!(target_arch = "x86_64"), "the kernel matrix needs an x86-64 host");
        let emulators = self.guests.iter().flat_map(|guest| guest.processor.packages).copied();
        tools::debian(&Vec::from_iter(emulators.chain(["e2fsprogs", "xz-utils"])))?;
        let [_, e2e] = build(&X86_64)?;
        let listing = command(e2e).args(["--list", "--format", "terse"]).read()?;
        let start = Instant::now();
        let running = Vec::from_iter(self.guests.iter().map(|guest| self.start(guest, &listing)));
        let mut failures = Vec::new();
        for (guest, started) in self.guests.iter().zip(running) {
            if let Err(error) = started.and_then(|(qemu, tests)| guest.conclude(qemu, &tests)) {
                failures.push(format!("Linux {}: {error:#}", guest.name));
            }
        }
        ensure!(failures.is_empty(), "{}", failures.join("\n"));
        eprintln!("Every kernel passed, in {} s", start.elapsed().as_secs());
        Ok(())
    }

    fn start(&self, guest: &Guest, listing: &str) -> Result<(Child, Vec<String>)> {
        let tests = self.choose(guest, listing)?;
        let archive = Archive::open(guest.processor)?;
        let kernel = kernel::fetch(&archive, &guest.series)?;
        fs::write(guest.file("tests"), tests.join("\n"))?;
        let [rtrace, e2e] = build(guest.processor)?;
        let files = [
            (rtrace, "rtrace"),
            (e2e, "e2e"),
            (kernel.join("overlay.ko"), "overlay.ko"),
            (guest.file("tests"), "tests"),
        ];
        disk::build(&archive, &self.packages, &files, &guest.file("root.ext4"))?;
        eprintln!("Running {} tests on {}", tests.len(), guest.name);
        Ok((guest.boot(&kernel)?, tests))
    }

    fn choose(&self, guest: &Guest, listing: &str) -> Result<Vec<String>> {
        let wanted = match *guest.processor == ARM64 {
            _ if !self.filters.is_empty() => {
                Vec::from_iter(self.filters.iter().map(|part| (part.as_str(), None)))
            }
            true => {
                Vec::from_iter(ARM64_TESTS.iter().map(|(part, backend)| (*part, Some(*backend))))
            }
            false => Vec::from_iter(TESTS.iter().map(|part| (*part, Some("ebpf")))),
        };
        let mut chosen = BTreeSet::new();
        for (part, backend) in wanted {
            let all = listing.lines().filter_map(|line| line.strip_suffix(": test"));
            let found = Vec::from_iter(all.filter(|name| {
                let has = |wanted: &str| name.split("::").any(|component| component == wanted);
                name.contains(part) && backend.is_none_or(|it| has(it) && !has("with_tools"))
            }));
            ensure!(!found.is_empty(), "no test has {part:?} in its name");
            chosen.extend(found);
        }
        Ok(chosen.into_iter().map(String::from).collect())
    }
}

/// Builds rtrace and its end-to-end tests, and gives their paths.
fn build(processor: &Processor) -> Result<[PathBuf; 2]> {
    let mut cargo = processor.cargo_build()?;
    let messages = cargo.args(WITH_TESTS).arg("--message-format=json-render-diagnostics").read()?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let messages = Vec::from_iter(messages);
    let find = |program: &str| {
        let mut named = messages.iter().filter(|message| message["target"]["name"] == program);
        let built = named.find_map(|message| message["executable"].as_str().map(PathBuf::from));
        built.with_context(|| format!("cargo did not build {program}"))
    };
    Ok([find("rtrace")?, find("e2e")?])
}
