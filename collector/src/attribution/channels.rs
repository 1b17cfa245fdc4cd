//! Pipes and servers: the ways, besides files, in which one process's reads reach another.

use std::cell::RefCell;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use indexmap::IndexMap;
use rtrace_model::{Note, ScopeId, split_path};
use rtrace_tracer::{Address, Exec, View};

use super::Attribution;
use super::process::{Maker, Process};
use crate::files::NodeId;
use crate::ledger::Remark;

/// Both ends of a pipe start at about the same time, so only the latest pipes need be found.
const REMEMBERED_PIPES: usize = 1024;

/// Servers that do a build's or a test's own work, by a part of their socket's path.
const WORK_DAEMONS: [&str; 8] = [
    "docker.sock",
    "podman",
    "containerd",
    "buildkit",
    "sccache",
    "nix/daemon-socket",
    "libvirt",
    "incus",
];

/// The usual ports of Docker and sccache.
const WORK_PORTS: [u16; 3] = [2375, 2376, 4226];

/// Programs whose daemon has no fixed address, by the start of a file name in their arguments.
const DAEMON_CLIENTS: [&str; 10] = [
    "org.gradle.wrapper.GradleWrapperMain",
    "org.gradle.launcher.GradleMain",
    "gradle-wrapper.jar",
    "gradle-launcher-",
    "gradle-gradle-cli-main-",
    "mvnd",
    "sbtn",
    "bazel",
    "buck2",
    "sccache",
];

/// The machine's own services, which know nothing of a project, by a part of their socket's path.
const SYSTEM_SERVICES: [&str; 7] = [
    "/nscd/socket",
    "/run/systemd/",
    "/run/dbus/",
    "/var/lib/sss/",
    "/dev/log",
    "/.X11-unix/",
    "/wayland-",
];
const DNS_PORT: u16 = 53;
/// The web, and the usual ports of a proxy or a package mirror.
const WEB_PORTS: [u16; 6] = [80, 443, 3128, 3141, 4873, 8081];

#[derive(Default)]
pub struct Channel {
    pub is_server: bool,
    /// For a server, the listener comes first.
    pub writers: RefCell<Vec<Maker>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Endpoint {
    Port(u16),
    File(NodeId),
    Abstract(BString),
}

#[derive(Default)]
pub struct Channels {
    pipes: IndexMap<u64, Rc<Channel>>,
    servers: HashMap<Endpoint, Rc<Channel>>,
    /// The hosts on which the run has listened, by port.
    hosts: HashMap<u16, Vec<IpAddr>>,
    /// The names of the servers outside the run.
    outside: IndexMap<BString, (Address, Endpoint)>,
    /// The live processes whose local server does their work.
    daemon_clients: Vec<Rc<Process>>,
}

impl Channels {
    pub fn note_program(&mut self, process: &Rc<Process>, exec: &Exec) {
        self.daemon_clients.retain(|client| client.alive.get() && !Rc::ptr_eq(client, process));
        let names = exec.arguments.iter().map(|word| split_path(word).1);
        let is_java = names.clone().next() == Some(b"java");
        let mut names = names.take(if is_java { usize::MAX } else { 1 });
        if names.any(|name| DAEMON_CLIENTS.iter().any(|it| name.starts_with(it.as_bytes()))) {
            self.daemon_clients.push(process.clone());
        }
    }

    /// A note for each address that the run served only after something had tried it, and whether any
    /// other server outside the run was reached.
    pub fn served_later(&self) -> (Vec<Note>, bool) {
        let is_own = |(address, endpoint): &(Address, Endpoint)| match address {
            Address::Network(to) => self.serves(to),
            _ => self.servers.contains_key(endpoint),
        };
        let served = self.outside.iter().filter(|(_, endpoint)| is_own(endpoint));
        let notes = Vec::from_iter(served.map(|(name, _)| Note::new(Note::SERVED, name.clone())));
        let has_others = notes.len() < self.outside.len();
        (notes, has_others)
    }

    fn serves(&self, to: &SocketAddr) -> bool {
        let takes = |host: &IpAddr| {
            *host == to.ip()
                || to.ip().is_unspecified()
                || host.is_unspecified() && to.ip().is_loopback()
        };
        self.hosts.get(&to.port()).is_some_and(|hosts| hosts.iter().any(takes))
    }

    pub fn pipe(&mut self, inode: u64) -> Rc<Channel> {
        if self.pipes.len() >= 2 * REMEMBERED_PIPES {
            self.pipes.drain(..REMEMBERED_PIPES);
        }
        self.pipes.entry(inode).or_default().clone()
    }
}

impl Channel {
    pub fn add_writer(&self, writer: Maker) {
        let mut writers = self.writers.borrow_mut();
        if self.is_server {
            // A worker that has ended has left what it read with its parent.
            let listener = writers.first().cloned();
            let alive =
                |maker: &Maker| maker.process.as_ref().is_none_or(|process| process.alive.get());
            writers.retain(|maker| alive(maker) || listener.as_ref().is_some_and(|l| l.is(maker)));
        }
        if !writers.iter().rev().take(8).any(|known| known.is(&writer)) {
            writers.push(writer);
        }
    }

    /// Whether this is a server of its own, not a launcher that also listens.
    pub fn stands_apart(&self) -> bool {
        let writers = self.writers.borrow();
        let listener = writers.first().and_then(|maker| maker.process.as_ref());
        listener.is_some_and(|listener| !listener.launches_tests.get())
    }
}

impl Process {
    pub fn join(&self, channel: Rc<Channel>) {
        let mut channels = self.channels.borrow_mut();
        if !channels.iter().any(|known| Rc::ptr_eq(known, &channel)) {
            channels.push(channel);
        }
    }
}

impl Attribution {
    fn endpoint(&mut self, address: &Address, view: Option<&View>) -> Endpoint {
        match address {
            Address::Network(address) => Endpoint::Port(address.port()),
            Address::Path(lookup) => Endpoint::File(self.files.resolve(lookup, view, false)),
            Address::Abstract(name) => Endpoint::Abstract(name.clone()),
        }
    }

    pub(super) fn listen(&mut self, process: &Rc<Process>, address: &Address, view: Option<&View>) {
        let endpoint = self.endpoint(address, view);
        if endpoint == Endpoint::Port(0) {
            return;
        }
        if let Address::Network(at) = address {
            self.channels.hosts.entry(at.port()).or_default().push(at.ip());
        }
        let new = || Rc::new(Channel { is_server: true, ..Channel::default() });
        let server = self.channels.servers.entry(endpoint).or_insert_with(new).clone();
        // One process may listen on several addresses. Its workers are known by the first.
        let first = process.serves.borrow().clone().filter(|first| first.stands_apart());
        match first.filter(|_| server.writers.borrow().is_empty()) {
            Some(first) => {
                let endpoint = self.endpoint(address, view);
                self.channels.servers.insert(endpoint, first);
            }
            None => {
                server.add_writer(process.maker());
                process.serves.replace(Some(server));
            }
        }
    }

    pub(super) fn connect(
        &mut self,
        process: &Rc<Process>,
        address: &Address,
        view: Option<&View>,
    ) {
        process.connected.set(true);
        let endpoint = self.endpoint(address, view);
        let server = self.channels.servers.get(&endpoint).cloned();
        if self.is_within_jvm_build(process, address, server.as_deref()) {
            return;
        }
        let is_local =
            |address: &SocketAddr| address.ip().is_loopback() || address.ip().is_unspecified();
        let name: BString = match (address, &endpoint) {
            _ if server.is_some()
                && !matches!(address, Address::Network(to) if !self.channels.serves(to)) =>
            {
                "".into()
            }
            (Address::Network(address), _) => address.to_string().into(),
            (_, Endpoint::File(node)) => self.files.tree.path(*node),
            (Address::Abstract(name), _) => [b"@", name.as_slice()].concat().into(),
            _ => return,
        };
        if let Some(server) = server {
            // A connection may outlive its scope, so the whole process keeps it.
            let maker = process.maker();
            match maker.process {
                Some(host) => host.join(server),
                None => maker.scopes.iter().for_each(|test| self.tests.join(*test, server.clone())),
            }
        }
        if name.is_empty() {
            return;
        }
        let text = name.to_string();
        let is_client = self.channels.daemon_clients.iter().any(|it| Rc::ptr_eq(it, process));
        let names_daemon = |name: &[u8]| WORK_DAEMONS.iter().any(|part| name.contains_str(part));
        let does_the_work = match address {
            Address::Network(to) => WORK_PORTS.contains(&to.port()) || is_client && is_local(to),
            // The usual name may be a link. Every program may ask the name service cache.
            Address::Path(lookup) => {
                names_daemon(&lookup.name)
                    || names_daemon(&name)
                    || is_client && !name.starts_with(b"/run/nscd/")
            }
            Address::Abstract(_) => names_daemon(&name) || is_client,
        };
        if does_the_work {
            let gap = self
                .ledger
                .gap("outside-daemon", format!("work was handed to the daemon at {text}"));
            return self.charge(process, gap);
        }
        let is_system = match address {
            Address::Network(to) => to.port() == DNS_PORT,
            _ => SYSTEM_SERVICES.iter().any(|part| name.contains_str(part)),
        };
        let is_download = process.downloads.get()
            && process.maker().scopes.is_empty()
            && matches!(address, Address::Network(to) if WEB_PORTS.contains(&to.port()));
        if is_system || is_download {
            return;
        }
        self.channels.outside.insert(name.clone(), (address.clone(), endpoint));
        let note = self.ledger.remark(Remark::Note(Note::new(Note::CONNECTION, name)));
        self.charge(process, note);
    }

    /// The scopes that hold all that some makers have read so far, through their channels too.
    pub(super) fn inputs(&mut self, makers: &[Maker]) -> Vec<ScopeId> {
        let (mut scopes, mut queue) = (Vec::new(), makers.to_vec());
        let mut visited: Vec<Rc<Channel>> = Vec::new();
        while let Some(maker) = queue.pop() {
            scopes.extend(maker.scopes.iter());
            let Some(process) = maker.process else { continue };
            self.release(&process);
            scopes.extend(process.seal(&mut self.ledger, &self.files.tree));
            for channel in process.channels.borrow().iter() {
                if !visited.iter().any(|known| Rc::ptr_eq(known, channel)) {
                    visited.push(channel.clone());
                    queue.extend(channel.writers.borrow().iter().cloned());
                }
            }
        }
        scopes.sort_unstable();
        scopes.dedup();
        scopes
    }
}
