//! The run's sockets: where each is bound, and which server a datagram reaches.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use hashbrown::{HashMap, HashSet};

use crate::event::{Action, Address};

const NAME_SERVICE_PORT: u16 = 53;
/// The machine's log and service manager, which take datagrams and never answer.
const SINKS: [&str; 3] = ["/dev/log", "/run/systemd/journal/socket", "/run/systemd/notify"];

#[derive(Default)]
pub struct Sockets {
    /// Sockets that are bound and not yet listening, by inode.
    pub bound: HashMap<u64, Address>,
    /// Where each connected datagram socket sends to, by inode. A connect alone sends nothing, and
    /// `getaddrinfo` makes one for each address that it sorts.
    pub peers: HashMap<u64, Address>,
    /// The hosts at which the run has bound each datagram port.
    datagram_servers: HashMap<u16, HashSet<IpAddr>>,
    /// Ports that the kernel gave to the run's senders. What goes there is an answer.
    datagram_clients: HashSet<u16>,
    pub stream_ports: HashSet<u16>,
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

    pub fn serve_datagrams(&mut self, at: SocketAddr) -> Option<Action> {
        let port = Some(at.port()).filter(|port| *port != 0)?;
        self.datagram_clients.remove(&port);
        self.datagram_servers.entry(port).or_default().insert(at.ip());
        Some(Action::Listen(datagram_port(port)))
    }

    /// The server that a datagram from the port `from` reaches, unless it is none.
    pub fn receiver(&mut self, from: u16, address: Address) -> Option<Address> {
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
