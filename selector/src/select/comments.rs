//! Finds the compiled sources in which nothing but comments has changed, and no code has moved.

use std::collections::BTreeMap;

use bstr::BStr;
use rtrace_model::{FactId, Form, Graph, PathId, Project};

use super::difference::Difference;
use super::edits::committed;
use super::question::Question;

/// Each costs two parses. With more, some surely have other changes.
const FILES: usize = 256;

pub fn mark(graph: &Graph, question: Question, differences: &mut BTreeMap<FactId, Difference>) {
    let mut edited: BTreeMap<(PathId, &[u8; 32]), Vec<FactId>> = BTreeMap::new();
    for (id, difference) in differences.iter() {
        let (fact, path) = (graph.fact(*id), graph.path(graph.fact(*id).path));
        if let Some(hash) = fact.fingerprint.hash()
            && fact.code.is_none()
            && difference.is_edit_of(path)
            && Project::is_inside(path)
            && question.conventions.form(path) == Some(Form::MachineCode)
        {
            edited.entry((fact.path, hash)).or_default().push(*id);
        }
    }
    if edited.len() > FILES {
        return;
    }
    let texts = committed(graph, question.project, edited.keys().map(|it| graph.path(it.0)));
    let is_same = |path: &BStr, hash: &[u8; 32]| {
        let language = question.conventions.language(path)?;
        let then = language.without_comments(texts.get(hash)?)?;
        let versions = question.versions(path)?;
        versions
            .iter()
            .all(|now| language.without_comments(now).as_ref() == Some(&then))
            .then_some(())
    };
    for (_, facts) in
        edited.iter().filter(|((path, hash), _)| is_same(graph.path(*path), hash).is_some())
    {
        facts
            .iter()
            .for_each(|id| _ = differences.entry(*id).and_modify(|it| it.only_in_comments = true));
    }
}
