//! Whom a call serves or reaches: over a socket, through shared memory or by a message queue.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use bstr::ByteSlice;
use libc::*;
use rtrace_tracer_ebpf::Field;

use crate::calls::{Call, FIRST_RESTART};
use crate::event::{Action, Address, Created, Found, Lookup};
use crate::syscalls::Operation;

/// A stream's address is needed only in the moment between its `bind` and its `listen`.
const REMEMBERED: usize = 4096;

impl Call<'_> {
    fn socket_type(&self) -> c_int {
        self.record.header.socket_type.into()
    }

    pub fn bind(&mut self, emit: &mut dyn FnMut(Action)) {
        let Some(address) = self.address() else { return };
        if let Address::Path(lookup) = &address {
            emit(Action::Create { lookup: lookup.clone(), what: Created::Other });
        }
        let may_take_datagrams = match address {
            Address::Network(_) => self.socket_type() == SOCK_DGRAM,
            _ => !matches!(self.socket_type(), SOCK_STREAM | SOCK_SEQPACKET),
        };
        let bound = &mut self.decoder.sockets.bound;
        if bound.len() >= REMEMBERED {
            bound.clear();
        }
        bound.insert(self.record.header.inode.number, address);
        if may_take_datagrams {
            self.listen().into_iter().for_each(emit);
        }
    }

    pub fn listen(&mut self) -> Option<Action> {
        let (header, is_datagram) = (&self.record.header, self.socket_type() == SOCK_DGRAM);
        let sockets = &mut self.decoder.sockets;
        let host = match sockets.bound.get(&header.inode.number) {
            Some(Address::Network(at)) => at.ip(),
            Some(address) => return Some(Action::Listen(address.clone())),
            None => Ipv4Addr::UNSPECIFIED.into(),
        };
        let at = SocketAddr::new(host, header.local_port);
        if is_datagram {
            return sockets.serve_datagrams(at);
        }
        sockets.stream_ports.insert(at.port());
        Some(Action::Listen(Address::Network(at)))
    }

    /// For a connect or a send, whether it failed or not.
    pub fn reach(&mut self, error: i32) -> Option<Action> {
        let (header, address) = (&self.record.header, self.address());
        let is_send = self.syscall.operation == Operation::Send;
        let is_datagram = self.socket_type() == SOCK_DGRAM;
        // A stream that is connected already takes no notice of an address.
        let is_stream = matches!(self.socket_type(), SOCK_STREAM | SOCK_SEQPACKET);
        if is_send && is_stream && header.call_flags as c_int & MSG_FASTOPEN == 0 {
            return None;
        }
        let sockets = &mut self.decoder.sockets;
        let look = |lookup, found| Some(Action::Look { lookup, found });
        let address = match (error, address) {
            (ENOENT, Some(Address::Path(lookup))) => return look(lookup, Found::Missing),
            (ENOTDIR, Some(Address::Path(lookup))) => return look(lookup, Found::NotAFolder),
            (0, None) if is_send => sockets.peers.get(&header.inode.number)?.clone(),
            (0 | EINPROGRESS | EINTR | FIRST_RESTART.., address) => address?,
            _ => return None,
        };
        match address {
            _ if is_datagram && !is_send => {
                sockets.peers.insert(header.inode.number, address);
                None
            }
            Address::Network(_) if !is_datagram => Some(Action::Connect(address)),
            _ if is_stream => Some(Action::Connect(address)),
            _ => sockets.receiver(header.local_port, address).map(Action::Connect),
        }
    }

    /// Whoever makes shared memory or a queue is its server, and whoever uses it is a client.
    pub fn share(&self) -> Option<Action> {
        let header = &self.record.header;
        let has = |flags: c_int| header.call_flags as c_int & flags == flags;
        let system_v = |what, id: i32| Address::Abstract(format!("sysv-{what}:{id}").into());
        match self.syscall.operation {
            Operation::FindShared(what) => {
                let is_new = header.options as key_t == IPC_PRIVATE || has(IPC_CREAT | IPC_EXCL);
                is_new.then(|| Action::Listen(system_v(what, header.result as i32)))
            }
            Operation::UseShared(what) => {
                Some(Action::Connect(system_v(what, header.options as i32)))
            }
            _ => {
                let name = [b"posix-queue:", self.record.bytes(Field::Name)].concat();
                let action = if has(O_CREAT | O_EXCL) { Action::Listen } else { Action::Connect };
                Some(action(Address::Abstract(name.into())))
            }
        }
    }

    pub fn address(&self) -> Option<Address> {
        let network = |host: IpAddr| {
            let port = u16::from_be_bytes(self.extra(2)?);
            Some(Address::Network(SocketAddr::new(host.to_canonical(), port)))
        };
        match c_int::from(u16::from_ne_bytes(self.extra(0)?)) {
            AF_INET => network(self.extra::<4>(4)?.into()),
            AF_INET6 => network(self.extra::<16>(8)?.into()),
            AF_UNIX => match &self.record.bytes(Field::Extra)[2..] {
                [] => None,
                [0, name @ ..] => Some(Address::Abstract(name.into())),
                path => {
                    let name = path.split_str(b"\0").next()?.into();
                    Some(Address::Path(Lookup { name, ..self.lookup() }))
                }
            },
            _ => None,
        }
    }
}
