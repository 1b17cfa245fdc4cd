//! What a process has touched outside any scope. It becomes scopes only if something depends on it.

use bstr::BString;
use indexmap::IndexSet;
use rtrace_model::{Relation, ScopeId, ScopeKind};

use crate::files::Tree;
use crate::recording::{PendingRecording, ScopeEntry};

#[derive(Default)]
pub struct Timeline {
    pub items: IndexSet<ScopeEntry>,
    /// The scopes that stand for prefixes of `items`, by length.
    scopes: Vec<(usize, ScopeId)>,
}

impl Timeline {
    /// Whether a scope stands for the first `length` items or fewer. It has all that came before them.
    pub fn has_scope_within(&self, length: usize) -> bool {
        self.scopes.first().is_some_and(|(known, _)| *known <= length)
    }

    /// A scope for the first `length` items. `launcher` is that of what came before them all.
    pub fn scope(
        &mut self,
        length: usize,
        name: &BString,
        launcher: Option<ScopeId>,
        recording: &mut PendingRecording,
        tree: &Tree,
    ) -> Option<ScopeId> {
        let place = self.scopes.partition_point(|(known, _)| *known <= length);
        let (start, before) = match place.checked_sub(1) {
            Some(last) => (self.scopes[last].0, Some((self.scopes[last].1, Relation::Floor))),
            None => (0, launcher.map(|scope| (scope, Relation::Launcher))),
        };
        if start == length {
            return before.map(|(scope, _)| scope);
        }
        let scope = recording.scope(ScopeKind::Process, name.clone());
        let before = before.map(|(scope, relation)| ScopeEntry::Use(scope, relation));
        recording.send(
            scope,
            self.items[start..length].iter().copied().chain(before).collect(),
            tree,
        );
        self.scopes.insert(place, (length, scope));
        Some(scope)
    }
}
