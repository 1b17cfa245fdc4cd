//! Pipes and servers: the ways, besides files, in which one process's reads reach another.

use std::cell::RefCell;
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use bstr::BString;
use hashbrown::HashMap;
use indexmap::IndexMap;
use rtrace_model::{Note, ScopeId};
use rtrace_tracer::{Address, View};

use super::processes::Processes;
use super::run::Run;
use super::servers::{self, Server};
use crate::files::NodeId;
use crate::makers::{Maker, ProcessId};

/// Both ends of a pipe start at about the same time, so only the latest pipes need be found.
const REMEMBERED_PIPES: usize = 1024;

/// It lives as long as anyone could still read from it.
#[derive(Default)]
pub struct Channel {
    pub is_server: bool,
    /// For a server, the listener comes first.
    writers: RefCell<Vec<Maker>>,
}

impl Channel {
    pub fn writers(&self) -> Vec<Maker> {
        self.writers.borrow().clone()
    }

    fn listener(&self) -> Option<ProcessId> {
        self.writers.borrow().first()?.process()
    }

    fn add_writer(&self, writer: Maker, processes: &Processes) {
        let mut writers = self.writers.borrow_mut();
        if self.is_server {
            // A worker that has ended has left what it read with its parent.
            let listener = writers.first().cloned();
            let lives = |maker: &Maker| maker.process().is_none_or(|it| !processes[it].has_ended);
            writers.retain(|maker| lives(maker) || listener.as_ref() == Some(maker));
        }
        if !writers.iter().rev().take(8).any(|known| *known == writer) {
            writers.push(writer);
        }
    }

    /// Whether this is a server of its own, not a launcher that also listens.
    fn is_own_server(&self, processes: &Processes) -> bool {
        self.listener().is_some_and(|listener| !processes[listener].launches_tests)
    }
}

/// Returns whether it was new.
pub fn add_once(channels: &mut Vec<Rc<Channel>>, channel: &Rc<Channel>) -> bool {
    let is_new = !channels.iter().any(|known| Rc::ptr_eq(known, channel));
    channels.extend(is_new.then(|| channel.clone()));
    is_new
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Endpoint {
    Port(u16),
    File(NodeId),
    Abstract(BString),
}

impl Endpoint {
    pub fn of(run: &mut Run, address: &Address, view: Option<&View>) -> Self {
        match address {
            Address::Network(address) => Self::Port(address.port()),
            Address::Path(lookup) => Self::File(run.files.resolve(lookup, view, false)),
            Address::Abstract(name) => Self::Abstract(name.clone()),
        }
    }
}

/// One process's ends of channels.
#[derive(Default)]
struct Ends {
    /// The inodes of the pipes that its standard output or error is.
    outputs: Vec<u64>,
    /// The pipes that it reads, and the servers that it has connected to.
    inputs: Vec<Rc<Channel>>,
    /// The server that it is part of.
    serves: Option<Rc<Channel>>,
}

#[derive(Default)]
pub struct Channels {
    ends: HashMap<ProcessId, Ends>,
    /// The servers to which each test that is a process has connected.
    of_tests: HashMap<ScopeId, Vec<Rc<Channel>>>,
    pipes: IndexMap<u64, Rc<Channel>>,
    servers: HashMap<Endpoint, Rc<Channel>>,
    /// The hosts on which the run has listened, by port.
    hosts: HashMap<u16, Vec<IpAddr>>,
    /// The names of the servers outside the run.
    outside: IndexMap<BString, (Address, Endpoint)>,
}

impl Channels {
    pub fn fork(&mut self, processes: &Processes, parent: ProcessId, child: ProcessId) {
        let Some(Ends { outputs, inputs, serves }) = self.ends.get(&parent) else { return };
        let mut ends =
            Ends { outputs: outputs.clone(), inputs: Vec::new(), serves: serves.clone() };
        if processes[child].is_unowned() {
            serves.iter().for_each(|server| server.add_writer(processes.maker(child), processes));
            // It holds the pipes that its parent reads.
            ends.inputs.extend(inputs.iter().filter(|channel| !channel.is_server).cloned());
        }
        self.ends.insert(child, ends);
    }

    pub fn forget(&mut self, process: ProcessId) {
        self.ends.remove(&process);
    }

    fn pipe(&mut self, inode: u64) -> Rc<Channel> {
        if self.pipes.len() >= 2 * REMEMBERED_PIPES {
            self.pipes.drain(..REMEMBERED_PIPES);
        }
        self.pipes.entry(inode).or_default().clone()
    }

    pub fn read_pipe(&mut self, process: ProcessId, inode: u64) {
        let pipe = self.pipe(inode);
        add_once(&mut self.ends.entry(process).or_default().inputs, &pipe);
    }

    /// Whether someone captures the process's output: one of these pipes is not its parent's too.
    pub fn is_captured(&self, process: ProcessId, outputs: &[u64]) -> bool {
        let before = self.ends.get(&process).map(|ends| ends.outputs.as_slice());
        outputs.iter().any(|pipe| !before.unwrap_or_default().contains(pipe))
    }

    pub fn write_pipes(&mut self, processes: &Processes, process: ProcessId, outputs: Vec<u64>) {
        outputs
            .iter()
            .for_each(|it| self.pipe(*it).add_writer(processes.maker(process), processes));
        self.ends.entry(process).or_default().outputs = outputs;
    }

    pub fn inputs_of(&self, process: ProcessId) -> &[Rc<Channel>] {
        self.ends.get(&process).map_or(&[], |ends| &ends.inputs)
    }

    pub fn take_servers_of_test(&mut self, test: ScopeId) -> Vec<Rc<Channel>> {
        self.of_tests.remove(&test).unwrap_or_default()
    }

    /// The server that the process is part of, unless that also launches tests.
    pub fn own_server(&self, processes: &Processes, process: ProcessId) -> Option<&Rc<Channel>> {
        self.ends.get(&process)?.serves.as_ref().filter(|server| server.is_own_server(processes))
    }

    pub fn listener(&self, endpoint: &Endpoint) -> Option<ProcessId> {
        self.servers.get(endpoint)?.listener()
    }

    pub fn listen(&mut self, run: &Run, process: ProcessId, address: &Address, at: Endpoint) {
        if at == Endpoint::Port(0) {
            return;
        }
        if let Address::Network(at) = address {
            self.hosts.entry(at.port()).or_default().push(at.ip());
        }
        // One process may listen on several addresses. Its workers are known by the first.
        let first = self.own_server(&run.processes, process).cloned();
        if let Some(first) = first.filter(|_| !self.servers.contains_key(&at)) {
            return drop(self.servers.insert(at, first));
        }
        let new = || Rc::new(Channel { is_server: true, ..Channel::default() });
        let server = self.servers.entry(at).or_insert_with(new);
        server.add_writer(run.processes.maker(process), &run.processes);
        self.ends.entry(process).or_default().serves = Some(server.clone());
    }

    pub fn connect(&mut self, run: &mut Run, process: ProcessId, address: &Address, to: Endpoint) {
        if let Some(server) = self.servers.get(&to) {
            // A connection may outlive its scope, so the whole process keeps it.
            let maker = run.processes.maker(process);
            match maker.process() {
                Some(host) => _ = add_once(&mut self.ends.entry(host).or_default().inputs, server),
                None => {
                    for test in maker.scopes.iter() {
                        add_once(self.of_tests.entry(*test).or_default(), server);
                    }
                }
            }
        }
        let name: BString = match (address, &to) {
            _ if self.serves(address, &to) => return,
            (Address::Network(address), _) => address.to_string().into(),
            (_, Endpoint::File(node)) => run.files.tree.path(*node),
            (_, Endpoint::Abstract(name)) => [b"@", name.as_slice()].concat().into(),
            (_, Endpoint::Port(_)) => return,
        };
        match servers::judge(&run.processes[process], address, &name, run.conventions()) {
            Server::WorkDaemon => {
                let why = format!("work was handed to the daemon at {name}");
                run.charge_gap(process, "outside-daemon", why);
            }
            Server::Harmless => {}
            Server::Other => {
                self.outside.insert(name.clone(), (address.clone(), to));
                let note = run.recording.note(Note::CONNECTION, name);
                run.charge(process, note);
            }
        }
    }

    /// Whether the run itself listens there.
    fn serves(&self, address: &Address, endpoint: &Endpoint) -> bool {
        let takes = |host: &IpAddr, to: &SocketAddr| {
            *host == to.ip()
                || to.ip().is_unspecified()
                || host.is_unspecified() && to.ip().is_loopback()
        };
        match address {
            Address::Network(to) => {
                self.hosts.get(&to.port()).is_some_and(|all| all.iter().any(|it| takes(it, to)))
            }
            _ => self.servers.contains_key(endpoint),
        }
    }

    /// A note for each address that the run served only after something had tried it, and whether any
    /// other server outside the run was reached.
    pub fn served_later(&self) -> (Vec<Note>, bool) {
        let served = self.outside.iter().filter(|(_, (address, at))| self.serves(address, at));
        let notes = Vec::from_iter(served.map(|(name, _)| Note::new(Note::SERVED, name.clone())));
        let has_others = notes.len() < self.outside.len();
        (notes, has_others)
    }
}
