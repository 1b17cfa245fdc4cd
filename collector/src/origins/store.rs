//! The recording as it grows, and how an ecosystem adds facts of its own to it.

use std::any::Any;
use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use rtrace_model::*;
use rtrace_tracer::Inode;

use super::checkout::Checkout;
use super::inputs::{InputKind, Inputs, Listing};
use super::installed::Installed;
use super::recorded::Recorded;
use super::secrets_met::SecretsMet;
use super::source::OriginSource;
use crate::hashing::{Baseline, Fingerprints, KnownHashes, Outlines};
use crate::observation::Observation;
use crate::settings::Settings;

/// With more tracked files than this, to search them all would hold up the recording.
const LARGE_PROJECT: usize = 10_000;

/// Where a file came from, and the scope of what it was made from.
pub type Origin = (Provenance, Option<ScopeId>);

/// Leads from compiled code back to pieces of its sources. It may add facts, which come back here,
/// so it must not hold a borrow of its own state while it does.
pub trait SourceMap {
    /// Asked about each fact before any other way to an origin.
    fn origin(
        &self,
        _store: &mut FactStore,
        _of: &Observation,
        _state: &Fingerprint,
    ) -> Option<Origin> {
        None
    }

    /// Told of each fact as it is stored. `place` is where the file is now.
    fn stored(&self, _id: FactId, _fact: &Fact, _of: &Observation, _place: &Path) {}

    /// Gets what any observer has sent, in order with the facts.
    fn receive(&self, _store: &mut FactStore, _message: &dyn Any) {}

    /// The facts that stand for these places of a program having run.
    fn called(&self, _store: &mut FactStore, _program: ScopeId, _sites: &[u32]) -> Vec<FactId> {
        Vec::new()
    }
}

pub struct FactStore<'a> {
    pub settings: &'a Settings,
    pub checkout: Rc<Checkout>,
    pub fingerprints: Fingerprints,
    pub outlines: Outlines,
    pub builder: Builder,
    /// The builder's number for each fact and scope of the messages.
    pub(super) facts: Vec<FactId>,
    pub(super) scopes: Vec<ScopeId>,
    pub(super) source_maps: Rc<[Box<dyn SourceMap>]>,
    pub(super) origins: Origins<'a>,
    pub(super) secrets: SecretsMet,
}

/// What is known so far of where files came from.
pub(super) struct Origins<'a> {
    pub sources: Vec<Box<dyn OriginSource>>,
    pub recorded: Recorded<'a>,
    pub installed: Installed,
    pub inferred: Inferred,
    pub copies: Copies,
    /// A file is both read and loaded, and its origin is worked out once.
    pub known: HashMap<(BString, [u8; 32]), Origin>,
    /// What this run has read, while earlier builds' archives may still be updated.
    pub read: HashMap<BString, Fingerprint>,
    /// The use that goes with each fact whose file was made before the run.
    pub of_facts: HashMap<FactId, Use>,
    pub has_code_without_one: bool,
}

/// Thousands of objects may have the same inputs.
#[derive(Default)]
pub(super) struct Inferred {
    /// By true path.
    pub inputs: HashMap<(PathBuf, InputKind), FactId>,
    /// By the path as it is spelt. With the symlinks on the way.
    pub spelt: HashMap<(PathBuf, InputKind), Vec<FactId>>,
    pub listings: HashMap<Listing, FactId>,
    pub build_records: HashMap<PathBuf, Option<[u8; 32]>>,
    /// Each is kept, so that its address stays its own.
    pub configurations: Vec<(Rc<Inputs>, ScopeId)>,
    pub anything: Option<ScopeId>,
    pub has_outputs: bool,
}

#[derive(Default)]
pub(super) struct Copies {
    pub by_size: Option<HashMap<u64, Vec<BString>>>,
    /// For each untracked folder, those that its members were copied from.
    pub folders: HashMap<PathBuf, Rc<BTreeSet<PathBuf>>>,
}

impl<'a> FactStore<'a> {
    pub(crate) fn new(
        settings: &'a Settings,
        baseline: Baseline,
        mut recording: Recording,
        previous: &'a Graph,
        sources: Vec<Box<dyn OriginSource>>,
        source_maps: Vec<Box<dyn SourceMap>>,
    ) -> Self {
        let Settings { project, conventions, .. } = settings;
        let is_large = baseline.tracked().is_some_and(|files| files.len() > LARGE_PROJECT);
        recording.variables = secrets::record_variables(project, recording.id, is_large);
        let secrets = SecretsMet::new(&recording, &settings.command);
        let mut builder = Builder::new(recording);
        builder.secrets = secrets::KnownSecrets::of(&settings.command);
        builder.secrets.forget_public(project, is_large);
        Self {
            settings,
            checkout: Rc::new(Checkout::at(project.root.clone(), *conventions)),
            fingerprints: Fingerprints::new(
                baseline,
                KnownHashes::new(project, previous),
                *conventions,
            ),
            outlines: Outlines::new(*conventions),
            builder,
            secrets,
            facts: Vec::new(),
            scopes: Vec::new(),
            source_maps: source_maps.into(),
            origins: Origins {
                sources,
                recorded: Recorded::new(previous),
                installed: Installed::new(project, *conventions),
                inferred: Inferred::default(),
                copies: Copies::default(),
                known: HashMap::new(),
                read: HashMap::new(),
                of_facts: HashMap::new(),
                has_code_without_one: false,
            },
        }
    }

    /// The stored number of a fact that an observer knows by its own.
    pub fn stored_fact(&self, fact: FactId) -> FactId {
        self.facts[fact as usize]
    }

    pub fn stored_scope(&self, scope: ScopeId) -> ScopeId {
        self.scopes[scope as usize]
    }

    pub fn has_origin(&self, fact: FactId) -> bool {
        self.origins.of_facts.contains_key(&fact)
    }

    /// Adds facts to a scope, each with its origin.
    pub fn add(&mut self, scope: ScopeId, facts: Vec<FactId>, mut contents: Contents) {
        let mut known = HashSet::new();
        let origins = facts.iter().filter_map(|fact| self.origins.of_facts.get(fact));
        contents.uses.extend(origins.filter(|origin| known.insert(origin.scope)));
        self.builder.extend(scope, facts, contents);
    }

    /// The stored form of an absolute path.
    pub fn shorten(&self, path: &Path) -> BString {
        self.settings.project.shorten(path.as_os_str().as_bytes())
    }

    /// `None` without git.
    pub fn is_tracked(&self, path: &Path) -> Option<bool> {
        Some(self.fingerprints.baseline.tracked()?.contains_key(&self.shorten(path)))
    }

    /// Whether a package manager put the file there, not a build of this project.
    pub fn is_installed(&mut self, path: &Path) -> bool {
        self.origins.installed.has(path)
    }

    /// Whether it is a file that has changed during the run.
    pub fn is_new(&self, path: &Path) -> bool {
        let started = self.fingerprints.baseline.started();
        path.metadata().is_ok_and(|it| it.is_file() && Inode::from(&it).changed >= started)
    }
}
