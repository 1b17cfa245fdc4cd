//! From the breakpoints that a test hit to facts about functions. `docs/narrowing.md` states the rule.

mod debug;
mod map;

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::HashMap;
use rtrace_model::{AccessKind, Code, Contents, Fact, FactId, ScopeId};
use rtrace_runners::functions::Program;
use rtrace_syntax::Outline;
use rtrace_tracer::Inode;

use self::map::{FunctionId, Map};
use super::Fingerprints;
use crate::ledger::{Observation, Piece, Seen};

#[derive(Default)]
pub struct Programs {
    maps: HashMap<ScopeId, Rc<Map>>,
    /// By true path. The fact is that of the source's top level.
    sources: HashMap<PathBuf, Option<(Fact, Rc<Outline>)>>,
    /// By source and title, which is empty for the top level.
    facts: HashMap<(PathBuf, String), FactId>,
}

impl Fingerprints<'_> {
    /// Selection leaves a change in a body to the functions only for the sources that this adds.
    pub(super) fn program(&mut self, scope: ScopeId, path: &Path, inode: Option<Inode>) {
        let root = self.settings.project.root.clone();
        let map = Program::read(path, &root, |program| {
            Map::of(program, &mut |name| self.native_source(name))
        });
        let state = |inode: Inode| (inode.size, inode.changed);
        let is_same = path.metadata().ok().map(|now| state((&now).into())) == inode.map(state);
        let Some(map) = map.flatten().filter(|_| is_same) else { return };
        let tops = Vec::from_iter(map.sources.iter().map(|source| self.piece(&source.path, "")));
        let facts = [tops, self.function_facts(&map, map.unwatched.iter().copied())].concat();
        self.builder.extend(scope, facts, Contents::default());
        self.programs.maps.insert(scope, map.into());
    }

    /// `calls` holds the scope of each program, and a site in it.
    pub(super) fn called(&mut self, mut calls: Vec<(ScopeId, u32)>) -> Vec<FactId> {
        calls.sort_unstable();
        let mut facts = Vec::new();
        for calls in calls.chunk_by(|one, other| one.0 == other.0) {
            if let Some(map) = self.programs.maps.get(&self.scopes[calls[0].0 as usize]).cloned() {
                let functions = map.functions_of(calls.iter().map(|(_, site)| u64::from(*site)));
                let functions = functions.into_iter().filter(|it| !map.unwatched.contains(it));
                facts.extend(self.function_facts(&map, functions));
            }
        }
        facts
    }

    fn function_facts(&mut self, map: &Map, all: impl Iterator<Item = FunctionId>) -> Vec<FactId> {
        let places = all.map(|function| &map.functions[function]);
        places.map(|(source, title)| self.piece(&map.sources[*source].path, title)).collect()
    }

    fn piece(&mut self, source: &Path, title: &str) -> FactId {
        let Programs { sources, facts, .. } = &mut self.programs;
        *facts.entry((source.into(), title.into())).or_insert_with(|| {
            let (top, outline) = sources[source].as_ref().expect("a map holds only these sources");
            let code: Option<Code> = outline.function(title);
            self.builder
                .fact(Fact { code: code.map(Box::new).or_else(|| top.code.clone()), ..top.clone() })
        })
    }

    /// A source of the project's that the run has not changed, and that no build makes.
    fn native_source(&mut self, name: &Path) -> Option<(PathBuf, Rc<Outline>)> {
        let root = &self.settings.project.root;
        let path = root.join(name).canonicalize().ok().filter(|path| path.starts_with(root))?;
        if !self.programs.sources.contains_key(&path) {
            let read = self.read_source(&path);
            self.programs.sources.insert(path.clone(), read);
        }
        let outline = self.programs.sources[&path].as_ref()?.1.clone();
        Some((path, outline))
    }

    fn read_source(&mut self, place: &Path) -> Option<(Fact, Rc<Outline>)> {
        let path = place.as_os_str().as_bytes();
        if !rtrace_syntax::is_native(path) || self.is_tracked(place) == Some(false) {
            return None;
        }
        let (stored, kind) = (self.settings.project.shorten(path), AccessKind::Read);
        let seen = Seen::Code(Piece::TopLevel);
        let observed =
            Observation { path: path.into(), now_at: None, kind, seen, generated: false };
        let fingerprint = self.prover.fingerprint(&observed, &stored, place);
        let outline = self.outlines.of(place, fingerprint.hash()?)?;
        let (path, code) = (self.builder.path(&stored), Some(outline.top_level().into()));
        Some((Fact { code, ..Fact::new(path, kind, fingerprint) }, outline))
    }
}
