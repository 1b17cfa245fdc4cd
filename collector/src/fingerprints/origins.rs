//! Where a file came from: a traced build, a build's metadata, or a tracked file that it copies.

use std::path::Path;
use std::rc::Rc;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_model::*;

use super::copies::Copies;
use super::inferred::Inferred;
use super::metadata::{Inputs, Metadata};
use super::provenance::{self, Installed};
use super::recorded::Recorded;
use super::{Fingerprints, Purpose};
use crate::checkout::Checkout;
use crate::ledger::Observation;

pub struct Origins<'a> {
    pub(super) checkout: Rc<Checkout>,
    pub(super) inferred: Inferred,
    pub(super) copies: Copies,
    recorded: Recorded<'a>,
    metadata: Metadata,
    provenance: Installed,
    /// A file is both read and loaded, and its origin is worked out once.
    known: HashMap<(BString, [u8; 32]), (Provenance, Option<ScopeId>)>,
    /// What this run has read, while earlier builds' archives may still be updated.
    read: HashMap<BString, Fingerprint>,
}

impl<'a> Origins<'a> {
    pub fn new(project: &Project, previous: &'a Graph) -> Self {
        let checkout = Rc::new(Checkout::at(project.root.clone()));
        Self {
            inferred: Inferred::default(),
            copies: Copies::default(),
            recorded: Recorded::new(previous),
            metadata: Metadata::new(checkout.clone()),
            provenance: Installed::new(project),
            known: HashMap::new(),
            read: HashMap::new(),
            checkout,
        }
    }

    pub fn is_installed(&mut self, place: &Path) -> bool {
        self.provenance.is_installed(place)
    }
}

impl Fingerprints<'_> {
    /// For a file that was there before the run.
    pub(super) fn origin(
        &mut self,
        stored: &BString,
        place: &Path,
        fingerprint: &Fingerprint,
    ) -> (Provenance, Option<ScopeId>) {
        let Some(hash) = fingerprint.hash() else { return (Provenance::Given, None) };
        let key = (stored.clone(), *hash);
        if let Some(known) = self.origins.known.get(&key) {
            return *known;
        }
        if !self.previous.outputs.is_empty() && Project::is_inside(stored) {
            self.origins.read.insert(stored.clone(), fingerprint.clone());
        }
        // A file cannot be its own input, whatever the metadata says.
        self.origins.known.insert(key.clone(), (Provenance::Given, None));
        let found = self.find_origin(stored, place, hash);
        match found {
            (Provenance::Given | Provenance::Untracked, None) => {
                drop(self.origins.known.remove(&key))
            }
            _ => drop(self.origins.known.insert(key, found)),
        }
        found
    }

    fn find_origin(
        &mut self,
        stored: &BString,
        place: &Path,
        hash: &[u8; 32],
    ) -> (Provenance, Option<ScopeId>) {
        let tracked = Project::is_inside(stored).then(|| self.prover.baseline.tracked()).flatten();
        let is_tracked = tracked.map(|tracked| tracked.contains_key(stored));
        let is_installed = is_tracked != Some(true) && self.origins.is_installed(place);
        if let Some(origin) =
            self.origins.recorded.find(stored, hash, || provenance::is_compiled(place))
        {
            let Origins { recorded, read, .. } = &mut self.origins;
            // `ar` reads the old archive to update it, but replaces what was compiled again.
            let newer = |path: &[u8]| read.get(path.as_bstr()).cloned();
            let newer = stored.ends_with(b".a").then_some(&newer as _);
            let origin = recorded.import(origin, &mut self.builder, newer);
            // A package can be upgraded with no change to what it was installed from.
            let source = if is_installed { Provenance::Given } else { Provenance::Generated };
            return (source, Some(self.with_cargo_inputs(origin, stored, place)));
        }
        if is_tracked == Some(true) {
            return (Provenance::Given, None);
        }
        let is_compiled = !is_installed && provenance::is_compiled(place);
        if !is_installed && let Some(inputs) = self.origins.metadata.inputs(place, is_compiled) {
            let origin = self.freeze(stored, place, &inputs);
            self.note_inferred(origin, place, hash, None);
            return (Provenance::Generated, Some(origin));
        }
        // Being a copy only ever adds a dependency, since equal bytes may be chance.
        let copied = self.copied_from(stored, place, is_installed);
        let source = match (is_compiled && copied.is_empty(), is_tracked) {
            (true, _) => Provenance::UntrackedCode,
            (false, Some(false)) if !is_installed => Provenance::Untracked,
            _ => Provenance::Given,
        };
        if source == Provenance::Untracked && copied.is_empty() {
            let inputs = self.origins.metadata.inputs_of_target(place);
            return (source, inputs.map(|inputs| self.freeze(stored, place, &inputs)));
        }
        let inputs = Inputs { build_files: copied, ..Inputs::default() };
        (source, (!inputs.build_files.is_empty()).then(|| self.freeze(stored, place, &inputs)))
    }

    /// An incremental cargo build does not run a build script again, so only the dep-info still
    /// knows what that read.
    fn with_cargo_inputs(&mut self, traced: ScopeId, stored: &BString, place: &Path) -> ScopeId {
        let is_run =
            self.settings.purpose != Purpose::Build && place.extension().is_none_or(|e| e == "so");
        let Some(inputs) = is_run.then(|| self.origins.metadata.cargo_inputs(place)).flatten()
        else {
            return traced;
        };
        let scope = self.freeze(stored, place, &inputs);
        let uses = vec![Use { scope: traced, relation: Relation::Declared }];
        self.builder.extend(scope, Vec::new(), Contents { uses, ..Contents::default() });
        scope
    }

    /// As `with_cargo_inputs`, for a program that this run built.
    pub(super) fn origin_of_fresh_program(
        &mut self,
        observed: &Observation,
        stored: &BString,
        place: &Path,
    ) -> Option<ScopeId> {
        if observed.kind != AccessKind::Exec || self.settings.purpose == Purpose::Build {
            return None;
        }
        let inputs = self.origins.metadata.fresh_cargo_inputs(place)?;
        Some(self.freeze(stored, place, &inputs))
    }
}
