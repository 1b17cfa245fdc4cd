//! What a test depends on for one class, or for one entry of a JAR. `docs/java.md` states the rule.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use bstr::{BString, ByteSlice};
use rtrace_model::*;

use super::known::{CodeFile, Input, Mapper};
use super::outputs::{DESCRIPTORS, within_archive};
use crate::jvm::archive::Archive;
use crate::jvm::bytecode::Class;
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

    /// Empty if the class file does not say.
    fn lines_of(&mut self, path: &Path, part: &UsedEntry, method: &BString) -> Rc<BTreeSet<u32>> {
        let read = || {
            let bytes = match &part.entry {
                Some(entry) => Archive::open(path).and_then(|it| it.read(&entry.to_str_lossy())),
                None => std::fs::read(path).ok(),
            };
            let lines = bytes.and_then(|it| Class::parse(&it)).unwrap_or_default().lines;
            lines.into_iter().map(|(name, lines)| (name, Rc::new(lines))).collect()
        };
        let mut known = self.known.borrow_mut();
        let methods = known.lines.entry((path.into(), part.entry.clone())).or_insert_with(read);
        methods.get(&*method.to_str_lossy()).cloned().unwrap_or_default()
    }

    fn origin_of_part(&mut self, file: &CodeFile, part: &UsedEntry) -> Option<ScopeId> {
        let CodeFile { path, generated, .. } = file;
        let area = layout::area(&self.store.checkout, path);
        let lines = if let Usage::Method(name) = &part.usage {
            self.lines_of(path, part, name)
        } else {
            Rc::default()
        };
        let as_input = |source| match part.usage {
            Usage::Shape => Input::Shape(source),
            Usage::Members => Input::Members(source),
            Usage::Code => Input::Code(source),
            Usage::Method(_) => Input::Lines(source, lines.clone()),
            Usage::Names | Usage::Data => Input::Source(source),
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
