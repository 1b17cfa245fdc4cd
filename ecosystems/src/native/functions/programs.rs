//! The programs of a recording whose functions were watched, and the parts that a call leads to.

use hashbrown::{HashMap, HashSet};
use rtrace_collector::FactStore;
use rtrace_model::{Code, Fact, FactId, ScopeId};

use super::table::{MachineFunction, watched_parts};
use crate::native::machine::{Parts, names};

/// The stored scope of a program, and an address in it.
pub type Place = (ScopeId, u32);
/// The same with the number of a part.
pub type PartId = (ScopeId, usize);

pub struct Program {
    pub parts: Parts,
    /// Of the whole file.
    fact: Fact,
    by_site: HashMap<u64, usize>,
    /// For each part, whether it has a breakpoint.
    is_watched: Vec<bool>,
}

#[derive(Default)]
pub struct Programs {
    all: HashMap<ScopeId, Program>,
    /// What the libraries export.
    exported: HashMap<String, Vec<PartId>>,
    facts: HashMap<PartId, FactId>,
    have_thread_locals: bool,
}

impl Programs {
    pub fn add(&mut self, scope: ScopeId, fact: Fact, parts: Parts, functions: &[MachineFunction]) {
        let is_watched = watched_parts(&parts, functions);
        let by_site = functions.iter().map(|it| (it.site, it.part)).collect();
        let is_library = parts.image.section(".interp").is_none();
        for (part, symbol) in parts.image.symbols.iter().enumerate().filter(|_| is_library) {
            symbol
                .exported
                .iter()
                .for_each(|name| self.exported.entry_ref(name).or_default().push((scope, part)));
        }
        self.have_thread_locals |=
            parts.image.thread_locals.0.iter().any(|it| !names::is_plumbing(&it.0));
        self.all.insert(scope, Program { parts, fact, by_site, is_watched });
    }

    pub fn has(&self, program: ScopeId) -> bool {
        self.all.contains_key(&program)
    }

    pub fn get(&self, program: ScopeId) -> &Program {
        &self.all[&program]
    }

    pub fn exports(&self, name: &str) -> bool {
        self.exported.contains_key(name)
    }

    pub fn have_thread_locals(&self) -> bool {
        self.have_thread_locals
    }

    pub fn key_at(&self, (program, address): Place) -> Option<&str> {
        let parts = &self.all.get(&program)?.parts;
        Some(parts.key(parts.image.symbol_at(address.into())?))
    }

    pub fn parts_at(&self, sites: &[Place]) -> Vec<PartId> {
        let part = |(program, site): &Place| {
            Some((*program, *self.all.get(program)?.by_site.get(&u64::from(*site))?))
        };
        sites.iter().filter_map(part).collect()
    }

    /// These parts, and all that they lead to with no breakpoint on the way.
    pub fn reach(&self, mut pending: Vec<PartId>, goes_beside: bool) -> HashSet<PartId> {
        let mut found = HashSet::from_iter(pending.iter().copied());
        while let Some((scope, part)) = pending.pop() {
            let Program { parts, is_watched, .. } = self.get(scope);
            let own = parts.next(part, is_watched, goes_beside).map(|used| (scope, used));
            // A library's variable may stand in for one of the same name here.
            let variable = parts.image.symbols.get(part).filter(|it| !it.is_code);
            let names = parts.bodies[part]
                .imports
                .iter()
                .chain(variable.into_iter().flat_map(|it| &it.exported));
            let others = names.filter_map(|name| self.exported.get(name)).flatten().copied();
            let others = others.filter(|(scope, part)| !self.get(*scope).is_watched[*part]);
            pending.extend(own.chain(others).filter(|it| found.insert(*it)));
        }
        found
    }

    /// The facts about these parts, and about all that they lead to.
    pub fn facts(&mut self, store: &mut FactStore, starts: Vec<PartId>) -> Vec<FactId> {
        let mut reached = Vec::from_iter(self.reach(starts, true));
        reached.sort_unstable();
        let fact = |(scope, part): PartId| {
            *self.facts.entry((scope, part)).or_insert_with(|| {
                let Program { parts, fact, .. } = &self.all[&scope];
                let (name, digest) = (parts.key(part), parts.bodies[part].digest());
                let may_vanish = names::is_plumbing(name) || names::is_initialiser(name);
                let code = Some(Box::new(Code::Compiled { name: name.into(), digest, may_vanish }));
                store.builder.fact(Fact { code, ..fact.clone() })
            })
        };
        reached.into_iter().map(fact).collect()
    }
}
