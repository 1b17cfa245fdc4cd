//! A process, and where its accesses go.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use bstr::BString;
use hashbrown::HashMap;
use indexmap::IndexSet;
use rtrace_index::internal::{Relation, ScopeId, ScopeKind, TestName};
use rtrace_runners::{Role, Steps};

use super::channels::Channel;
use crate::files::{NodeId, Tree};
use crate::ledger::{Item, Ledger, Seen};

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
    /// What it has touched outside any scope. It becomes scopes only if something depends on it.
    timeline: RefCell<Timeline>,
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
}

#[derive(Default)]
struct Timeline {
    items: IndexSet<Item>,
    /// The scopes that stand for prefixes of `items`, by length.
    sealed: Vec<(usize, ScopeId)>,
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
            open: RefCell::default(),
            named: RefCell::default(),
            runner: RefCell::default(),
            role: RefCell::default(),
            launches_tests: Cell::new(false),
            compiles: Cell::new(parent.is_some_and(|parent| parent.compiles.get())),
            is_step: Cell::new(false),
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

    /// Takes over what a helper touched.
    pub fn absorb(&self, helper: &Self) {
        self.timeline.borrow_mut().items.extend(helper.timeline.borrow().items.iter().copied());
    }

    /// A scope for all that the process has touched so far, and its parent before the fork.
    pub fn seal(&self, ledger: &mut Ledger, tree: &Tree) -> Option<ScopeId> {
        let length = self.timeline.borrow().items.len();
        self.seal_prefix(length, ledger, tree)
    }

    fn seal_prefix(&self, length: usize, ledger: &mut Ledger, tree: &Tree) -> Option<ScopeId> {
        let mut timeline = self.timeline.borrow_mut();
        let place = timeline.sealed.partition_point(|(sealed, _)| *sealed <= length);
        let (start, before) = match place.checked_sub(1) {
            Some(last) => {
                (timeline.sealed[last].0, Some((timeline.sealed[last].1, Relation::Floor)))
            }
            None => {
                let parent = self.parent.as_ref();
                let scope =
                    parent.and_then(|(parent, length)| parent.seal_prefix(*length, ledger, tree));
                (0, scope.map(|scope| (scope, Relation::Launcher)))
            }
        };
        if start == length {
            return before.map(|(scope, _)| scope);
        }
        let scope = ledger.scope(ScopeKind::Process, self.name.borrow().clone());
        let before = before.map(|(scope, relation)| Item::Use(scope, relation));
        ledger.send(
            scope,
            timeline.items[start..length].iter().copied().chain(before).collect(),
            tree,
        );
        timeline.sealed.insert(place, (length, scope));
        Some(scope)
    }
}
