//! From a function in machine code to all the functions in the sources that may have gone into it.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use indexmap::IndexMap;
use rtrace_model::{AllConventions, Form, Function, Outline};

use super::debug::{self, Dwarf, LineAndColumn, Unit};
use super::table::MachineFunction;
use crate::native::machine::Image;

/// An executable or library with debug information.
pub struct Program<'a> {
    pub dwarf: &'a Dwarf<'a>,
    pub functions: &'a [MachineFunction],
    pub image: &'a Image,
}

/// A position in [`Map::functions`].
pub type FunctionId = usize;
/// Gives the outline of a source in the project, with its true path.
type Outlines<'a> = &'a mut dyn FnMut(&Path) -> Option<(PathBuf, Rc<Outline>)>;

pub struct SourceFile {
    pub path: PathBuf,
    outline: Rc<Outline>,
    /// The start and the last line of each of its functions, in order.
    spans: Vec<(LineAndColumn, u32, FunctionId)>,
    /// The last brace of its last function, where gcc puts the code that initialises globals.
    end: Option<LineAndColumn>,
    /// It is some unit's main source.
    is_main: bool,
}

/// What an optimiser could see as it compiled a function.
struct View {
    /// `None` for all sources.
    sources: Option<HashSet<usize>>,
}

#[derive(Default)]
pub struct Map {
    pub sources: Vec<SourceFile>,
    /// Each with its source and its title there.
    pub functions: Vec<(usize, String)>,
    /// Those that any use of the program may depend on, since no breakpoint would tell.
    pub unwatched: BTreeSet<FunctionId>,
    /// By site: the functions whose lines it has, and the view of its unit if that is optimised.
    sites: HashMap<u64, (Vec<FunctionId>, Option<usize>)>,
    views: Vec<View>,
    by_word: HashMap<String, Vec<FunctionId>>,
    aliases: HashMap<String, BTreeSet<String>>,
}

impl Map {
    pub fn of(program: &Program, conventions: AllConventions, outline: Outlines) -> Option<Self> {
        let (units, mut map) =
            (debug::units(program.dwarf, program.image.abi).ok()?, Self::default());
        let files = map.add_sources(program, &units, conventions, outline);
        let mut parameters: HashMap<&Path, (usize, usize)> = HashMap::new();
        for unit in &units {
            let all = parameters.entry(&unit.source).or_default();
            *all = (all.0 + unit.parameters.0, all.1 + unit.parameters.1);
        }
        let code =
            program.functions.iter().flat_map(|it| it.code.iter().map(|code| (code, it.site)));
        let mut code = Vec::from_iter(code);
        code.sort_unstable_by_key(|(code, _)| code.start);
        // The parts of static functions with one name are claimed by them all.
        let sites_at = |address: u64| {
            let before =
                code[..code.partition_point(|(code, _)| code.start <= address)].iter().rev();
            before.take_while(move |(code, _)| code.contains(&address)).map(|(_, site)| *site)
        };

        let (mut traced, mut unwatched) = (HashSet::new(), Vec::new());
        for (unit, files) in units.iter().zip(&files) {
            let view = debug::is_optimised(&unit.producer, parameters[&*unit.source]).then(|| {
                let is_linked = unit.is_linked
                    || ["GIMPLE", "rustc"].iter().any(|it| unit.producer.contains_str(it));
                let sources = (!is_linked).then(|| files.iter().flatten().copied().collect());
                map.views.push(View { sources });
                map.views.len() - 1
            });
            for &(address, file, place) in &unit.lines {
                let Some(source) = files.get(file).copied().flatten() else { continue };
                for function in map.sources[source].functions_at(place) {
                    traced.insert(function);
                    unwatched
                        .extend(sites_at(address).next().is_none().then_some((function, view)));
                    for site in sites_at(address) {
                        let (functions, seen_by) = map.sites.entry(site).or_default();
                        *seen_by = seen_by.or(view);
                        if !functions.contains(&function) {
                            functions.push(function);
                        }
                    }
                }
            }
            if view.is_some() {
                let sources = files.iter().flatten().map(|source| &map.sources[*source]);
                let all = sources.flat_map(|source| &source.spans).map(|span| span.2);
                unwatched
                    .extend(all.filter(|it| map.function(*it).is_implicit).map(|it| (it, view)));
            }
        }
        let untraced = (0..map.functions.len()).filter(|function| !traced.contains(function));
        map.unwatched = map.with_folded(unwatched).into_iter().chain(untraced).collect();
        Some(map)
    }

    /// Gives the source of each file of each unit.
    fn add_sources(
        &mut self,
        program: &Program,
        units: &[Unit],
        conventions: AllConventions,
        outline: Outlines,
    ) -> Vec<Vec<Option<usize>>> {
        let mains: HashSet<&Path> = units.iter().map(|unit| unit.source.as_path()).collect();
        let known: HashSet<&[u8]> =
            mains.iter().filter_map(|it| Some(it.file_name()?.as_bytes())).collect();
        // Code with no debug information may hold a copy of any function in a header.
        let is_dark = |name: &&[u8]| {
            conventions.form(name) == Some(Form::MachineCode)
                && !known.contains(name)
                && *name != b"crtstuff.c"
        };
        let has_dark_code = program.image.sources.iter().any(|name| is_dark(&name.as_slice()));
        let (mut by_name, mut by_path) = (HashMap::new(), IndexMap::new());
        let mut find = |name: &Path| {
            let is_main = mains.contains(name);
            let is_rust = name.extension().is_some_and(|it| it == "rs");
            let (path, outline) =
                (is_main || is_rust || !has_dark_code).then(|| outline(name))??;
            let source =
                *by_path.entry(path.clone()).or_insert_with(|| self.add_source(path, outline));
            self.sources[source].is_main |= is_main;
            Some(source)
        };
        let mut of_unit = |unit: &Unit| {
            let source =
                |name: &PathBuf| *by_name.entry(name.clone()).or_insert_with(|| find(name));
            unit.files.iter().map(source).collect()
        };
        units.iter().map(&mut of_unit).collect()
    }

    fn add_source(&mut self, path: PathBuf, outline: Rc<Outline>) -> usize {
        let mut spans = Vec::new();
        for (title, function) in &outline.functions {
            let id = self.functions.len();
            self.functions.push((self.sources.len(), title.clone()));
            self.by_word.entry_ref(&function.called_as).or_default().push(id);
            spans.extend(
                function
                    .lines
                    .as_ref()
                    .map(|lines| ((*lines.start(), function.columns.0), *lines.end(), id)),
            );
        }
        for (name, words) in &outline.aliases {
            self.aliases.entry_ref(name).or_default().extend(words.iter().cloned());
        }
        spans.sort_unstable();
        let ends = outline
            .functions
            .values()
            .filter_map(|it| Some((*it.lines.as_ref()?.end(), it.columns.1)));
        self.sources.push(SourceFile { path, end: ends.max(), outline, spans, is_main: false });
        self.sources.len() - 1
    }

    fn function(&self, id: FunctionId) -> &Function {
        let (source, title) = &self.functions[id];
        &self.sources[*source].outline.functions[title]
    }

    pub fn functions_of(&self, sites: impl Iterator<Item = u64>) -> HashSet<FunctionId> {
        let found = sites.filter_map(|site| self.sites.get(&site));
        self.with_folded(found.flat_map(|(all, view)| all.iter().map(|it| (*it, *view))).collect())
    }

    /// Adds what these functions name, where an optimiser may have folded a call of it away.
    fn with_folded(&self, mut pending: Vec<(FunctionId, Option<usize>)>) -> HashSet<FunctionId> {
        let (mut found, mut followed) = (HashSet::new(), HashSet::new());
        while let Some((id, view)) = pending.pop() {
            found.insert(id);
            let function = self.function(id);
            let Some(view) = view else { continue };
            let is_in_view = |id: &&FunctionId| {
                let source = self.functions[**id].0;
                !self.sources[source].is_main
                    || self.views[view].sources.as_ref().is_none_or(|all| all.contains(&source))
            };
            let mut words = Vec::from_iter(&function.body.words);
            while let Some(word) = words.pop() {
                if followed.insert((word, view)) {
                    words.extend(self.aliases.get(word).into_iter().flatten());
                    let named = self.by_word.get(word).into_iter().flatten().filter(is_in_view);
                    pending.extend(named.map(|id| (*id, Some(view))));
                }
            }
        }
        found
    }
}

impl SourceFile {
    /// Functions do not nest here, but several may share a line.
    fn functions_at(&self, place: LineAndColumn) -> impl Iterator<Item = FunctionId> + '_ {
        let started = &self.spans[..self.spans.partition_point(|span| span.0 <= place)];
        started
            .iter()
            .rev()
            .take_while(move |span| span.1 >= place.0 && Some(place) != self.end)
            .map(|span| span.2)
    }
}
