//! A socket's type and port.
//!
//! The direct way is to copy its descriptor, which Docker's default profile refuses. The port is
//! then taken from the server's own `bind`, or from the `getsockname` by which it learns it.

use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use hashbrown::HashMap;
use nix::sys::socket::{SockaddrStorage, getsockname, getsockopt, sockopt};
use nix::unistd::Pid;
use rtrace_tracer_ebpf::{Header, kind};

use super::task::Task;
use crate::sys::tracee::{self, Registers};
use crate::syscalls::{ARGUMENT, Operation};

/// A port is needed only in the moment between a server's `bind` and its `listen`.
const REMEMBERED: usize = 4096;

/// What is known of a socket that cannot be copied.
enum Half {
    Port(u16),
    Listening,
}

/// By inode.
#[derive(Default)]
pub struct Sockets(HashMap<u64, Half>);

pub fn can_be_copied() -> bool {
    tracee::copy_descriptor(Pid::this(), 0).is_some()
}

impl Sockets {
    /// For a `bind`, `listen` or `connect` that has returned.
    pub fn describe(&mut self, task: &Task, call: Operation, at: &Registers, header: &mut Header) {
        let (descriptor, link, inode) = identify(task, at);
        header.inode.number = inode;
        if let Some(socket) = tracee::copy_descriptor(task.process, descriptor) {
            header.socket_type = getsockopt(&socket, sockopt::SockType).map_or(0, |it| it as u16);
            if let Ok(address) = getsockname::<SockaddrStorage>(socket.as_raw_fd()) {
                let port = address.as_sockaddr_in().map(|address| address.port());
                let port = port.or(address.as_sockaddr_in6().map(|address| address.port()));
                header.local_port = port.unwrap_or(0);
            }
            return;
        }
        let protocol = tracee::attribute(&task.folder.join(link), c"system.sockprotoname");
        if protocol.is_some_and(|name| name.starts_with(b"UDP")) {
            header.socket_type = libc::SOCK_DGRAM as u16;
        }
        match call {
            _ if header.result < 0 => {}
            Operation::Bind => {
                if let Some(port) = port_in_call(task, at) {
                    self.remember(inode, Half::Port(port));
                }
            }
            Operation::Listen => match self.0.remove(&inode) {
                Some(Half::Port(port)) => header.local_port = port,
                _ => _ = self.remember(inode, Half::Listening),
            },
            _ => {}
        }
    }

    /// For a `getsockname` that has returned. Gives the record of a `listen` that lacked this port.
    pub fn named(&mut self, task: &Task, at: &Registers) -> Option<Header> {
        let (port, (.., inode)) = (port_in_call(task, at)?, identify(task, at));
        let Half::Listening = self.remember(inode, Half::Port(port))? else { return None };
        let number = libc::SYS_listen as u32;
        Some(Header { number, local_port: port, ..task.header(kind::SYSCALL) })
    }

    fn remember(&mut self, inode: u64, half: Half) -> Option<Half> {
        if self.0.len() >= REMEMBERED {
            self.0.clear();
        }
        self.0.insert(inode, half)
    }
}

/// The descriptor in a call's first argument, its link in `/proc/PID`, and its inode.
fn identify(task: &Task, registers: &Registers) -> (i32, String, u64) {
    let descriptor = registers[usize::from(ARGUMENT[0])] as i32;
    let link = format!("fd/{descriptor}");
    let inode = task.metadata(&link).map_or(0, |file| file.ino());
    (descriptor, link, inode)
}

/// The port of the address in a call's second argument.
fn port_in_call(task: &Task, registers: &Registers) -> Option<u16> {
    let [a, b, c, d] = task.read(registers[usize::from(ARGUMENT[1])], 4)?.try_into().ok()?;
    let is_network = matches!(u16::from_ne_bytes([a, b]).into(), libc::AF_INET | libc::AF_INET6);
    Some(u16::from_be_bytes([c, d])).filter(|port| is_network && *port != 0)
}
