//! From the breakpoints that a test hit to facts about the functions of the project's sources.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::HashMap;
use rtrace_collector::{CodePart, FactStore, Observation, Seen};
use rtrace_model::{AccessKind, Contents, Fact, FactId, Form, Outline, ScopeId};

use super::debug;
use super::map::{FunctionId, Map, Program};
use super::table::MachineFunction;
use crate::native::machine::Image;

#[derive(Default)]
pub struct Sources {
    maps: HashMap<ScopeId, Rc<Map>>,
    /// By true path. The fact is that of the source's top level.
    sources: HashMap<PathBuf, Option<(Fact, Rc<Outline>)>>,
    /// By source and title, which is empty for the top level.
    facts: HashMap<(PathBuf, String), FactId>,
}

impl Sources {
    pub fn called(
        &mut self,
        store: &mut FactStore,
        program: ScopeId,
        sites: &[u32],
    ) -> Vec<FactId> {
        let Some(map) = self.maps.get(&program).cloned() else { return Vec::new() };
        let functions = map.functions_of(sites.iter().map(|site| u64::from(*site)));
        self.function_facts(
            store,
            &map,
            functions.into_iter().filter(|it| !map.unwatched.contains(it)),
        )
    }

    /// Selection leaves a change in a body to the functions only for the sources that this adds.
    pub fn add_program(
        &mut self,
        store: &mut FactStore,
        scope: ScopeId,
        path: &Path,
        functions: &[MachineFunction],
        image: &Image,
    ) {
        let map = debug::read(path, |dwarf| {
            let program = Program { dwarf, functions, image };
            Map::of(&program, store.settings.conventions, &mut |name| self.source(store, name))
        });
        let Some(map) = map else { return };
        let mut facts =
            Vec::from_iter(map.sources.iter().map(|it| self.piece(store, &it.path, "")));
        facts.extend(self.function_facts(store, &map, map.unwatched.iter().copied()));
        store.builder.extend(scope, facts, Contents::default());
        self.maps.insert(scope, map.into());
    }

    fn function_facts(
        &mut self,
        store: &mut FactStore,
        map: &Map,
        all: impl Iterator<Item = FunctionId>,
    ) -> Vec<FactId> {
        let places = all.map(|function| &map.functions[function]);
        places.map(|(source, title)| self.piece(store, &map.sources[*source].path, title)).collect()
    }

    fn piece(&mut self, store: &mut FactStore, source: &Path, title: &str) -> FactId {
        *self.facts.entry((source.into(), title.into())).or_insert_with(|| {
            let (top, outline) =
                self.sources[source].as_ref().expect("a map holds only these sources");
            let code = outline.function(title).map(Box::new).or_else(|| top.code.clone());
            store.builder.fact(Fact { code, ..top.clone() })
        })
    }

    /// A source of the project's that the run has not changed, and that no build makes.
    fn source(&mut self, store: &mut FactStore, name: &Path) -> Option<(PathBuf, Rc<Outline>)> {
        let root = &store.settings.project.root;
        let path = root.join(name).canonicalize().ok().filter(|path| path.starts_with(root))?;
        let known =
            self.sources.entry_ref(path.as_path()).or_insert_with(|| read_source(store, &path));
        let outline = known.as_ref()?.1.clone();
        Some((path, outline))
    }
}

fn read_source(store: &mut FactStore, place: &Path) -> Option<(Fact, Rc<Outline>)> {
    let form = store.settings.conventions.form(place.as_os_str().as_bytes());
    if form != Some(Form::MachineCode) || store.is_tracked(place) == Some(false) {
        return None;
    }
    let (stored, kind) = (store.shorten(place), AccessKind::Read);
    let observed = Observation::new(place, kind, Seen::Code(CodePart::TopLevel));
    let fingerprint = store.fingerprints.fingerprint(&observed, &stored, place);
    let outline = store.outlines.of(place, fingerprint.hash()?)?;
    let (path, code) = (store.builder.path(&stored), Some(outline.top_level().into()));
    Some((Fact { code, ..Fact::new(path, kind, fingerprint) }, outline))
}
