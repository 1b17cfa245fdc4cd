//! Files and folders that a build copied from tracked ones before the run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bstr::BString;
use rtrace_model::*;

use super::inputs::{Inputs, Listing};
use super::store::FactStore;
use crate::observation::{Observation, Seen};

/// How far below a folder of folders to look for a copy.
const DEPTH: usize = 3;

fn members(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

impl FactStore<'_> {
    /// The tracked files with this content. Those of the same name, if there are any or it
    /// `needs_name`.
    pub(super) fn copied_from(
        &mut self,
        stored: &BString,
        place: &Path,
        needs_name: bool,
    ) -> Vec<PathBuf> {
        let by_size = self
            .origins
            .copies
            .by_size
            .get_or_insert_with(|| self.fingerprints.baseline.files_by_size());
        let Ok(size) = place.metadata().map(|found| found.len()) else { return Vec::new() };
        let same_name = |path: &BString| split_path(path).1 == split_path(stored).1;
        let needs_name = needs_name || self.fingerprints.baseline.tracked().is_none();
        let candidates =
            by_size.get(&size).into_iter().flatten().filter(|path| *path != stored && size > 0);
        let (named, others): (Vec<_>, Vec<_>) = candidates.partition(|path| same_name(path));
        let mut equal = |paths: Vec<&BString>| -> Vec<PathBuf> {
            let places = paths.into_iter().map(|path| self.settings.project.locate(path));
            let mut hash = |file: &Path| self.fingerprints.known_hash(file);
            places.filter(|file| hash(file).is_some_and(|it| Some(it) == hash(place))).collect()
        };
        let found = equal(named);
        if found.is_empty() && !needs_name { equal(others) } else { found }
    }

    /// A new file in a folder that a build copies will turn up in the copy.
    pub(super) fn origin_of_names(
        &mut self,
        observed: &Observation,
        stored: &BString,
        place: &Path,
    ) -> Option<ScopeId> {
        let folder = match observed.kind {
            _ if !Project::is_inside(stored) => return None,
            AccessKind::List => place,
            AccessKind::Absent => place.parent()?,
            _ => return None,
        };
        let (originals, mut inputs) = (self.originals(folder, DEPTH), Inputs::default());
        for original in originals.iter() {
            let namesake = |path: &Path| original.join(path.file_name().unwrap_or_default());
            match &observed.seen {
                Seen::Listing(pattern) => {
                    let pattern = pattern.as_deref().map(Into::into);
                    inputs.listings.push(Listing { folder: original.clone(), pattern });
                }
                _ => inputs.probes.extend(Some(namesake(place)).filter(|it| !it.exists())),
            }
        }
        (inputs.listings.len() + inputs.probes.len() > 0)
            .then(|| self.store_inputs(stored, place, &inputs))
    }

    fn originals(&mut self, folder: &Path, depth: usize) -> Rc<BTreeSet<PathBuf>> {
        if let Some(known) = self.origins.copies.folders.get(folder) {
            return known.clone();
        }
        let may_be_copy = self.fingerprints.baseline.tracked().is_some()
            && folder.is_dir()
            && !self.is_installed(folder)
            && !self.checkout.tracks(folder);
        let members = if may_be_copy { members(folder) } else { Vec::new() };
        let (folders, files): (Vec<_>, Vec<_>) = members.iter().partition(|it| it.is_dir());
        let mut sources = Vec::new();
        for file in &files {
            if !self.is_new(file) {
                sources.extend(self.copied_from(&self.shorten(file), file, true));
            }
        }
        for inner in folders.iter().filter(|_| files.is_empty() && depth > 0) {
            let found = self.originals(inner, depth - 1);
            sources.extend(found.iter().filter(|it| it.file_name() == inner.file_name()).cloned());
        }
        let found = Rc::new(sources.iter().filter_map(|it| it.parent().map(Into::into)).collect());
        self.origins.copies.folders.entry(folder.into()).or_insert(found).clone()
    }
}
