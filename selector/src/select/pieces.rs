//! Narrows a change in a source file to the pieces of it that changed. `docs/narrowing.md` states
//! the rule.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use bstr::{BStr, BString, ByteSlice};
use rtrace_model::{
    AllConventions, Code, Digest, Fact, FactId, Form, Graph, Language, Outline, PathId, Piece,
};

use super::difference::{CHANGED, Difference, Place};
use super::edits;
use super::question::Question;

const OUTSIDE: &str = " outside its functions";

/// A file that was run as code.
struct CodeFile<'a> {
    path: &'a BStr,
    facts: Vec<(FactId, &'a Code)>,
}

pub fn narrow(graph: &Graph, question: Question, differences: &mut BTreeMap<FactId, Difference>) {
    let mut sources: BTreeMap<PathId, CodeFile> = BTreeMap::new();
    for (fact, id) in graph.facts.iter().zip(0..) {
        if let Some(code) = &fact.code {
            let new = || CodeFile { path: graph.path(fact.path), facts: Vec::new() };
            sources.entry(fact.path).or_insert_with(new).facts.push((id, code));
        }
    }
    let mut edits = Vec::new();
    for source in sources.values() {
        edits.extend(source.narrow(question, differences));
    }
    mark_edits_of_bodies(graph, question.conventions, &sources, differences);
    if edits.is_empty() {
        return;
    }
    let readers = Vec::from_iter(sources.values().filter_map(|source| {
        let language =
            question.conventions.language(source.path).filter(|it| it.form() == Form::Script)?;
        let text = question.versions(source.path).and_then(|mut it| it.pop());
        Some(Reader {
            source,
            conventions: question.conventions,
            language,
            text,
            outline: OnceCell::new(),
        })
    }));
    for mut edit in edits {
        while readers.iter().fold(false, |grew, reader| edit.follow_imports(reader) | grew) {}
        readers.iter().for_each(|reader| edit.mark_users(reader, differences));
    }
}

/// Call this once the differences of the pieces that are the same have been dropped.
fn mark_edits_of_bodies(
    graph: &Graph,
    conventions: AllConventions,
    sources: &BTreeMap<PathId, CodeFile>,
    differences: &mut BTreeMap<FactId, Difference>,
) {
    let has_same_top = |whole: &Fact, source: &CodeFile| {
        let is_it = |(id, code): &&(FactId, &Code)| {
            matches!(code, Code::TopLevel { .. })
                && graph.fact(*id).fingerprint.hash() == whole.fingerprint.hash()
        };
        let mut tops = source.facts.iter().filter(is_it).peekable();
        tops.peek().is_some() && tops.all(|(id, _)| !differences.contains_key(id))
    };
    let is_in_bodies = |(id, difference): &(&FactId, &Difference)| {
        let whole = graph.fact(**id);
        whole.code.is_none()
            && difference.is_edit_of(graph.path(whole.path))
            && conventions.form(&difference.path) == Some(Form::MachineCode)
            && sources.get(&whole.path).is_some_and(|source| has_same_top(whole, source))
    };
    for id in Vec::from_iter(differences.iter().filter(is_in_bodies).map(|(id, _)| *id)) {
        differences.entry(id).and_modify(|difference| difference.only_in_bodies = true);
    }
}

impl CodeFile<'_> {
    /// Drops the differences of the pieces that are the same. Returns the declarations that are not.
    fn narrow(
        &self,
        question: Question,
        differences: &mut BTreeMap<FactId, Difference>,
    ) -> Option<Edit> {
        let is_edited =
            |id: &FactId| differences.get(id).is_some_and(|it| it.is_edit_of(self.path));
        let edited = Vec::from_iter(self.facts.iter().filter(|(id, _)| is_edited(id)));
        edited.first()?;
        let texts = question.versions(self.path)?;
        let outlines = texts.iter().map(|text| question.conventions.outline(self.path, text));
        let outlines = outlines.collect::<Option<Vec<_>>>()?;
        let mut edit = Edit::of(self.path, question.conventions.language(self.path)?);
        for (id, code) in edited {
            if let Code::TopLevel { declarations, digest } = code {
                edit.is_beside_them |= outlines.iter().any(|now| now.top.digest != *digest);
                outlines.iter().for_each(|now| edit.compare(declarations, now));
            }
            if outlines.iter().all(|now| holds(code, now)) {
                differences.remove(id);
            } else if let Some(difference) = differences.get_mut(id) {
                describe(difference, code, &outlines);
            }
        }
        (!edit.names.is_empty()).then_some(edit)
    }
}

/// Where the fact covers many pieces, `edits` may find better words.
fn describe(difference: &mut Difference, code: &Code, now: &[Outline]) {
    let (place, detail, link) = match code {
        Code::TopLevel { .. } => (
            Place::TopLevel,
            OUTSIDE.into(),
            Some("that is in no function's body, so it counts for the whole file"),
        ),
        Code::Declarations(_) => (
            Place::AllDeclarations,
            " in a declaration".into(),
            Some("any name in that file may be looked up"),
        ),
        Code::Bodies(_) => (
            Place::AllFunctions,
            " in a function".into(),
            Some("the recording does not tell that file's functions apart"),
        ),
        Code::Function { name, .. } => {
            let detail = match now.last().and_then(|now| now.functions.get(name)) {
                None => format!(" in the removed definition of {name}"),
                Some(entry) if entry.lines.is_none() => format!(" in the entry {name}"),
                Some(_) => format!(" in the function {name}"),
            };
            (Place::Function, detail, None)
        }
    };
    (difference.place, difference.detail) = (Some(place), detail);
    difference.link = link.map(String::from);
}

fn holds(then: &Code, now: &Outline) -> bool {
    match then {
        Code::TopLevel { digest, .. } => *digest == now.top.digest,
        Code::Declarations(_) => *then == now.all_declarations(),
        Code::Bodies(_) => *then == now.all_bodies(),
        Code::Function { name, .. } => now.function(name).as_ref() == Some(then),
    }
}

/// A source as it is now. Most never need to be parsed.
struct Reader<'a> {
    source: &'a CodeFile<'a>,
    conventions: AllConventions,
    language: &'static dyn Language,
    text: Option<Vec<u8>>,
    outline: OnceCell<Option<Outline>>,
}

impl Reader<'_> {
    fn outline(&self) -> Option<&Outline> {
        self.outline
            .get_or_init(|| self.conventions.outline(self.source.path, self.text.as_ref()?))
            .as_ref()
    }
}

/// The changed declarations of one file, and the names by which other code can reach them.
struct Edit {
    path: BString,
    /// As they are in the file, each with the words for it.
    declared: BTreeMap<String, String>,
    /// With their aliases.
    names: BTreeSet<String>,
    /// Those that came or went, so that to import one works or fails.
    unsteady: BTreeSet<String>,
    /// The modules and packages that hold one of the names.
    holders: BTreeSet<String>,
    /// The rest of the top level changed, and a declaration may differ only in what comes before it.
    is_beside_them: bool,
}

impl Edit {
    fn of(path: &BStr, language: &dyn Language) -> Self {
        let none = BTreeSet::new;
        let holders = BTreeSet::from_iter(language.module_names(path));
        Self {
            path: path.into(),
            declared: BTreeMap::new(),
            names: none(),
            unsteady: none(),
            holders,
            is_beside_them: false,
        }
    }

    fn compare(&mut self, then: &[(String, Digest)], now: &Outline) {
        let then = BTreeMap::from_iter(then.iter().map(|(name, digest)| (name, digest)));
        for name in then.keys().copied().chain(now.declarations.keys()) {
            let (then, outline, now) = (then.get(name).copied(), now, now.declarations.get(name));
            if then != now.map(|piece| &piece.digest) {
                self.declared
                    .insert(name.clone(), edits::declaration(name, then.is_some(), outline));
                self.names.insert(name.clone());
                self.unsteady.extend((then.is_none() || now.is_none()).then(|| name.clone()));
            }
        }
    }

    fn may_concern(&self, reader: &Reader) -> bool {
        let words = self.names.iter().chain(&self.holders).map(String::as_str);
        let mut words = words.chain(reader.language.reflection().iter().copied());
        reader.text.as_ref().is_none_or(|text| words.any(|word| text.contains_str(word)))
    }

    /// Whether it learned a name.
    fn follow_imports(&mut self, reader: &Reader) -> bool {
        let before = self.names.len() + self.holders.len();
        let outline = self.may_concern(reader).then(|| reader.outline()).flatten();
        for (theirs, here) in outline.into_iter().flat_map(|outline| &outline.imports) {
            if self.names.contains(theirs) {
                self.names.insert(here.clone());
                self.holders.extend(reader.language.module_names(reader.source.path));
            }
            if self.holders.contains(theirs) {
                self.holders.insert(here.clone());
            }
        }
        self.names.len() + self.holders.len() > before
    }

    fn reaches(&self, piece: &Piece) -> bool {
        piece.reflects
            || !piece.words.is_disjoint(&self.names)
            || !piece.values.is_disjoint(&self.holders)
    }

    /// How a function, or else the top level, of a file comes by one of the names.
    fn link(&self, path: &BStr, function: Option<&String>, outline: &Outline) -> String {
        let (user, piece) = match function {
            Some(name) if path == self.path && self.declared.contains_key(name) => {
                return format!("the function {name}");
            }
            Some(name) => {
                let body = outline.functions.get(name).map(|function| &function.body);
                (format!("the function {name} in {path}"), body)
            }
            None => (path.to_string(), Some(&outline.top)),
        };
        let named = piece.and_then(|piece| piece.words.intersection(&self.names).next());
        let imported = outline.imports.iter().map(|it| &it.0).find(|it| self.names.contains(*it));
        match (named, imported.filter(|_| function.is_none())) {
            (Some(name), _) => format!("{user} names {name}"),
            (_, Some(name)) => format!("{user} imports {name}"),
            _ if piece.is_some_and(|it| it.reflects) => format!("{user} can look up any name"),
            _ => format!("{user} can reach all of that module"),
        }
    }

    fn mark_users(&self, reader: &Reader, differences: &mut BTreeMap<FactId, Difference>) {
        let is_own = reader.source.path == self.path;
        if !is_own && !self.may_concern(reader) {
            return;
        }
        let is_user = |name: &String, outline: &Outline| {
            is_own && self.declared.contains_key(name)
                || outline.functions.get(name).is_none_or(|it| self.reaches(&it.body))
        };
        let uses_it = |code: &Code, outline: &Outline| match code {
            Code::TopLevel { .. } => {
                self.reaches(&outline.top)
                    || outline.imports.iter().any(|(name, _)| self.unsteady.contains(name))
            }
            Code::Declarations(_) => outline.imports.iter().any(|it| self.names.contains(&it.0)),
            Code::Bodies(_) => outline.functions.keys().any(|name| is_user(name, outline)),
            Code::Function { name, .. } => is_user(name, outline),
        };
        let (detail, step) = match self.is_beside_them {
            true => (OUTSIDE.into(), "that may change what its declarations mean -> "),
            false => (edits::within(&Vec::from_iter(self.declared.values().cloned())), ""),
        };
        let link = |code: &Code, outline: &Outline| {
            let function = match code {
                Code::Function { name, .. } => Some(name),
                Code::Bodies(_) => outline.functions.keys().find(|name| is_user(name, outline)),
                _ => None,
            };
            format!("{step}{}", self.link(reader.source.path, function, outline))
        };
        for (id, code) in &reader.source.facts {
            if reader.outline().is_none_or(|outline| uses_it(code, outline)) {
                let unread =
                    || format!("{} cannot be parsed, and may use that", reader.source.path);
                differences.entry(*id).or_insert_with(|| Difference {
                    detail: detail.clone(),
                    place: Some(Place::Declaration),
                    link: Some(reader.outline().map_or_else(unread, |it| link(code, it))),
                    ..Difference::new(&self.path, CHANGED)
                });
            }
        }
    }
}
