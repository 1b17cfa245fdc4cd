//! A socket's type and port.
//!
//! The direct way is to copy its descriptor, which Docker's default profile refuses. The port is
//! then taken from the server's own `bind`, or from the `getsockname` by which it learns it.

use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;

use hashbrown::{HashMap, HashSet};
use nix::sys::socket::{SockaddrStorage, getsockname, getsockopt, sockopt};
use nix::unistd::Pid;
use rtrace_tracer_ebpf::{Header, kind};

use super::task::Task;
use crate::processor::ARGUMENT;
use crate::sys::tracee::{self, Registers};
use crate::syscalls::Operation;

/// A port is needed only in the moment between a server's `bind` and its `listen`.
const REMEMBERED: usize = 4096;

/// What is known of a socket that cannot be copied.
enum Half {
    Port(u16),
    /// With the socket's type.
    Listening(u16),
}

/// By inode.
pub struct Sockets {
    pub can_be_copied: bool,
    halves: HashMap<u64, Half>,
    /// Datagram sockets that have been connected, and so can send with no address.
    with_peer: HashSet<u64>,
}

impl Sockets {
    pub fn new() -> Self {
        let can_be_copied = tracee::copy_descriptor(Pid::this(), 0).is_some();
        Self { can_be_copied, halves: HashMap::new(), with_peer: HashSet::new() }
    }

    pub fn any_has_peer(&self) -> bool {
        !self.with_peer.is_empty()
    }

    pub fn has_peer(&self, inode: u64) -> bool {
        self.with_peer.contains(&inode)
    }

    /// For a call on a socket that has returned.
    pub fn describe(&mut self, task: &Task, call: Operation, at: &Registers, header: &mut Header) {
        self.inspect(task, call, at, header);
        if call == Operation::Connect && i32::from(header.socket_type) == libc::SOCK_DGRAM {
            self.with_peer.insert(header.inode.number);
        }
    }

    fn inspect(&mut self, task: &Task, call: Operation, at: &Registers, header: &mut Header) {
        let (descriptor, link, inode) = identify(task, at);
        header.inode.number = inode;
        if let Some(socket) = tracee::copy_descriptor(task.process, descriptor) {
            header.socket_type = getsockopt(&socket, sockopt::SockType).map_or(0, |it| it as u16);
            if let Ok(address) = getsockname::<SockaddrStorage>(socket.as_raw_fd()) {
                let port = address.as_sockaddr_in().map(|address| address.port());
                let port = port.or(address.as_sockaddr_in6().map(|address| address.port()));
                header.local_port = port.unwrap_or(0);
            }
            if header.result == -i64::from(libc::EINPROGRESS) && tracee::never_connected(&socket) {
                header.result = -i64::from(libc::ECONNREFUSED);
            }
            return;
        }
        let protocol = tracee::attribute(&task.folder.join(link), c"system.sockprotoname");
        header.socket_type = match protocol.unwrap_or_default().as_slice() {
            [b'U', b'D', b'P', ..] => libc::SOCK_DGRAM as u16,
            [b'T', b'C', b'P', ..] | b"UNIX-STREAM\0" => libc::SOCK_STREAM as u16,
            _ => 0,
        };
        match call {
            _ if header.result < 0 => {}
            Operation::Bind => match port_in_call(task, at) {
                Some(port) => {
                    header.local_port = port;
                    self.remember(inode, Half::Port(port));
                }
                None if i32::from(header.socket_type) == libc::SOCK_DGRAM => {
                    self.remember(inode, Half::Listening(header.socket_type));
                }
                None => {}
            },
            Operation::Listen => match self.halves.remove(&inode) {
                Some(Half::Port(port)) => header.local_port = port,
                _ => _ = self.remember(inode, Half::Listening(header.socket_type)),
            },
            _ => {}
        }
    }

    /// For a `getsockname` that has returned. Gives the record of a `listen` that lacked this port.
    pub fn named(&mut self, task: &Task, at: &Registers) -> Option<Header> {
        let (port, (.., inode)) = (port_in_call(task, at)?, identify(task, at));
        let Half::Listening(socket_type) = self.remember(inode, Half::Port(port))? else {
            return None;
        };
        let mut header = Header { socket_type, local_port: port, ..task.header(kind::SYSCALL) };
        (header.number, header.inode.number) = (libc::SYS_listen as u32, inode);
        Some(header)
    }

    fn remember(&mut self, inode: u64, half: Half) -> Option<Half> {
        if self.halves.len() >= REMEMBERED {
            self.halves.clear();
        }
        self.halves.insert(inode, half)
    }
}

/// The descriptor in a call's first argument, its link in `/proc/PID`, and its inode.
pub fn identify(task: &Task, registers: &Registers) -> (i32, String, u64) {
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
