//! What a process has touched outside any scope. It becomes scopes only if something depends on it.

use bstr::BString;
use indexmap::IndexSet;
use rtrace_model::{Relation, ScopeId, ScopeKind};

use crate::files::Tree;
use crate::ledger::{Item, Ledger};

#[derive(Default)]
pub struct Timeline {
    pub items: IndexSet<Item>,
    /// The scopes that stand for prefixes of `items`, by length.
    sealed: Vec<(usize, ScopeId)>,
}

impl Timeline {
    /// A scope for the first `length` items. `launcher` gives one for what came before them all.
    pub fn seal(
        &mut self,
        length: usize,
        name: &BString,
        launcher: impl FnOnce(&mut Ledger) -> Option<ScopeId>,
        ledger: &mut Ledger,
        tree: &Tree,
    ) -> Option<ScopeId> {
        let place = self.sealed.partition_point(|(sealed, _)| *sealed <= length);
        let (start, before) = match place.checked_sub(1) {
            Some(last) => (self.sealed[last].0, Some((self.sealed[last].1, Relation::Floor))),
            None => (0, launcher(ledger).map(|scope| (scope, Relation::Launcher))),
        };
        if start == length {
            return before.map(|(scope, _)| scope);
        }
        let scope = ledger.scope(ScopeKind::Process, name.clone());
        let before = before.map(|(scope, relation)| Item::Use(scope, relation));
        ledger.send(scope, self.items[start..length].iter().copied().chain(before).collect(), tree);
        self.sealed.insert(place, (length, scope));
        Some(scope)
    }
}
