//! What outlives a scope, and carries what went into it to the scopes that reach it.

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use indexmap::IndexSet;
use rtrace_model::{Relation, ScopeId, ScopeKind};

use crate::attribution::run::Run;
use crate::files::NodeId;
use crate::recording::ScopeEntry;

#[derive(Default)]
pub struct Holders {
    scopes: HashMap<BString, ScopeId>,
    /// What they gain once the stretch's accesses are known.
    fills: Vec<(ScopeId, Filling)>,
    /// What the open scopes have touched. A fill may span stretches, as around an import.
    accesses: HashMap<NodeId, IndexSet<ScopeEntry>>,
    of_children: IndexSet<ScopeEntry>,
    /// The code of this stretch.
    code: Vec<ScopeEntry>,
}

pub enum Filling {
    Paths(HashSet<NodeId>),
    Children,
    Code,
}

impl Holders {
    /// With no title, it goes by its name.
    pub fn scope(&mut self, run: &mut Run, name: BString, title: BString) -> ScopeId {
        *self.scopes.entry(name).or_insert_with_key(|name| {
            let title = if title.is_empty() { name.clone() } else { title };
            run.recording.scope(ScopeKind::Cache, title)
        })
    }

    pub fn hit(&mut self, run: &mut Run, name: BString) -> ScopeEntry {
        ScopeEntry::Use(self.scope(run, name, BString::default()), Relation::Cache)
    }

    pub fn add(&mut self, run: &mut Run, names: &[BString], item: ScopeEntry) {
        for name in names {
            let holder = self.scope(run, name.clone(), BString::default());
            run.recording.add(holder, item);
        }
    }

    pub fn fill(&mut self, holder: ScopeId, filling: Filling) {
        self.fills.push((holder, filling));
    }

    pub fn note_access(&mut self, node: NodeId, item: ScopeEntry) {
        self.accesses.entry(node).or_default().insert(item);
    }

    pub fn note_children(&mut self, items: &IndexSet<ScopeEntry>) {
        self.of_children.extend(items);
    }

    pub fn note_code(&mut self, item: ScopeEntry) {
        self.code.push(item);
    }

    pub fn end_stretch(&mut self, run: &mut Run, is_in_scope: bool) {
        for (holder, filling) in self.fills.drain(..) {
            let mut add = |item: &ScopeEntry| run.recording.add(holder, *item);
            match filling {
                Filling::Paths(nodes) => {
                    let mut nodes = Vec::from_iter(nodes);
                    nodes.sort_unstable();
                    nodes.iter().filter_map(|it| self.accesses.get(it)).flatten().for_each(add)
                }
                Filling::Children => self.of_children.iter().for_each(add),
                Filling::Code => self.code.iter().for_each(&mut add),
            }
        }
        self.code.clear();
        if !is_in_scope {
            (self.accesses, self.of_children) = Default::default();
        }
    }
}
