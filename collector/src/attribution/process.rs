//! A process, and where its accesses go.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use bstr::BString;
use hashbrown::HashMap;
use rtrace_model::{ScopeId, ScopeKind, TestName};
use rtrace_runners::git::Asks;
use rtrace_runners::{Role, Steps};

use super::channels::Channel;
use super::classes::Classes;
use super::evidence::Evidence;
use super::expected::Expectations;
use super::programs::Programs;
use super::timeline::Timeline;
use crate::files::{NodeId, Tree};
use crate::ledger::{Item, Ledger, Seen};
use crate::marker::Expected;

type Libraries = HashMap<Box<[u8]>, (NodeId, Seen)>;

pub struct Process {
    /// With how long the parent's timeline was at the fork.
    pub parent: Option<(Rc<Process>, usize)>,
    /// Counts up with each process and test, to tell which came first.
    pub born: u64,
    pub name: RefCell<BString>,
    pub alive: Cell<bool>,
    /// Set for a process that is a test, or was started within a scope.
    pub owner: RefCell<Option<Owner>>,
    timeline: RefCell<Timeline>,
    /// What would be on the timeline too, but for the evidence.
    spared: RefCell<Timeline>,
    pub evidence: RefCell<Option<Box<Evidence>>>,
    pub programs: RefCell<Programs>,
    pub classes: RefCell<Option<Box<Classes>>>,
    /// It tells which compiled code runs, so its scopes stay off the floor. All else in them joins it.
    pub names_its_code: Cell<bool>,
    pub has_run_program: Cell<bool>,
    /// While set, only what it touches in folders of these names counts.
    pub discovers: RefCell<Option<BString>>,
    /// The tests that it has announced it will start.
    pub expectations: RefCell<Expectations>,
    /// The announced test whose cases it runs, and when it began to.
    pub stands_for: RefCell<Option<(Rc<Expected>, Duration)>>,
    /// Its tests so far, if its exit status speaks for them and none has failed.
    pub judged_by_exit: RefCell<Option<Vec<TestName>>>,
    /// When it began to run its program.
    pub began: Cell<Duration>,
    /// The scopes that its markers have opened, oldest first.
    pub open: RefCell<Vec<OpenScope>>,
    /// The last scope of each name, for `use` markers.
    pub named: RefCell<HashMap<(ScopeKind, TestName), ScopeId>>,
    /// The name that its plugin announced.
    pub runner: RefCell<Option<String>>,
    pub role: RefCell<Option<Role>>,
    /// It runs tests, or is an ancestor of a process that does.
    pub launches_tests: Cell<bool>,
    /// It is a compiler, or a build tool started it to make something.
    pub is_step: Cell<bool>,
    /// It is a compiler, or works for one.
    pub compiles: Cell<bool>,
    /// Set while it runs git.
    pub asks_git: Cell<Option<Asks>>,
    /// Its program downloads packages, so all that it gets from a server ends up in files.
    pub downloads: Cell<bool>,
    /// The file that a compiler was told to write.
    pub output: Cell<Option<NodeId>>,
    /// It or a helper made a file that is not temporary.
    pub made_lasting_file: Cell<bool>,
    /// It or a helper talked to a server, so not all of its effect is in files.
    pub connected: Cell<bool>,
    /// The pipe that its standard output or error is.
    pub output_pipes: RefCell<Vec<u64>>,
    /// The pipes that it reads and the servers that it has connected to.
    pub channels: RefCell<Vec<Rc<Channel>>>,
    /// The server that it is part of.
    pub serves: RefCell<Option<Rc<Channel>>>,
    /// Its libraries by name, for a `dlopen` of one that is already loaded.
    pub libraries: RefCell<Libraries>,
}

#[derive(Clone)]
pub struct Owner {
    pub scopes: Rc<[ScopeId]>,
    /// The process whose markers opened the scopes. `None` for a test that began at an exec.
    pub host: Option<Rc<Process>>,
}

pub struct OpenScope {
    pub scope: ScopeId,
    pub kind: ScopeKind,
    pub name: TestName,
    pub thread: u32,
    pub began: Duration,
    pub born: u64,
    /// It is on the floor.
    pub is_shared: bool,
    /// If it loads a source, the scope of that source's users.
    pub users: Option<ScopeId>,
}

/// Whoever wrote a file or a pipe, or serves a socket.
#[derive(Clone)]
pub struct Maker {
    /// The process whose timeline lies behind the scopes.
    pub process: Option<Rc<Process>>,
    pub scopes: Rc<[ScopeId]>,
}

impl Maker {
    pub fn is(&self, other: &Self) -> bool {
        let address = |maker: &Self| maker.process.as_ref().map(Rc::as_ptr);
        self.scopes == other.scopes && address(self) == address(other)
    }
}

impl Process {
    pub fn new(parent: Option<&Rc<Self>>, born: u64) -> Rc<Self> {
        Rc::new(Self {
            parent: parent.map(|parent| (parent.clone(), parent.timeline.borrow().items.len())),
            born,
            name: parent.map(|parent| parent.name.clone()).unwrap_or_default(),
            alive: Cell::new(true),
            owner: RefCell::new(parent.and_then(Self::owner_of_children)),
            timeline: RefCell::default(),
            spared: RefCell::default(),
            evidence: RefCell::default(),
            programs: parent.map(|it| it.programs.borrow().for_child()).unwrap_or_default().into(),
            classes: RefCell::default(),
            names_its_code: Cell::new(false),
            has_run_program: Cell::new(false),
            discovers: parent.map(|parent| parent.discovers.clone()).unwrap_or_default(),
            expectations: RefCell::default(),
            stands_for: RefCell::default(),
            judged_by_exit: RefCell::default(),
            began: Cell::default(),
            open: RefCell::default(),
            named: RefCell::default(),
            runner: RefCell::default(),
            role: RefCell::default(),
            launches_tests: Cell::new(false),
            compiles: Cell::new(parent.is_some_and(|parent| parent.compiles.get())),
            is_step: Cell::new(false),
            asks_git: parent.map(|parent| parent.asks_git.clone()).unwrap_or_default(),
            downloads: Cell::new(false),
            output: Cell::default(),
            made_lasting_file: Cell::new(false),
            connected: Cell::new(false),
            output_pipes: parent.map(|parent| parent.output_pipes.clone()).unwrap_or_default(),
            channels: RefCell::default(),
            serves: parent.map(|parent| parent.serves.clone()).unwrap_or_default(),
            libraries: RefCell::default(),
        })
    }

    fn owner_of_children(self: &Rc<Self>) -> Option<Owner> {
        self.owner.borrow().clone().or_else(|| {
            let scopes: Rc<[ScopeId]> = self.current_scopes().into();
            (!scopes.is_empty()).then(|| Owner { scopes, host: Some(self.clone()) })
        })
    }

    /// Whether all that is charged to its scopes must join the floor, with no evidence to say otherwise.
    pub fn shares_all_but_code(&self) -> bool {
        self.names_its_code.get() && self.evidence.borrow().is_none()
    }

    pub fn is_free(&self) -> bool {
        self.owner.borrow().is_none()
    }

    /// From the process itself up to the command.
    pub fn lineage(self: &Rc<Self>) -> impl Iterator<Item = Rc<Self>> + use<> {
        std::iter::successors(Some(self.clone()), |process| {
            Some(process.parent.as_ref()?.0.clone())
        })
    }

    pub fn steps(&self) -> Option<Steps> {
        match *self.role.borrow() {
            Some(Role::BuildTool(steps)) => Some(steps),
            _ => None,
        }
    }

    /// Any thread can work for any open test. So every open test is charged, except one whose own
    /// thread has since opened a fixture or the like, which then stands in for it.
    pub fn current_scopes(&self) -> Vec<ScopeId> {
        let open = self.open.borrow();
        let is_current = |(index, scope): &(usize, &OpenScope)| {
            let mut later = open[index + 1..].iter().filter(|later| later.thread == scope.thread);
            later.all(|later| later.kind == ScopeKind::Test && scope.kind == ScopeKind::Test)
        };
        open.iter().enumerate().filter(is_current).map(|(_, open)| open.scope).collect()
    }

    pub fn maker(self: &Rc<Self>) -> Maker {
        match self.owner_of_children() {
            Some(Owner { scopes, host }) => Maker { process: host, scopes },
            None => Maker { process: Some(self.clone()), scopes: Rc::default() },
        }
    }

    pub fn remember(&self, item: Item) {
        self.timeline.borrow_mut().items.insert(item);
    }

    pub fn spare(&self, item: Item) {
        self.spared.borrow_mut().items.insert(item);
    }

    /// Takes over what a helper touched. Evidence speaks only for the process that gave it.
    pub fn absorb(&self, helper: &Self) {
        for timeline in [&helper.timeline, &helper.spared] {
            self.timeline.borrow_mut().items.extend(timeline.borrow().items.iter().copied());
        }
    }

    /// A scope for all that the process has touched so far, and its parent before the fork.
    pub fn seal(&self, ledger: &mut Ledger, tree: &Tree) -> Option<ScopeId> {
        if let Some(spared) = self.seal_spared(ledger, tree) {
            self.remember(Item::Spared(spared));
        }
        let length = self.timeline.borrow().items.len();
        self.seal_prefix(length, ledger, tree)
    }

    pub fn seal_spared(&self, ledger: &mut Ledger, tree: &Tree) -> Option<ScopeId> {
        let mut spared = self.spared.borrow_mut();
        let length = spared.items.len();
        spared.seal(length, &self.name.borrow(), |_| None, ledger, tree)
    }

    fn seal_prefix(&self, length: usize, ledger: &mut Ledger, tree: &Tree) -> Option<ScopeId> {
        let launcher = |ledger: &mut Ledger| {
            let (parent, length) = self.parent.as_ref()?;
            parent.seal_prefix(*length, ledger, tree)
        };
        self.timeline.borrow_mut().seal(length, &self.name.borrow(), launcher, ledger, tree)
    }
}
