//! From the breakpoints that a test hit to facts about the parts of its programs.

use std::any::Any;
use std::cell::RefCell;
use std::path::PathBuf;

use hashbrown::HashMap;
use rtrace_collector::{FactStore, Observation, Seen, SourceMap};
use rtrace_model::{AccessKind, Contents, Fact, FactId, Note, Provenance, ScopeId};
use rtrace_tracer::Inode;

use super::programs::{Place, Programs};
use super::sources::Sources;
use super::state::{Case, Ended, Memory};
use super::table;
use crate::native::machine::Parts;

/// From the observer: the scope holds this program as it ran.
pub struct WatchedProgram {
    pub scope: ScopeId,
    pub path: PathBuf,
    pub inode: Option<Inode>,
    /// The functions of its sources are wanted too.
    pub has_sources: bool,
}

/// From the observer: code that is not watched may use any name that the program exports.
pub struct Opened(pub ScopeId);

#[derive(Default)]
pub struct Compiled(RefCell<Known>);

#[derive(Default)]
struct Known {
    programs: Programs,
    sources: Sources,
    memories: HashMap<u64, Memory>,
    /// Some program looks up names as it runs, so the exports of all count.
    looks_up: bool,
    /// Until then, those whose exports do not count yet.
    closed: Vec<ScopeId>,
}

impl SourceMap for Compiled {
    fn receive(&self, store: &mut FactStore, message: &dyn Any) {
        let known = &mut *self.0.borrow_mut();
        if let Some(program) = message.downcast_ref() {
            known.add_program(store, program);
        } else if let Some(Opened(scope)) = message.downcast_ref() {
            known.open(store, store.stored_scope(*scope));
        } else if let Some(Ended(process)) = message.downcast_ref() {
            known.memories.remove(process);
        } else if let Some(case) = message.downcast_ref::<Case>() {
            let stored = |(scope, at): &Place| (store.stored_scope(*scope), *at);
            let [calls, floor] =
                [&case.calls, &case.floor].map(|it| it.iter().map(stored).collect());
            let left = case
                .left
                .as_ref()
                .map(|it| it.iter().map(|(at, how)| (stored(at), *how)).collect());
            let case = Case { calls, floor, left, ..*case };
            known.memories.entry(case.process).or_default().add(store, &known.programs, &case);
        }
    }

    fn called(&self, store: &mut FactStore, program: ScopeId, sites: &[u32]) -> Vec<FactId> {
        let Known { programs, sources, .. } = &mut *self.0.borrow_mut();
        let parts = programs.parts_at(&Vec::from_iter(sites.iter().map(|site| (program, *site))));
        [programs.facts(store, parts), sources.called(store, program, sites)].concat()
    }
}

impl Known {
    fn add_program(&mut self, store: &mut FactStore, program: &WatchedProgram) {
        let (WatchedProgram { path, inode, .. }, scope) =
            (program, store.stored_scope(program.scope));
        let parts = Parts::read(path, &store.settings.project.root);
        let functions = parts.as_ref().and_then(table::functions);
        let state = |inode: Inode| (inode.size, inode.changed);
        let is_same = path.metadata().ok().map(|now| state((&now).into())) == inode.map(state);
        // It then counts as a whole, which covers all that its tests could hand on.
        let (Some(parts), Some(functions), Some(inode), true) = (parts, functions, inode, is_same)
        else {
            return;
        };
        if program.has_sources {
            self.sources.add_program(store, scope, path, &functions, &parts.image);
        }
        let (stored, kind) = (store.shorten(path), AccessKind::Exec);
        let observed = Observation::new(path, kind, Seen::Inode(*inode));
        let fingerprint = store.fingerprints.fingerprint(&observed, &stored, path);
        let fact = Fact {
            provenance: Provenance::Generated,
            ..Fact::new(store.builder.path(&stored), kind, fingerprint)
        };
        let whole = parts.whole();
        self.looks_up |= parts.imports("dlsym") || parts.imports("dlvsym");
        self.programs.add(scope, fact, parts, &functions);
        let facts = self.programs.facts(store, vec![(scope, whole)]);
        store.builder.extend(
            scope,
            facts,
            Contents { notes: vec![Note::new(Note::COMPILED, "")], ..Contents::default() },
        );
        self.closed.push(scope);
        if self.looks_up {
            std::mem::take(&mut self.closed).into_iter().for_each(|it| self.open(store, it));
        }
    }

    fn open(&mut self, store: &mut FactStore, scope: ScopeId) {
        if self.programs.has(scope) {
            let exports = self.programs.get(scope).parts.exports();
            let facts = self.programs.facts(store, vec![(scope, exports)]);
            store.builder.extend(scope, facts, Contents::default());
        }
    }
}
