use std::ffi::OsString;
use std::io;

use crate::ebpf::btf::BTF_PATH;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("eBPF needs privileges that this process lacks")]
    NoPrivilege,
    #[error("the kernel's type information ({path}) cannot be read: {0}", path = BTF_PATH)]
    NoBtf(String),
    #[error("the kernel refused the probes: {0}")]
    Refused(String),
    #[error("the probe loader under sudo failed: {0}")]
    Loader(String),
    #[error("ptrace is not allowed here: {0}")]
    NoPtrace(String),
    #[error("/proc is not mounted, and tracing needs it")]
    NoProc,
    #[error("the tracer did not see a test access, so it would have recorded nothing")]
    SelfCheck,
    #[error("cannot run {program:?}: {source}")]
    Exec { program: OsString, source: io::Error },
    #[error("cannot {action}: {source}")]
    System { action: &'static str, source: io::Error },
}

/// Names the step that a system error belongs to.
pub(crate) trait During<T> {
    fn during(self, action: &'static str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, action: &'static str) -> Result<T, Error> {
        self.map_err(|source| Error::System { action, source: source.into() })
    }
}

impl Error {
    /// What to do about a program that did not start, and the exit code that a shell gives then.
    pub fn exec_advice(source: &std::io::Error) -> (&'static str, u8) {
        match source.kind() {
            std::io::ErrorKind::NotFound => ("Check its spelling, PATH, and its #! line", 127),
            _ => ("Check that it is a program, and `chmod +x` it", 126),
        }
    }
}
