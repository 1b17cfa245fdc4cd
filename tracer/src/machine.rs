//! The facts that explain why a backend does not work. None comes from a file of the user's.

use std::io::{self, Read};

use caps::{CapSet, Capability};

use crate::ebpf::btf::BTF_PATH;
use crate::ptrace::status_in;

#[derive(Debug)]
pub struct Machine {
    /// As `uname -r` prints it.
    pub kernel: String,
    pub btf: io::Result<()>,
    pub has_proc: bool,
    pub may_load_probes: bool,
    /// Whether sudo or file capabilities could grant what the probes need.
    pub may_gain_capabilities: bool,
    pub in_user_namespace: bool,
    pub is_traced: bool,
    /// `kernel.yama.ptrace_scope`, or 0 without Yama.
    pub yama_scope: u8,
}

impl Machine {
    /// Call this before privileges are given up.
    pub fn inspect() -> Self {
        let text = |path| std::fs::read_to_string(path).unwrap_or_default();
        let status = status_in("/proc/self".as_ref());
        let system = nix::sys::utsname::uname();
        Self {
            kernel: system.map(|it| it.release().to_string_lossy().into()).unwrap_or_default(),
            btf: std::fs::File::open(BTF_PATH).and_then(|mut file| file.read_exact(&mut [0; 4])),
            has_proc: has_proc(),
            may_load_probes: suffices_for_probes(CapSet::Effective),
            may_gain_capabilities: suffices_for_probes(CapSet::Bounding)
                && nix::sys::prctl::get_no_new_privs() != Ok(true),
            in_user_namespace: (text("/proc/self/uid_map").split_whitespace().nth(2))
                .is_some_and(|users| users.parse() != Ok(u32::MAX)),
            is_traced: status.is_some_and(|status| status.tracerpid != 0),
            yama_scope: text("/proc/sys/kernel/yama/ptrace_scope").trim().parse().unwrap_or(0),
        }
    }

    pub fn sudo_could_help(&self) -> bool {
        self.may_gain_capabilities && !self.may_load_probes && !self.in_user_namespace
    }
}

pub(crate) fn has_proc() -> bool {
    std::fs::exists("/proc/self/mountinfo").unwrap_or(false)
}

fn suffices_for_probes(set: CapSet) -> bool {
    let has = |capability| caps::has_cap(None, set, capability).unwrap_or(false);
    has(Capability::CAP_SYS_ADMIN) || has(Capability::CAP_BPF) && has(Capability::CAP_PERFMON)
}
