//! Serving a leak checker, such as AddressSanitizer's, without letting its program go.
//!
//! A checker is a child that shares its parent's memory and asks not to be traced. It attaches to
//! the parent's threads to hold them still and read their registers. The kernel refuses, as they
//! have a tracer. That tracer then does what was asked and puts its own result in place.

use libc::{c_long, c_uint};

use super::handover::Purpose;
use super::next::{GO_ON, Next};
use super::task::Task;
use super::tree::Tree;
use crate::processor;
use crate::sys::tracee::{self, Entry};

/// More than any processor's register set.
const REGISTER_BYTES: u64 = 1 << 20;

impl Tree {
    /// For a call of a checker that has failed.
    pub(super) fn stand_in(&mut self, checker: &Task, entry: &Entry) -> Next {
        let [first, second, address, data, ..] = entry.arguments;
        let (request, number) = match c_long::from(entry.number) {
            libc::SYS_ptrace => (Some(first as c_uint), second as i32),
            libc::SYS_wait4 => (None, first as i32),
            _ => return GO_ON,
        };
        let target = self.known_to(checker, number);
        let Some(target) = target.filter(|it| self.leak_checks.is_checking(checker.id, it)) else {
            return GO_ON;
        };
        let result = match (request, self.leak_checks.held.get_mut(&target.id)) {
            (Some(libc::PTRACE_ATTACH), None) => {
                return self.handovers.request(checker.id, &target, Purpose::CheckLeaks);
            }
            (None, Some(held)) if !held.awaited => {
                held.awaited = true;
                checker.write(second, &libc::W_STOPCODE(libc::SIGSTOP).to_ne_bytes());
                Some(number.into())
            }
            (Some(libc::PTRACE_DETACH), Some(_)) => {
                self.leak_checks.release(target.id);
                Some(0)
            }
            (Some(libc::PTRACE_KILL), Some(_)) => {
                nix::sys::signal::kill(target.process, nix::sys::signal::SIGKILL).ok().map(|()| 0)
            }
            (Some(request), Some(_)) => copy(checker, &target, request, address, data),
            _ => None,
        };
        if let Some(result) = result {
            processor::set_result(checker.id, result);
        }
        GO_ON
    }
}

/// Serves a request that only reads.
fn copy(checker: &Task, target: &Task, request: c_uint, address: u64, data: u64) -> Option<i64> {
    let bytes = match request {
        libc::PTRACE_PEEKTEXT | libc::PTRACE_PEEKDATA => target.read(address, 8)?,
        libc::PTRACE_GETREGSET => {
            let length_at = data.checked_add(8)?;
            let (buffer, room) = (checker.read_word(data)?, checker.read_word(length_at)?);
            let room = room.min(REGISTER_BYTES) as usize;
            return match tracee::register_set(target.id, address, room) {
                Ok(set) => (checker.write(buffer, &set)
                    && checker.write(length_at, &set.len().to_ne_bytes()))
                .then_some(0),
                Err(error) => Some(-(error as i64)),
            };
        }
        _ => {
            let (_, set) = processor::REGISTER_REQUESTS.iter().find(|it| it.0 == request)?;
            tracee::register_set(target.id, *set as u64, 512).ok()?
        }
    };
    checker.write(data, &bytes).then_some(0)
}
