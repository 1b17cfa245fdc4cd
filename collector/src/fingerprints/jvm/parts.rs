//! What a test depends on for one class, or for one entry of a JAR. `docs/narrowing.md` states the rule.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rtrace_model::*;

use super::scopes::Part as Input;
use super::{DESCRIPTORS, within_archive};
use crate::fingerprints::Fingerprints;
use crate::fingerprints::inferred::Role;
use crate::jvm_layout::{self, Place, has_extension, is_archive};
use crate::ledger::{Observation, Part, Usage};

/// A class file or an archive that was read.
#[derive(Clone)]
pub struct CodeFile {
    path: PathBuf,
    fact: Fact,
    generated: bool,
}

impl CodeFile {
    pub fn of(observed: &Observation, path: &Path, fact: &Fact) -> Option<Self> {
        (fact.kind == AccessKind::Read && (is_archive(path) || has_extension(path, &["class"])))
            .then(|| Self { path: path.into(), fact: fact.clone(), generated: observed.generated })
    }
}

impl Fingerprints<'_> {
    /// Where the part cannot be told from the rest, the scope uses `whole`.
    pub(in crate::fingerprints) fn part(&mut self, scope: ScopeId, whole: ScopeId, part: &Part) {
        let id = self.facts[part.file as usize];
        let narrowed = self.jvm.files.get(&id).cloned().and_then(|file| {
            let entry: Option<Box<[u8]>> = part.entry.as_ref().map(|entry| entry.as_slice().into());
            if file.fact.source == Provenance::Generated {
                let origin = self.origin_of_part(&file, part)?;
                let part = entry.or((part.usage == Usage::Names).then(|| Fact::NAMES.into()));
                if let Some(hash) = file.fact.fingerprint.hash().filter(|_| !file.generated) {
                    self.note_inferred(origin, &file.path, hash, part.as_deref());
                }
                let origin = Use { scope: origin, relation: Relation::Origin(file.fact.path) };
                return Some((Fact { part, ..file.fact }, vec![origin]));
            }
            let hash =
                file.fact.fingerprint.hash().filter(|_| !self.fact_origins.contains_key(&id));
            let outline = self.outlines.of(&file.path, hash?)?;
            let code = match &part.entry {
                Some(entry) => outline.function(&entry.to_str_lossy())?,
                None => outline.top_level(),
            };
            Some((Fact { part: entry, code: Some(code.into()), ..file.fact }, Vec::new()))
        });
        let (facts, uses) = match narrowed {
            Some((fact, uses)) => (vec![self.builder.fact(fact)], uses),
            None => (Vec::new(), vec![Use { scope: whole, relation: Relation::Declared }]),
        };
        self.builder.extend(scope, facts, Contents { uses, ..Contents::default() });
    }

    /// One entry of a tracked archive, or else the whole.
    pub(super) fn entry_of(&mut self, archive: &Path, entry: &[u8]) -> Option<FactId> {
        let whole = self.unchanged(archive, Role::Plain)?;
        let narrowed = self.jvm.files.get(&whole).cloned().and_then(|file| {
            let outline = self.outlines.of(archive, file.fact.fingerprint.hash()?)?;
            let code = outline.function(&entry.to_str_lossy())?;
            Some(Fact { part: Some(entry.into()), code: Some(code.into()), ..file.fact })
        });
        Some(narrowed.map_or(whole, |fact| self.builder.fact(fact)))
    }

    fn origin_of_part(&mut self, file: &CodeFile, part: &Part) -> Option<ScopeId> {
        let CodeFile { path, generated, .. } = file;
        let place = jvm_layout::place(&self.origins.checkout, path);
        let as_input = match part.usage {
            Usage::Members => Input::Shape,
            Usage::Code => Input::Code,
            _ => Input::Source,
        };
        if !is_archive(path) {
            let is_seen_to =
                matches!(&place, Place::Built(it) if self.jvm.up_to_date.contains(&it.set));
            return self.class(path, *generated || is_seen_to, as_input);
        }
        let archive = self.archive(path, &place, *generated)?;
        let entry = part.entry.as_ref().filter(|entry| !name_matches(entry, Some(DESCRIPTORS)));
        let Some(entry) = entry else { return Some(archive.names) };
        let (classes, copies) = within_archive(&self.sources(), path, entry);
        let inputs = copies.into_iter().map(|(_, file)| Input::Path(file));
        let inputs = Vec::from_iter(inputs.chain([Input::Build]));
        let is_fresh = *generated || self.jvm.up_to_date.contains(path);
        (classes.len() + inputs.len() > 1)
            .then(|| self.built_from(path, classes, as_input, inputs, is_fresh))
    }
}
