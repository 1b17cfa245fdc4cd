//! Narrows a change in a source file to the pieces of it that changed. `docs/narrowing.md` states
//! the rule.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use rtrace_model::*;

use super::declarations::{Edit, Reached, foreign_names};
use super::difference::{CHANGED, Difference, Place};
use super::question::Question;
use super::scripts::{CodeFile, code_files, scripts};

const OUTSIDE: &str = " outside its functions";

/// Drops the differences of the pieces that are the same. Returns who can reach each file's changed
/// declarations.
pub fn narrow(
    graph: &Graph,
    question: Question,
    differences: &mut BTreeMap<FactId, Difference>,
) -> Vec<Reached> {
    let sources = code_files(graph);
    let edits =
        sources.iter().filter_map(|(path, it)| narrow_one(*path, it, question, differences));
    let (edits, of_classes): (Vec<_>, Vec<_>) = edits.partition(|it| it.form() == Form::Script);
    of_classes.iter().for_each(|edit| mark_callers(edit, &sources, question, differences));
    mark_edits_of_bodies(graph, question.conventions, &sources, differences);
    if edits.is_empty() {
        return Vec::new();
    }
    let (scripts, foreign) = (scripts(&sources, question), foreign_names(graph));
    edits.into_iter().map(|edit| edit.follow(&scripts, &foreign, CHANGED)).collect()
}

/// In compiled classes, a method that is a declaration matters to the code that spells its name.
fn mark_callers(
    edit: &Edit,
    sources: &BTreeMap<PathId, CodeFile>,
    question: Question,
    differences: &mut BTreeMap<FactId, Difference>,
) {
    let is_class = |it: &&CodeFile| question.conventions.form(it.path) == Some(Form::Bytecode);
    for source in sources.values().filter(is_class) {
        let text = question.versions(source.path).and_then(|mut it| it.pop()).unwrap_or_default();
        let names = Vec::from_iter(edit.names().filter(|name| text.contains_str(name)));
        let outline = names.first().and_then(|_| question.conventions.outline(source.path, &text));
        let Some(outline) = outline else { continue };
        let spells = |piece: &Piece| names.iter().any(|name| piece.words.contains(*name));
        let is_concerned = |it: &Function| spells(&it.body) || names.contains(&&it.called_as);
        for (id, code) in &source.facts {
            let is_caller = match code {
                Code::TopLevel { .. } => spells(&outline.top),
                Code::Bodies(_) => outline.functions.values().any(is_concerned),
                Code::Function { name, .. } => {
                    outline.functions.get(name).is_some_and(is_concerned)
                }
                Code::Declarations(_) | Code::Described { .. } | Code::Compiled { .. } => false,
            };
            if is_caller {
                let link = format!("{} has code that spells that name", source.path);
                differences.entry(*id).or_insert_with(|| edit.difference(link));
            }
        }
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

/// Returns the declarations that differ.
fn narrow_one<'a>(
    path: PathId,
    source: &'a CodeFile,
    question: Question,
    differences: &mut BTreeMap<FactId, Difference>,
) -> Option<Edit<'a>> {
    let is_edited = |id: &FactId| differences.get(id).is_some_and(|it| it.is_edit_of(source.path));
    let edited = Vec::from_iter(source.facts.iter().filter(|(id, _)| is_edited(id)));
    edited.first()?;
    let texts = question.versions(source.path)?;
    let outlines = texts.iter().map(|text| question.conventions.outline(source.path, text));
    let outlines = outlines.collect::<Option<Vec<_>>>()?;
    let mut edit = Edit::of(path, source, question.conventions.language(source.path)?);
    for (id, code) in edited {
        let is_same = outlines.iter().all(|now| holds(code, now));
        // Where the rest of the top level differs, all who use the file are selected anyway.
        if let (Code::TopLevel { declarations, .. }, true) = (code, is_same) {
            outlines.iter().for_each(|now| edit.compare(declarations, now));
        }
        if is_same {
            differences.remove(id);
        } else if let Some(difference) = differences.get_mut(id) {
            describe(difference, code, &outlines);
        }
    }
    (!edit.is_empty()).then_some(edit)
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
        Code::Described { part: Description::Entry, name, .. } => {
            (Place::Description, format!(" in {name}"), None)
        }
        Code::Described { part: Description::Types, name, .. } if name.is_empty() => (
            Place::Description,
            " outside its comments".into(),
            Some("the runner checks that file's types"),
        ),
        Code::Described { part: Description::Types, .. } => (
            Place::Description,
            " in its global types".into(),
            Some("the runner checks types, and any file may use those"),
        ),
        Code::Described { part, name, .. } => {
            let what = if *part == Description::Shape {
                "the signature or members"
            } else {
                "the documentation"
            };
            let whose = if name.is_empty() || name == Description::ANY {
                String::new()
            } else {
                format!(" of {name}")
            };
            (Place::Description, format!(" in {what}{whose}"), Some("that is read by reflection"))
        }
        Code::Function { name, .. } | Code::Compiled { name, .. } => {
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
        Code::Described { part, name, .. } => *then == now.described(*part, name),
        Code::Function { name, .. } => now.function(name).as_ref() == Some(then),
        Code::Compiled { .. } => false,
    }
}
