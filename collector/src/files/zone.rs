//! Which paths count. `docs/recording.md` lists those that do not.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    Project,
    Outside,
    /// Only files from before the run count here. Others still pass on their origins.
    Temporary,
    /// A temporary place that rtrace cannot look at.
    UnreachableTemporary,
    /// On a file system that rtrace cannot reach.
    Hidden,
    /// The project's own repository. A read counts for the answer that it gives.
    Git,
    /// Nothing here counts, or is even looked at.
    LeftOut,
}

pub const TEMPORARY: &[&str] = &["/tmp", "/var/tmp", "/dev/shm", "/run", "/var/run"];

pub const KERNEL: &[&str] = &["/proc", "/sys", "/dev"];

/// They differ between two machines for reasons that are not the project's.
pub const MACHINE: &[&str] = &[
    "/etc/hosts",
    "/etc/hostname",
    "/etc/resolv.conf",
    "/etc/ld.so.cache",
    "/etc/machine-id",
    "/etc/mtab",
    "/etc/passwd",
    "/etc/group",
];

impl Zone {
    pub fn can_be_probed(self) -> bool {
        matches!(self, Self::Project | Self::Outside | Self::Temporary)
    }
}
