//! Where a file came from: a traced build, a build's metadata, or a tracked file that it copies.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_index::internal::*;
use rtrace_index::{AccessKind, Fingerprint};

use super::metadata::{self, Inputs, Metadata};
use super::provenance::{self, Provenance};
use super::recorded::Recorded;
use super::{Fingerprints, Purpose};
use crate::ledger::{Observation, Seen};

pub struct Origins<'a> {
    recorded: Recorded<'a>,
    metadata: Metadata,
    provenance: Provenance,
    /// A file is both read and loaded, and its origin is worked out once.
    known: HashMap<(BString, [u8; 32]), (Source, Option<ScopeId>)>,
    inputs: HashMap<(PathBuf, Role), FactId>,
    by_size: Option<HashMap<u64, Vec<BString>>>,
    /// What this run has read, while earlier builds' archives may still be updated.
    read: HashMap<BString, Fingerprint>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Plain,
    Source,
    /// A source that is newer than what was built from it, which is therefore out of date.
    Stale,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

impl<'a> Origins<'a> {
    pub fn new(project: &Project, previous: &'a Graph) -> Self {
        Self {
            recorded: Recorded::new(previous),
            metadata: Metadata::new(&project.root),
            provenance: Provenance::default(),
            known: HashMap::new(),
            inputs: HashMap::new(),
            by_size: None,
            read: HashMap::new(),
        }
    }

    pub fn is_installed(&mut self, stored: &[u8], place: &Path) -> bool {
        self.provenance.is_installed(stored, place)
    }
}

impl Fingerprints<'_> {
    /// For a file that was there before the run.
    pub(super) fn origin(
        &mut self,
        stored: &BString,
        place: &Path,
        fingerprint: &Fingerprint,
    ) -> (Source, Option<ScopeId>) {
        let Some(hash) = fingerprint.hash() else { return (Source::Given, None) };
        let key = (stored.clone(), *hash);
        if let Some(known) = self.origins.known.get(&key) {
            return *known;
        }
        if !self.previous.outputs.is_empty() && Project::is_inside(stored) {
            self.origins.read.insert(stored.clone(), fingerprint.clone());
        }
        // A file cannot be its own input, whatever the metadata says.
        self.origins.known.insert(key.clone(), (Source::Given, None));
        let found = self.find_origin(stored, place, hash);
        match found {
            (Source::Given | Source::Untracked, None) => drop(self.origins.known.remove(&key)),
            _ => drop(self.origins.known.insert(key, found)),
        }
        found
    }

    fn find_origin(
        &mut self,
        stored: &BString,
        place: &Path,
        hash: &[u8; 32],
    ) -> (Source, Option<ScopeId>) {
        let tracked = Project::is_inside(stored).then(|| self.prover.baseline.tracked()).flatten();
        let is_tracked = tracked.map(|tracked| tracked.contains_key(stored));
        let is_installed =
            is_tracked != Some(true) && self.origins.provenance.is_installed(stored, place);
        if let Some(origin) =
            self.origins.recorded.find(stored, hash, || provenance::is_compiled(place))
        {
            let Origins { recorded, read, .. } = &mut self.origins;
            // `ar` reads the old archive to update it, but replaces what was compiled again.
            let newer = |path: &[u8]| read.get(path.as_bstr()).cloned();
            let newer = stored.ends_with(b".a").then_some(&newer as _);
            let origin = recorded.import(origin, &mut self.builder, newer);
            // A package can be upgraded with no change to what it was installed from.
            let source = if is_installed { Source::Given } else { Source::Generated };
            return (source, Some(self.with_cargo_inputs(origin, stored, place)));
        }
        if is_tracked == Some(true) {
            return (Source::Given, None);
        }
        let is_compiled = !is_installed && provenance::is_compiled(place);
        if !is_installed && let Some(inputs) = self.origins.metadata.inputs(place, is_compiled) {
            return (Source::Generated, Some(self.freeze(stored, place, inputs)));
        }
        // Being a copy only ever adds a dependency, since equal bytes may be chance.
        let copied = self.copied_from(stored, place, hash, is_installed);
        let source = match (is_compiled && copied.is_empty(), is_tracked) {
            (true, _) => Source::UntrackedCode,
            (false, Some(false)) if !is_installed => Source::Untracked,
            _ => Source::Given,
        };
        let inputs = Inputs { build_files: copied, ..Inputs::default() };
        (source, (!inputs.build_files.is_empty()).then(|| self.freeze(stored, place, inputs)))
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
        let scope = self.freeze(stored, place, inputs);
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
        Some(self.freeze(stored, place, inputs))
    }

    /// The tracked files with this content. Those of the same name, if there are any.
    fn copied_from(
        &mut self,
        stored: &BString,
        place: &Path,
        hash: &[u8; 32],
        is_installed: bool,
    ) -> Vec<PathBuf> {
        let by_size =
            self.origins.by_size.get_or_insert_with(|| self.prover.baseline.files_by_size());
        let Ok(size) = place.metadata().map(|found| found.len()) else { return Vec::new() };
        let same_name = |path: &BString| split_path(path).1 == split_path(stored).1;
        let needs_name = is_installed || self.prover.baseline.tracked().is_none();
        let candidates =
            by_size.get(&size).into_iter().flatten().filter(|path| *path != stored && size > 0);
        let (named, others): (Vec<_>, Vec<_>) = candidates.partition(|path| same_name(path));
        let mut equal = |paths: Vec<&BString>| -> Vec<PathBuf> {
            let places = paths.into_iter().map(|path| self.settings.project.locate(path));
            places.filter(|place| self.prover.known_hash(place) == Some(*hash)).collect()
        };
        let found = equal(named);
        if found.is_empty() && !needs_name { equal(others) } else { found }
    }

    /// Makes a scope of the inputs as they are now.
    fn freeze(&mut self, stored: &BString, output: &Path, inputs: Inputs) -> ScopeId {
        let built = modified(output);
        let mut facts = Vec::new();
        for source in inputs.sources.iter().collect::<std::collections::BTreeSet<_>>() {
            let below =
                source.is_dir().then(|| metadata::walk(source).map(walkdir::DirEntry::into_path));
            for path in below.into_iter().flatten().chain([source.clone()]) {
                let is_stale =
                    !path.is_dir() && modified(&path).is_none_or(|time| Some(time) > built);
                facts.extend(self.input(&path, if is_stale { Role::Stale } else { Role::Source }));
            }
        }
        for path in &inputs.build_files {
            // A generated build file differs between checkouts. What it is made from is tracked.
            let stored = self.settings.project.shorten(path.as_os_str().as_bytes());
            let is_generated = self
                .prover
                .baseline
                .tracked()
                .is_some_and(|tracked| !tracked.contains_key(&stored));
            let by_cargo =
                path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"Cargo."));
            if !is_generated || by_cargo || !path.exists() {
                facts.extend(self.input(path, Role::Plain));
            }
        }
        let scope = self.builder.scope(ScopeKind::Origin, stored.clone());
        self.store(scope, facts, Contents::default());
        scope
    }

    pub(super) fn input(&mut self, path: &Path, role: Role) -> Option<FactId> {
        let key = (path.canonicalize().unwrap_or_else(|_| path.into()), role);
        if self.settings.ignore_outside && !key.0.starts_with(&self.settings.project.root) {
            return None;
        }
        if let Some(known) = self.origins.inputs.get(&key) {
            return Some(*known);
        }
        let (kind, seen) = match key.0.metadata() {
            _ if role == Role::Stale => (AccessKind::Read, Seen::Unknown),
            Ok(found) if found.is_dir() => (AccessKind::List, Seen::Listing(None)),
            Ok(found) => (AccessKind::Read, Seen::Inode((&found).into())),
            Err(_) => (AccessKind::Absent, Seen::Nothing),
        };
        let path = key.0.as_os_str().as_bytes().into();
        let fact = self.fact(
            &Observation { path, now_at: None, kind, seen, generated: false },
            role == Role::Source,
        );
        self.origins.inputs.insert(key, fact);
        Some(fact)
    }
}
