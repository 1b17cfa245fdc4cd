//! The files that were run as code, as they are now.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use bstr::{BStr, ByteSlice};
use rtrace_model::{AllConventions, Code, FactId, Form, Graph, Language, Outline, PathId, Piece};

use super::question::Question;

pub struct CodeFile<'a> {
    pub path: &'a BStr,
    pub facts: Vec<(FactId, &'a Code)>,
}

pub fn code_files(graph: &Graph) -> BTreeMap<PathId, CodeFile<'_>> {
    let mut sources: BTreeMap<PathId, CodeFile> = BTreeMap::new();
    for (fact, id) in graph.facts.iter().zip(0..) {
        if let Some(code) = fact.code.as_ref().filter(|_| !fact.is_compiled_part()) {
            let new = || CodeFile { path: graph.path(fact.path), facts: Vec::new() };
            sources.entry(fact.path).or_insert_with(new).facts.push((id, code));
        }
    }
    sources
}

/// A source whose declarations others reach by name. Most never need to be parsed.
pub struct Script<'a> {
    pub source: &'a CodeFile<'a>,
    pub language: &'static dyn Language,
    conventions: AllConventions,
    text: Option<Vec<u8>>,
    outline: OnceCell<Option<Outline>>,
}

pub fn scripts<'a>(
    sources: &'a BTreeMap<PathId, CodeFile<'a>>,
    question: Question,
) -> Vec<Script<'a>> {
    let conventions = question.conventions;
    let script = |source: &'a CodeFile<'a>| {
        let language = conventions.language(source.path).filter(|it| it.form() == Form::Script)?;
        let text = question.versions(source.path).and_then(|mut it| it.pop());
        Some(Script { source, language, conventions, text, outline: OnceCell::new() })
    };
    sources.values().filter_map(script).collect()
}

impl Script<'_> {
    pub fn outline(&self) -> Option<&Outline> {
        let parse = || self.conventions.outline(self.source.path, self.text.as_ref()?);
        self.outline.get_or_init(parse).as_ref()
    }

    pub fn module_name(&self) -> String {
        self.language.module_name(self.source.path)
    }

    /// Whether it may spell one of these words, or reach a name without spelling it.
    pub fn may_use<'w>(&self, words: impl Iterator<Item = &'w String>) -> bool {
        let Some(text) = &self.text else { return true };
        let reflects = || self.language.reflection().iter().any(|word| text.contains_str(word));
        words.into_iter().any(|word| text.contains_str(word)) || reflects()
    }

    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        let outline = self.outline().into_iter();
        outline.flat_map(|it| it.functions.values().map(|function| &function.body).chain([&it.top]))
    }
}
