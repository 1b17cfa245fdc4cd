//! The arguments of `execve` or `execveat`.

use crate::sys::tracee::Entry;
use crate::syscalls;

pub struct ExecCall {
    folder: i32,
    pub name: u64,
    /// The arrays of arguments and of variables.
    pub strings: [u64; 2],
}

impl ExecCall {
    pub fn new(entry: &Entry) -> Self {
        let [first, second, third, fourth, ..] = entry.arguments;
        match syscalls::native_number(entry.number, entry.foreign) {
            libc::SYS_execveat => {
                Self { folder: first as i32, name: second, strings: [third, fourth] }
            }
            _ => Self { folder: libc::AT_FDCWD, name: first, strings: [second, third] },
        }
    }

    /// The link in `/proc/PID` at which the name starts.
    pub fn start(&self, name: &[u8]) -> String {
        super::task::start_of(name, self.folder)
    }

    /// The name that the kernel gives the program.
    pub fn requested(&self, name: &[u8]) -> Vec<u8> {
        let start = self.start(name);
        if !start.starts_with("fd") {
            return name.into();
        }
        let separator: &[u8] = if name.is_empty() { b"" } else { b"/" };
        [b"/dev/", start.as_bytes(), separator, name].concat()
    }
}
