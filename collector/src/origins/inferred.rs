//! Makes facts of the inputs that a build's metadata names.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use rtrace_model::*;

use super::inputs::{InputKind, Inputs, Listing, modified};
use super::store::FactStore;
use crate::observation::{Observation, Seen};

/// The true path of a file that need not exist.
fn resolve(path: &Path) -> PathBuf {
    let found = path.ancestors().find_map(|start| {
        let rest = path.strip_prefix(start).ok()?.components();
        Some(start.canonicalize().ok()?.components().chain(rest).collect())
    });
    found.unwrap_or_else(|| path.into())
}

fn declared(scope: ScopeId) -> Use {
    Use { scope, relation: Relation::Declared }
}

impl FactStore<'_> {
    /// Makes a scope of the inputs as they are now.
    pub(super) fn store_inputs(
        &mut self,
        stored: &BString,
        output: &Path,
        inputs: &Inputs,
    ) -> ScopeId {
        self.store_inputs_since(stored, modified(output).max(inputs.checked), inputs)
    }

    fn store_inputs_since(
        &mut self,
        name: &BString,
        built: Option<SystemTime>,
        inputs: &Inputs,
    ) -> ScopeId {
        let mut facts = self.taken_in(&inputs.sources, built);
        let is_given = |path: &&PathBuf| self.is_given(path);
        let build_files = Vec::from_iter(inputs.build_files.iter().filter(is_given));
        let suspects = Vec::from_iter(inputs.suspects.iter().filter(is_given));
        facts.extend(self.all_as(build_files, InputKind::Plain));
        facts.extend(self.all_as(&inputs.stale, InputKind::Stale));
        facts.extend(self.all_as(&inputs.probes, InputKind::Probe));
        facts.extend(inputs.listings.iter().map(|listing| self.listing(listing)));

        let mut contents = Contents::default();
        let verbatim =
            [self.taken_in(&inputs.data, built), self.all_as(suspects, InputKind::Suspect)]
                .concat();
        if !verbatim.is_empty() {
            let scope = self.builder.scope(ScopeKind::Origin, name.clone());
            let notes = vec![Inference::Verbatim.note()];
            self.add(scope, verbatim, Contents { notes, ..Contents::default() });
            contents.uses.push(declared(scope));
        }
        contents
            .uses
            .extend(inputs.configuration.as_ref().map(|it| declared(self.configuration(it))));
        contents.uses.extend(inputs.is_opaque.then(|| declared(self.anything())));
        contents.notes.extend(inputs.has_unknown_flags.then(|| Inference::UnknownFlags.note()));
        for file in std::collections::BTreeSet::from_iter(&inputs.build_records) {
            let (path, hash) = (
                self.shorten(file),
                *self
                    .origins
                    .inferred
                    .build_records
                    .entry_ref(file.as_path())
                    .or_insert_with(|| Inference::digest(file, self.settings.conventions)),
            );
            contents.notes.extend(hash.map(|hash| Inference::BuildRecord { path, hash }.note()));
        }
        let scope = self.builder.scope(ScopeKind::Origin, name.clone());
        self.add(scope, facts, contents);
        scope
    }

    /// Says that a file was there before the run, and that its origin is only inferred.
    pub fn note_inferred(
        &mut self,
        origin: ScopeId,
        place: &Path,
        hash: &[u8; 32],
        part: Option<&[u8]>,
    ) {
        self.origins.inferred.has_outputs = true;
        let (conventions, name) = (self.settings.conventions, place.as_os_str().as_bytes());
        let entries = if conventions.varying_lines(name).is_some() {
            Inference::digest(place, conventions).and_then(|it| it.first_chunk().copied())
        } else {
            let is_archive = conventions.form(name) == Some(Form::Archive);
            let outline = is_archive.then(|| self.outlines.of(place, hash)).flatten();
            outline.map(|outline| outline.digest_of_entries(part))
        };
        let output = Inference::Output {
            path: self.shorten(place),
            hash: *hash,
            part: part.map(Into::into),
            entries,
        };
        self.builder.extend(
            origin,
            Vec::new(),
            Contents { notes: vec![output.note()], ..Contents::default() },
        );
    }

    /// What the run itself has left in the tree went into no earlier build.
    fn is_given(&self, path: &Path) -> bool {
        self.is_tracked(path) == Some(true)
            || self.settings.conventions.names(|it| it.lock_files, path.as_os_str().as_bytes())
            || !self.is_new(path)
    }

    fn configuration(&mut self, inputs: &Rc<Inputs>) -> ScopeId {
        let known =
            self.origins.inferred.configurations.iter().find(|it| Rc::ptr_eq(&it.0, inputs));
        if let Some((_, scope)) = known {
            return *scope;
        }
        // One of its files may lead back to it.
        let scope = self.builder.scope(ScopeKind::Origin, ".".into());
        self.origins.inferred.configurations.push((inputs.clone(), scope));
        self.fill_with(scope, inputs);
        scope
    }

    fn anything(&mut self) -> ScopeId {
        if let Some(scope) = self.origins.inferred.anything {
            return scope;
        }
        let scope = self.builder.scope(ScopeKind::Origin, ".".into());
        self.origins.inferred.anything = Some(scope);
        self.fill_with(scope, &Inputs::anything(&self.checkout));
        scope
    }

    fn fill_with(&mut self, scope: ScopeId, inputs: &Inputs) {
        let uses = vec![declared(self.store_inputs_since(&".".into(), None, inputs))];
        self.builder.extend(scope, Vec::new(), Contents { uses, ..Contents::default() });
    }

    fn taken_in(&mut self, sources: &[PathBuf], built: Option<SystemTime>) -> Vec<FactId> {
        let (checkout, mut facts) = (self.checkout.clone(), Vec::new());
        for source in std::collections::BTreeSet::from_iter(sources) {
            let below =
                source.is_dir().then(|| checkout.walk(source).skip(1).map(|it| it.into_path()));
            for path in below.into_iter().flatten().chain([source.clone()]) {
                // A program takes a shared library as it is when the program starts.
                let name = path.file_name().unwrap_or_default().as_bytes();
                let is_shared = name.ends_with(b".so") || name.contains_str(".so.");
                let is_stale = match path.metadata() {
                    Ok(found) => {
                        found.is_file()
                            && !is_shared
                            && built.is_some()
                            && found.modified().ok() > built
                    }
                    Err(_) => true,
                };
                facts.extend(
                    self.all_as(
                        [&path],
                        if is_stale { InputKind::Stale } else { InputKind::Source },
                    ),
                );
            }
        }
        facts
    }

    fn all_as<'p>(
        &mut self,
        paths: impl IntoIterator<Item = &'p PathBuf>,
        counts_as: InputKind,
    ) -> Vec<FactId> {
        let mut all = Vec::new();
        for key in paths.into_iter().map(|path| (path.clone(), counts_as)) {
            if let Some(known) = self.origins.inferred.spelt.get(&key) {
                all.extend(known);
                continue;
            }
            let mut facts = self.links(&key.0);
            facts.extend(self.input(&key.0, counts_as));
            all.extend(&facts);
            self.origins.inferred.spelt.insert(key, facts);
        }
        all
    }

    /// The project's own symlinks on the way to a file.
    pub fn links(&mut self, path: &Path) -> Vec<FactId> {
        const MOST: usize = 40;
        let (mut facts, mut path) = (Vec::new(), path.to_owned());
        for _ in 0..MOST {
            let inside =
                path.ancestors().take_while(|it| it.starts_with(&self.settings.project.root));
            let first = inside.filter_map(|it| Some((it, it.read_link().ok()?))).last();
            let Some((link, target)) = first else { break };
            let folder = resolve(link.parent().unwrap_or(link));
            let place = folder.join(link.file_name().unwrap_or_default());
            if self.checkout.owns(&place) {
                let seen = Seen::Target(target.as_os_str().as_bytes().into());
                facts.push(self.observe(&place, AccessKind::Link, seen));
            }
            let rest = path.strip_prefix(link).unwrap_or(&path).components();
            path = folder.join(target).components().chain(rest).collect();
        }
        facts
    }

    fn listing(&mut self, listing: &Listing) -> FactId {
        if let Some(known) = self.origins.inferred.listings.get(listing) {
            return *known;
        }
        let seen = Seen::Listing(listing.pattern.clone().map(Into::into));
        let fact = match listing.folder.is_dir() {
            true => self.observe(&resolve(&listing.folder), AccessKind::List, seen),
            false => self.observe(&resolve(&listing.folder), AccessKind::Absent, Seen::Nothing),
        };
        *self.origins.inferred.listings.entry(listing.clone()).or_insert(fact)
    }

    pub fn input(&mut self, path: &Path, counts_as: InputKind) -> Option<FactId> {
        let key = (resolve(path), counts_as);
        if self.settings.ignore_outside && !key.0.starts_with(&self.settings.project.root) {
            return None;
        }
        if let Some(known) = self.origins.inferred.inputs.get(&key) {
            return Some(*known);
        }
        let (kind, seen) = match key.0.symlink_metadata() {
            _ if counts_as == InputKind::Stale => (AccessKind::Read, Seen::Unknown),
            Err(_) => (AccessKind::Absent, Seen::Nothing),
            Ok(found) if counts_as == InputKind::Probe || !found.is_dir() && !found.is_file() => {
                (AccessKind::Stat, Seen::Exists { permissions: false })
            }
            Ok(found) if found.is_dir() => (AccessKind::List, Seen::Listing(None)),
            Ok(_) if counts_as == InputKind::Suspect => (AccessKind::Stat, Seen::Timestamp),
            Ok(found) => (AccessKind::Read, Seen::Inode((&found).into())),
        };
        let fact = self.fact(&Observation::new(&key.0, kind, seen), counts_as == InputKind::Source);
        self.origins.inferred.inputs.insert(key, fact);
        Some(fact)
    }
}
