//! What the tests of one process hand on to each other in memory. `docs/native.md` states the rule.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use rtrace_collector::FactStore;
use rtrace_model::{Contents, Effect, Names, Note, Relation, ScopeId, ScopeKind, Use};

use super::programs::{Place, Programs};
use super::table::is_holder;
use crate::native::machine::{THREAD_LOCAL, names};

/// Every test can reach these. `cases.c` has the name too.
const SETTINGS: &str = "(settings)";
const SETTERS: &str =
    "setlocale uselocale umask signal sigaction setrlimit fesetround _ZNSt6locale6globalERKS_";
const RANDOM: &str = "srand rand srandom random srand48 drand48 lrand48 mrand48";

/// From the observer: one of several tests in a process has ended.
pub struct Case {
    pub process: u64,
    pub scope: ScopeId,
    pub calls: Vec<Place>,
    /// Since the last case, those that any later one may make unseen.
    pub floor: Vec<Place>,
    /// The variables that differ or cannot be seen into, with which it is. `None` if none was compared.
    pub left: Option<Vec<(Place, bool)>>,
    pub changed_settings: bool,
}

/// From the observer: the process has no more tests.
pub struct Ended(pub u64);

/// Some holders, by their keys.
#[derive(Default)]
struct Reached {
    all: BTreeSet<String>,
    /// Those that no scan can see into.
    unseen: BTreeSet<String>,
}

/// One process.
#[derive(Default)]
pub struct Memory {
    floor: Reached,
    /// For each holder that a test has changed, the scope of all that went into it.
    carriers: HashMap<String, ScopeId>,
}

impl Reached {
    fn add(&mut self, programs: &Programs, calls: &[Place]) {
        for (program, part) in programs.reach(programs.parts_at(calls), false) {
            let parts = &programs.get(program).parts;
            let Some(symbol) = parts.image.symbols.get(part) else { continue };
            self.all.extend(is_holder(symbol).then(|| symbol.key.clone()));
            let is_own =
                !names::is_of_a_framework(&symbol.key) && !names::is_of_a_tool(&symbol.key);
            for import in parts.bodies[part].imports.iter().filter(|_| is_own) {
                let is_in = |list: &str| list.split(' ').any(|it| it == import);
                self.unseen.extend(match parts.providers.get(import) {
                    Some(library) if !programs.exports(import) => Some(format!("({library})")),
                    _ if import == THREAD_LOCAL && programs.have_thread_locals() => {
                        Some("(thread-locals)".into())
                    }
                    _ if names::is_standard(&symbol.key) => None,
                    _ if is_in(SETTERS) => Some(SETTINGS.into()),
                    _ => is_in(RANDOM).then(|| "(rand)".into()),
                });
            }
        }
    }
}

fn readable(key: &str) -> String {
    match key.strip_prefix('(').and_then(|it| it.strip_suffix(')')) {
        Some("settings") => "the process's settings".into(),
        Some(name) => format!("the state of {name}"),
        None => names::readable(key),
    }
}

impl Memory {
    pub fn add(&mut self, store: &mut FactStore, programs: &Programs, case: &Case) {
        self.floor.add(programs, &case.floor);
        let mut own = Reached::default();
        own.add(programs, &case.calls);
        // What a set-up has changed for good is on the floor already.
        self.floor.unseen.remove(SETTINGS);
        let mut written = &own.unseen | &self.floor.unseen;
        let mut reached = &(&own.all | &self.floor.all) | &written;
        match &case.left {
            None => written.clone_from(&reached),
            Some(left) => {
                let keys = left.iter().filter_map(|(place, has_changed)| {
                    Some((programs.key_at(*place)?, has_changed))
                });
                written.extend(
                    keys.filter(|(key, has_changed)| **has_changed || reached.contains(*key))
                        .map(|it| it.0.into()),
                );
            }
        }
        written.extend(case.changed_settings.then(|| SETTINGS.into()));
        reached.insert(SETTINGS.into());

        let test = store.stored_scope(case.scope);
        let carried = reached.iter().filter_map(|key| self.carriers.get(key));
        let uses = carried.map(|scope| Use { scope: *scope, relation: Relation::Cache }).collect();
        let mut notes = vec![
            Note::new(Note::NAMED, Names::from_iter(&reached).stored()),
            Note::new(Note::IN_MEMORY, ""),
        ];
        for key in written {
            let (holder, slot) = (readable(&key), key.as_str().into());
            let scope = store.builder.scope(ScopeKind::Cache, holder.as_str().into());
            // The test itself has what it could reach.
            let earlier =
                self.carriers.insert(key.clone(), scope).filter(|_| !reached.contains(&key));
            let uses = [test]
                .into_iter()
                .chain(earlier)
                .map(|scope| Use { scope, relation: Relation::Declared });
            store.builder.extend(
                scope,
                Vec::new(),
                Contents { uses: uses.collect(), ..Contents::default() },
            );
            let effect = Effect { slot, holder: holder.into(), ..Effect::default() };
            notes.push(Note::new(Note::WROTE, effect.stored()));
        }
        store.builder.extend(test, Vec::new(), Contents { uses, notes, ..Contents::default() });
    }
}
