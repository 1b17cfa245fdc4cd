//! What a test depends on for one class, or for one entry of a JAR. `docs/narrowing.md` states the rule.

use bstr::ByteSlice;
use rtrace_model::*;

use super::known::{CodeFile, Input, Mapper};
use super::outputs::{DESCRIPTORS, within_archive};
use crate::jvm::layout::{self, Area, is_archive};
use crate::jvm::messages::{ScopeOfEntry, Usage, UsedEntry};

impl Mapper<'_, '_> {
    /// Where the part cannot be told from the rest, the scope uses `whole`.
    pub(super) fn fill_entry(&mut self, ScopeOfEntry { scope, whole, used: part }: &ScopeOfEntry) {
        let [scope, whole] = [scope, whole].map(|scope| self.store.stored_scope(*scope));
        let id = self.store.stored_fact(part.file);
        let narrowed = self.code_file(id).and_then(|file| {
            let entry: Option<Box<[u8]>> = part.entry.as_ref().map(|entry| entry.as_slice().into());
            if file.fact.provenance == Provenance::Generated {
                let origin = self.origin_of_part(&file, part)?;
                let part = entry.or((part.usage == Usage::Names).then(|| Fact::NAMES.into()));
                if let Some(hash) = file.fact.fingerprint.hash().filter(|_| !file.generated) {
                    self.store.note_inferred(origin, &file.path, hash, part.as_deref());
                }
                let origin = Use { scope: origin, relation: Relation::Origin(file.fact.path) };
                return Some((Fact { part, ..file.fact }, vec![origin]));
            }
            let hash = file.fact.fingerprint.hash().filter(|_| !self.store.has_origin(id));
            let outline = self.store.outlines.of(&file.path, hash?)?;
            let code = match &part.entry {
                Some(entry) => outline.function(&entry.to_str_lossy())?,
                None => outline.top_level(),
            };
            Some((Fact { part: entry, code: Some(code.into()), ..file.fact }, Vec::new()))
        });
        let (facts, uses) = match narrowed {
            Some((fact, uses)) => (vec![self.store.builder.fact(fact)], uses),
            None => (Vec::new(), vec![Use { scope: whole, relation: Relation::Declared }]),
        };
        self.store.builder.extend(scope, facts, Contents { uses, ..Contents::default() });
    }

    fn origin_of_part(&mut self, file: &CodeFile, part: &UsedEntry) -> Option<ScopeId> {
        let CodeFile { path, generated, .. } = file;
        let area = layout::area(&self.store.checkout, path);
        let as_input = match part.usage {
            Usage::Members => Input::Shape,
            Usage::Code => Input::Code,
            _ => Input::Source,
        };
        if !is_archive(path) {
            let is_seen_to = matches!(&area, Area::Built(it) if self.known.borrow().up_to_date.contains(&it.set));
            return self.class(path, *generated || is_seen_to, as_input);
        }
        let archive = self.archive(path, &area, *generated)?;
        let entry = part.entry.as_ref().filter(|entry| !name_matches(entry, Some(DESCRIPTORS)));
        let Some(entry) = entry else { return Some(archive.names) };
        let (classes, copies) = within_archive(&self.sources(), path, entry);
        let inputs = copies.into_iter().map(|(_, file)| Input::Path(file));
        let inputs = Vec::from_iter(inputs.chain([Input::Build]));
        let is_fresh = *generated || self.known.borrow().up_to_date.contains(path);
        (classes.len() + inputs.len() > 1)
            .then(|| self.built_from(path, classes, as_input, inputs, is_fresh))
    }
}
