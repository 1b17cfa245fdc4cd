//! Where a file came from: a traced build, a build's metadata, or a tracked file that it copies.

use std::path::Path;

use bstr::{BString, ByteSlice};
use rtrace_model::*;

use super::inputs::Inputs;
use super::installed::is_compiled;
use super::source::Answer;
use super::store::{FactStore, Origin, Origins};
use crate::observation::Observation;

impl FactStore<'_> {
    /// For a file that was there before the run.
    pub fn origin(&mut self, stored: &BString, place: &Path, fingerprint: &Fingerprint) -> Origin {
        let Some(hash) = fingerprint.hash() else { return (Provenance::Given, None) };
        let key = (stored.clone(), *hash);
        if let Some(known) = self.origins.known.get(&key) {
            return *known;
        }
        if self.origins.recorded.exist() && Project::is_inside(stored) {
            self.origins.read.insert(stored.clone(), fingerprint.clone());
        }
        // A file cannot be its own input, whatever the metadata says.
        self.origins.known.insert(key.clone(), (Provenance::Given, None));
        let found = self.find_origin(stored, place, hash);
        match found {
            (Provenance::Given | Provenance::Untracked, None) => {
                _ = self.origins.known.remove(&key)
            }
            _ => _ = self.origins.known.insert(key, found),
        }
        found
    }

    fn find_origin(&mut self, stored: &BString, place: &Path, hash: &[u8; 32]) -> Origin {
        let conventions = self.settings.conventions;
        let tracked =
            Project::is_inside(stored).then(|| self.fingerprints.baseline.tracked()).flatten();
        let is_tracked = tracked.map(|tracked| tracked.contains_key(stored));
        let is_installed = is_tracked != Some(true) && self.is_installed(place);
        if let Some(origin) =
            self.origins.recorded.find(stored, hash, || is_compiled(place, conventions))
        {
            let Origins { recorded, read, .. } = &mut self.origins;
            // A build reads such an archive to update it, but replaces what was compiled again.
            let newer = |path: &[u8]| read.get(path.as_bstr()).cloned();
            let newer = conventions.names(|it| it.updated_in_place, stored).then_some(&newer as _);
            let origin = recorded.import(origin, &mut self.builder, newer);
            // A package can be upgraded with no change to what it was installed from.
            let provenance = if is_installed { Provenance::Given } else { Provenance::Generated };
            return (provenance, Some(self.with_untraced_inputs(origin, stored, place)));
        }
        if is_tracked == Some(true) {
            return (Provenance::Given, None);
        }
        let is_compiled = !is_installed && is_compiled(place, conventions);
        if !is_installed && let Some(inputs) = self.complete_inputs(place, is_compiled) {
            let origin = self.store_inputs(stored, place, &inputs);
            self.note_inferred(origin, place, hash, None);
            return (Provenance::Generated, Some(origin));
        }
        // Being a copy only ever adds a dependency, since equal bytes may be chance.
        let copied = self.copied_from(stored, place, is_installed);
        let provenance = match (is_compiled && copied.is_empty(), is_tracked) {
            (true, _) => Provenance::UntrackedCode,
            (false, Some(false)) if !is_installed => Provenance::Untracked,
            _ => Provenance::Given,
        };
        if provenance == Provenance::Untracked && copied.is_empty() {
            let inputs = self.guess_inputs(place, false);
            let origin = inputs.map(|inputs| self.store_inputs(stored, place, &inputs));
            return (provenance, origin.inspect(|it| self.note_inferred(*it, place, hash, None)));
        }
        let inputs = Inputs { build_files: copied, ..Inputs::default() };
        (
            provenance,
            (!inputs.build_files.is_empty()).then(|| self.store_inputs(stored, place, &inputs)),
        )
    }

    /// `None` unless a build's metadata covers all that went into the file.
    fn complete_inputs(&mut self, file: &Path, is_compiled: bool) -> Option<Inputs> {
        for source in &mut self.origins.sources {
            match source.inputs(&self.checkout, file, is_compiled) {
                Answer::NotMine => {}
                Answer::Incomplete => return None,
                Answer::Complete(inputs) => return Some(*inputs),
            }
        }
        is_compiled.then(|| self.guess_inputs(file, true))?
    }

    fn guess_inputs(&mut self, file: &Path, is_compiled: bool) -> Option<Inputs> {
        let mut sources = self.origins.sources.iter_mut();
        sources.find_map(|source| source.guess_inputs(&self.checkout, file, is_compiled))
    }

    fn untraced_inputs(&mut self, file: &Path, is_fresh: bool) -> Option<Inputs> {
        let mut sources = self.origins.sources.iter_mut().filter(|_| !self.settings.is_build());
        sources.find_map(|source| source.untraced_inputs(&self.checkout, file, is_fresh))
    }

    /// Adds what an incremental build did not read again to the origin from its trace.
    fn with_untraced_inputs(&mut self, traced: ScopeId, stored: &BString, place: &Path) -> ScopeId {
        let Some(inputs) = self.untraced_inputs(place, false) else { return traced };
        let scope = self.store_inputs(stored, place, &inputs);
        let uses = vec![Use { scope: traced, relation: Relation::Declared }];
        self.builder.extend(scope, Vec::new(), Contents { uses, ..Contents::default() });
        scope
    }

    /// As `with_untraced_inputs`, for a program that this run built.
    pub(super) fn origin_of_fresh_program(
        &mut self,
        observed: &Observation,
        stored: &BString,
        place: &Path,
    ) -> Option<ScopeId> {
        if observed.kind != AccessKind::Exec {
            return None;
        }
        let inputs = self.untraced_inputs(place, true)?;
        Some(self.store_inputs(stored, place, &inputs))
    }
}
