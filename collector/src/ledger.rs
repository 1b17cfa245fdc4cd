//! Numbers facts and scopes, and turns what they gain into messages for the next stage.

use std::time::Duration;

use bstr::BString;
use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexSet;
use rtrace_model::{
    AccessKind, FactId, Gap, GitAnswer, Need, Note, Outcome, Relation, ScopeId, ScopeKind, TestName,
};
use rtrace_tracer::Inode;

use crate::files::{NodeId, Touch, Tree};

/// What an event told of a path's state.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Seen {
    Nothing,
    /// Only that it was there, and with `permissions`, whether it may be run.
    Exists {
        permissions: bool,
    },
    Inode(Inode),
    /// A build tool looked at its time, which stands for its content.
    Timestamp,
    /// As `Timestamp`, outside any test: the steps that use the file account for its content.
    Checked,
    /// The run has moved or linked it, which changes its ctime.
    Moved,
    Target(Box<[u8]>),
    /// Only names that match were wanted.
    Listing(Option<Box<[u8]>>),
    Written {
        created: bool,
        need: Option<Need>,
    },
    /// The run made the name, and has not left it behind.
    Scratch,
    Needed(Need),
    /// The folder was removed, so it had held only these names, which the run took out first.
    Emptied(Box<[Box<[u8]>]>),
    Git(GitAnswer),
    /// It was run as code, of which only this matters.
    Code(Piece),
    /// There is no telling.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Piece {
    TopLevel,
    Declarations,
    Bodies,
    /// By a line of it, from 1.
    FunctionAt(u32),
}

pub struct Observation {
    /// Absolute.
    pub path: BString,
    /// Where the run has moved the file, if it has.
    pub now_at: Option<BString>,
    pub kind: AccessKind,
    pub seen: Seen,
    pub generated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Remark {
    Gap(Gap),
    Note(Note),
}

/// Something that a scope can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Item {
    Fact(FactId),
    /// The path of an origin is a [`NodeId`] here.
    Use(ScopeId, Relation),
    /// The part of the floor that evidence lets a scope do without.
    Spared(ScopeId),
    Remark(u32),
    /// A program's scope, and the site of a breakpoint that was hit in it.
    Call(ScopeId, u32),
}

/// A class or another entry in a file of JVM code, used in one way.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Part {
    /// The read of the whole file.
    pub file: FactId,
    pub entry: Option<BString>,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Usage {
    /// The names of an archive's entries.
    Names,
    Data,
    /// All of a class but its code.
    Members,
    Code,
    /// The code of a class that may remember what other code did for it.
    Memory,
}

#[derive(Default)]
pub struct Additions {
    pub facts: Vec<FactId>,
    pub uses: Vec<(ScopeId, Relation)>,
    pub spared: Vec<ScopeId>,
    /// Each with the absolute path of the generated file.
    pub origins: Vec<(ScopeId, BString)>,
    pub remarks: Vec<Remark>,
    pub calls: Vec<(ScopeId, u32)>,
}

/// Facts and scopes are numbered by the order of their messages.
pub enum Message {
    Fact(Observation),
    Scope(ScopeKind, BString),
    Extend(ScopeId, Additions),
    Test {
        name: TestName,
        runner: String,
        outcome: Outcome,
        duration: Duration,
        scope: ScopeId,
    },
    Output {
        path: BString,
        origins: Vec<ScopeId>,
    },
    /// The scope holds this program as it ran, whose functions are watched.
    Program {
        scope: ScopeId,
        path: std::path::PathBuf,
        inode: Option<Inode>,
    },
    /// The scope is for this part. `whole` has all of its file.
    Part {
        scope: ScopeId,
        whole: ScopeId,
        part: Part,
    },
    /// Maven or Gradle has seen to this source set or archive.
    UpToDate(std::path::PathBuf),
    End {
        interrupted: bool,
        notes: Vec<Note>,
        /// Something talked to a server outside the run.
        has_outside_server: bool,
    },
}

#[derive(Default)]
struct Growing {
    held: HashSet<Item>,
    unsent: Vec<Item>,
}

#[derive(Default)]
pub struct Ledger {
    pub messages: Vec<Message>,
    facts: IndexSet<(NodeId, u32, AccessKind, Seen), DefaultHashBuilder>,
    remarks: IndexSet<Remark>,
    scopes: ScopeId,
    growing: HashMap<ScopeId, Growing>,
    /// Running tests that no other scope uses. They are sent whole, which lets them share sets.
    private: HashSet<ScopeId>,
    dirty: IndexSet<ScopeId>,
}

impl Ledger {
    pub fn fact(&mut self, touch: Touch, tree: &Tree) -> Item {
        let Touch { node, kind, seen, generated, now_at } = touch;
        let (fact, is_new) = self.facts.insert_full((node, tree.version(node), kind, seen));
        if is_new {
            let (path, now_at) = (tree.path(node), now_at.map(|node| tree.path(node)));
            let seen = self.facts[fact].3.clone();
            self.messages.push(Message::Fact(Observation { path, now_at, kind, seen, generated }));
        }
        Item::Fact(fact as FactId)
    }

    pub fn node_of(&self, fact: FactId) -> NodeId {
        self.facts[fact as usize].0
    }

    pub fn inode_of(&self, fact: FactId) -> Option<Inode> {
        if let Seen::Inode(inode) = self.facts[fact as usize].3 { Some(inode) } else { None }
    }

    pub fn remark(&mut self, remark: Remark) -> Item {
        Item::Remark(self.remarks.insert_full(remark).0 as u32)
    }

    pub fn gap(&mut self, code: &str, message: impl Into<String>) -> Item {
        self.remark(Remark::Gap(rtrace_model::gap(code, message)))
    }

    /// Every fact and remark of the run.
    pub fn everything(&self) -> Vec<Item> {
        let remarks = (0..self.remarks.len() as u32).map(Item::Remark);
        (0..self.facts.len() as FactId).map(Item::Fact).chain(remarks).collect()
    }

    pub fn scope(&mut self, kind: ScopeKind, name: BString) -> ScopeId {
        self.messages.push(Message::Scope(kind, name));
        if kind == ScopeKind::Test {
            self.private.insert(self.scopes);
        }
        self.scopes += 1;
        self.scopes - 1
    }

    pub fn add(&mut self, scope: ScopeId, item: Item) {
        if let Item::Use(used, _) = item {
            if used == scope {
                return;
            }
            self.publish(used);
        }
        let growing = self.growing.entry(scope).or_default();
        if growing.held.insert(item) {
            growing.unsent.push(item);
            if growing.unsent.len() == 1 && !self.private.contains(&scope) {
                self.dirty.insert(scope);
            }
        }
    }

    fn publish(&mut self, scope: ScopeId) {
        if self.private.remove(&scope) {
            self.dirty.insert(scope);
        }
    }

    /// Sends what a scope holds and frees its memory. It can still gain more later.
    pub fn close(&mut self, scope: ScopeId, tree: &Tree) {
        self.private.remove(&scope);
        if let Some(growing) = self.growing.remove(&scope) {
            self.send(scope, growing.unsent, tree);
        }
    }

    /// Sends all that a finished test could depend on.
    pub fn flush(&mut self, tree: &Tree) {
        for scope in std::mem::take(&mut self.dirty) {
            let unsent = self.growing.get_mut(&scope).map(|g| std::mem::take(&mut g.unsent));
            self.send(scope, unsent.unwrap_or_default(), tree);
        }
    }

    pub fn send(&mut self, scope: ScopeId, items: Vec<Item>, tree: &Tree) {
        if items.is_empty() {
            return;
        }
        let mut additions = Additions::default();
        for item in items {
            match item {
                Item::Fact(fact) => additions.facts.push(fact),
                Item::Call(program, site) => additions.calls.push((program, site)),
                Item::Spared(spared) => additions.spared.push(spared),
                Item::Remark(remark) => {
                    additions.remarks.push(self.remarks[remark as usize].clone())
                }
                Item::Use(used, relation) => {
                    self.publish(used);
                    match relation {
                        Relation::Origin(node) => additions.origins.push((used, tree.path(node))),
                        _ => additions.uses.push((used, relation)),
                    }
                }
            }
        }
        self.messages.push(Message::Extend(scope, additions));
    }
}
