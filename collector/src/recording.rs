//! Numbers facts and scopes, and turns what they gain into messages for the next stage.

use std::any::Any;
use std::time::Duration;

use bstr::BString;
use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexSet;
use rtrace_model::{
    AccessKind, FactId, Gap, LeftOut, Note, Outcome, Relation, ScopeId, ScopeKind, TestName,
};
use rtrace_tracer::Inode;

use crate::files::{NodeId, Touch, Tree};
use crate::observation::{Observation, Seen};

/// Something to say of a scope that is no fact.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum GapOrNote {
    Gap(Gap),
    Note(Note),
}

/// Something that a scope can hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ScopeEntry {
    Fact(FactId),
    /// The path of an origin is a [`NodeId`] here.
    Use(ScopeId, Relation),
    /// The part of the floor that evidence lets a scope do without.
    Spared(ScopeId),
    GapOrNote(u32),
    /// A program's scope, and a place in it that has run. A source map turns it into facts.
    Call(ScopeId, u32),
}

#[derive(Default)]
pub struct ScopeAdditions {
    pub facts: Vec<FactId>,
    pub uses: Vec<(ScopeId, Relation)>,
    pub spared: Vec<ScopeId>,
    /// Each with the absolute path of the generated file.
    pub origins: Vec<(ScopeId, BString)>,
    pub gaps_and_notes: Vec<GapOrNote>,
    pub calls: Vec<(ScopeId, u32)>,
}

/// Facts and scopes are numbered by the order of their messages.
pub enum Message {
    Fact(Observation),
    Scope(ScopeKind, BString),
    Extend(ScopeId, ScopeAdditions),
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
    /// From an observer to the source map of its ecosystem.
    ForSourceMap(Box<dyn Any + Send>),
    End {
        interrupted: bool,
        notes: Vec<Note>,
        /// Something talked to a server outside the run.
        has_outside_server: bool,
        left_out: Vec<LeftOut>,
    },
}

#[derive(Default)]
struct PendingScope {
    held: HashSet<ScopeEntry>,
    unsent: Vec<ScopeEntry>,
}

#[derive(Default)]
pub struct PendingRecording {
    pub messages: Vec<Message>,
    facts: IndexSet<(NodeId, u32, AccessKind, Seen), DefaultHashBuilder>,
    gaps_and_notes: IndexSet<GapOrNote>,
    scopes: ScopeId,
    pending: HashMap<ScopeId, PendingScope>,
    /// Running tests that no other scope uses. They are sent whole, which lets them share sets.
    private: HashSet<ScopeId>,
    dirty: IndexSet<ScopeId>,
}

impl PendingRecording {
    pub fn fact(&mut self, touch: Touch, tree: &Tree) -> ScopeEntry {
        let Touch { node, kind, seen, generated, is_installed, now_at } = touch;
        let (fact, is_new) = self.facts.insert_full((node, tree.version(node), kind, seen));
        if is_new {
            let (path, now_at) = (tree.path(node), now_at.map(|node| tree.path(node)));
            let seen = self.facts[fact].3.clone();
            self.messages.push(Message::Fact(Observation {
                path,
                now_at,
                kind,
                seen,
                generated,
                is_installed,
            }));
        }
        ScopeEntry::Fact(fact as FactId)
    }

    pub fn tell_source_map(&mut self, message: impl Any + Send) {
        self.messages.push(Message::ForSourceMap(Box::new(message)));
    }

    pub fn node_of(&self, fact: FactId) -> NodeId {
        self.facts[fact as usize].0
    }

    pub fn inode_of(&self, fact: FactId) -> Option<Inode> {
        if let Seen::Inode(inode) = self.facts[fact as usize].3 { Some(inode) } else { None }
    }

    fn gap_or_note(&mut self, gap_or_note: GapOrNote) -> ScopeEntry {
        ScopeEntry::GapOrNote(self.gaps_and_notes.insert_full(gap_or_note).0 as u32)
    }

    pub fn note(&mut self, code: &str, subject: impl Into<BString>) -> ScopeEntry {
        self.gap_or_note(GapOrNote::Note(Note::new(code, subject)))
    }

    pub fn gap(&mut self, code: &str, message: impl Into<String>) -> ScopeEntry {
        self.gap_or_note(GapOrNote::Gap(rtrace_model::gap(code, message)))
    }

    /// Every fact, gap and note of the run.
    pub fn everything(&self) -> Vec<ScopeEntry> {
        let gaps_and_notes = (0..self.gaps_and_notes.len() as u32).map(ScopeEntry::GapOrNote);
        (0..self.facts.len() as FactId).map(ScopeEntry::Fact).chain(gaps_and_notes).collect()
    }

    pub fn scope(&mut self, kind: ScopeKind, name: BString) -> ScopeId {
        self.messages.push(Message::Scope(kind, name));
        if kind == ScopeKind::Test {
            self.private.insert(self.scopes);
        }
        self.scopes += 1;
        self.scopes - 1
    }

    pub fn add(&mut self, scope: ScopeId, item: ScopeEntry) {
        if let ScopeEntry::Use(used, _) = item {
            if used == scope {
                return;
            }
            self.publish(used);
        }
        let pending = self.pending.entry(scope).or_default();
        if pending.held.insert(item) {
            pending.unsent.push(item);
            if pending.unsent.len() == 1 && !self.private.contains(&scope) {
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
        if let Some(pending) = self.pending.remove(&scope) {
            self.send(scope, pending.unsent, tree);
        }
    }

    /// Sends all that a finished test could depend on.
    pub fn flush(&mut self, tree: &Tree) {
        for scope in std::mem::take(&mut self.dirty) {
            let unsent = self.pending.get_mut(&scope).map(|g| std::mem::take(&mut g.unsent));
            self.send(scope, unsent.unwrap_or_default(), tree);
        }
    }

    pub fn send(&mut self, scope: ScopeId, items: Vec<ScopeEntry>, tree: &Tree) {
        if items.is_empty() {
            return;
        }
        let mut additions = ScopeAdditions::default();
        for item in items {
            match item {
                ScopeEntry::Fact(fact) => additions.facts.push(fact),
                ScopeEntry::Call(program, site) => additions.calls.push((program, site)),
                ScopeEntry::Spared(spared) => additions.spared.push(spared),
                ScopeEntry::GapOrNote(gap_or_note) => {
                    additions.gaps_and_notes.push(self.gaps_and_notes[gap_or_note as usize].clone())
                }
                ScopeEntry::Use(used, relation) => {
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
