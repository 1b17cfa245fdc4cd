//! Whom a call serves or reaches: over a socket, through shared memory or by a message queue.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use libc::*;
use rtrace_tracer_ebpf::Field;

use crate::calls::{Call, FIRST_RESTART};
use crate::syscalls::Operation;
use crate::{Action, Address, Created, Found, Lookup};

/// A stream's address is needed only in the moment between its `bind` and its `listen`.
const REMEMBERED: usize = 4096;
const NAME_SERVICE_PORT: u16 = 53;
/// The machine's log and service manager, which take datagrams and never answer.
const SINKS: [&str; 3] = ["/dev/log", "/run/systemd/journal/socket", "/run/systemd/notify"];

#[derive(Default)]
pub struct Sockets {
    /// Sockets that are bound and not yet listening, by inode.
    bound: HashMap<u64, Address>,
    /// Where each connected datagram socket sends to, by inode. A connect alone sends nothing, and
    /// `getaddrinfo` makes one for each address that it sorts.
    peers: HashMap<u64, Address>,
    /// The hosts at which the run has bound each datagram port.
    datagram_servers: HashMap<u16, HashSet<IpAddr>>,
    /// Ports that the kernel gave to the run's senders. What goes there is an answer.
    datagram_clients: HashSet<u16>,
    stream_ports: HashSet<u16>,
    /// The machine's name servers, which are left out as its `hosts` file is.
    resolvers: Vec<IpAddr>,
}

impl Sockets {
    pub fn new() -> Self {
        let settings = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
        let hosts = settings.lines().filter_map(|line| line.strip_prefix("nameserver"));
        let host = |rest: &str| rest.split_whitespace().next()?.split('%').next()?.parse().ok();
        let mut resolvers: Vec<IpAddr> = hosts.filter_map(host).collect();
        if resolvers.is_empty() {
            resolvers.push(Ipv4Addr::LOCALHOST.into());
        }
        Self { resolvers, ..Self::default() }
    }

    fn serve_datagrams(&mut self, at: SocketAddr) -> Option<Action> {
        let port = Some(at.port()).filter(|port| *port != 0)?;
        self.datagram_clients.remove(&port);
        self.datagram_servers.entry(port).or_default().insert(at.ip());
        Some(Action::Listen(datagram_port(port)))
    }

    /// The server that a datagram from the port `from` reaches, unless it is none.
    fn receiver(&mut self, from: u16, address: Address) -> Option<Address> {
        let to = match &address {
            Address::Network(to) => *to,
            Address::Path(lookup) if SINKS.iter().any(|sink| lookup.name == *sink) => return None,
            _ => return Some(address),
        };
        if from != 0 && !self.datagram_servers.contains_key(&from) {
            self.datagram_clients.insert(from);
        }
        let is_local = to.ip().is_loopback() || to.ip().is_unspecified();
        let takes_it = |host: &IpAddr| *host == to.ip() || is_local && host.is_unspecified();
        if self.datagram_servers.get(&to.port()).is_some_and(|hosts| hosts.iter().any(takes_it)) {
            Some(datagram_port(to.port()))
        } else if is_local && self.datagram_clients.contains(&to.port())
            || to.port() == NAME_SERVICE_PORT && self.resolvers.contains(&to.ip())
        {
            None
        } else if self.stream_ports.contains(&to.port()) {
            // It must not pass for the run's own stream server.
            Some(Address::Abstract(format!("udp:{to}").into()))
        } else {
            Some(address)
        }
    }
}

fn datagram_port(port: u16) -> Address {
    Address::Abstract(format!("udp:{port}").into())
}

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
