//! The differences that are only the coming and going of what runs and builds leave behind.
//! `docs/selection.md` states these rules. None of them excuses a file that git tracks, or tracked.

use std::path::Path;

use bstr::{BString, ByteSlice};
use hashbrown::HashSet;
use rtrace_model::{AccessKind, Description, Fact, Fingerprint, Need, Project, split_path};

use super::difference::{ADDED, BELOW_FILE, Difference, IN_THE_WAY, LINKED, REMOVED};
use super::question::Question;
use super::status::{PathStatus, folders};

/// A new folder with more in it is not looked through.
const FILES: usize = 1000;

pub struct HarmlessDifferences<'a, 'b> {
    pub question: Question<'a>,
    pub status: &'b PathStatus<'a>,
    /// Those of the paths in question that git ignores.
    pub ignored: HashSet<BString>,
}

impl HarmlessDifferences<'_, '_> {
    /// `path` is the fact's own.
    pub fn cover(&self, fact: &Fact, path: &[u8], difference: &Difference) -> bool {
        let (status, changed) = (self.status, difference.path.as_slice());
        match (fact.kind, difference.what) {
            // Such as a link to a build folder, or to packages, on another disk.
            (_, LINKED) => !status.is_tracked(changed),
            (AccessKind::List, _) if changed != path => self.cover_member(fact, path, difference),
            (AccessKind::Absent, ADDED) if self.is_cache(path) || self.is_cache(changed) => true,
            (AccessKind::Absent, ADDED) if changed != path => false,
            (AccessKind::Absent, ADDED) if fact.need == Some(Need::Free) => {
                self.is_leftover(path) || status.is_built(path)
            }
            (AccessKind::Absent, ADDED) => self.is_leftover(path) || status.is_product(path),
            (AccessKind::Absent, BELOW_FILE) => {
                let is_file = |it: &&[u8]| self.question.project.locate(it).is_file();
                folders(path).find(is_file).is_some_and(|file| status.was_left(file))
            }
            (AccessKind::Write, IN_THE_WAY) => self.is_leftover(path) || status.is_built(path),
            _ if fact.was_tracked || changed != path => false,
            (AccessKind::Stat, REMOVED) if status.is_in_scratch(path) => true,
            (AccessKind::Stat, REMOVED) if fact.need == Some(Need::Folder) => {
                status.is_in_build(path)
            }
            (AccessKind::Stat | AccessKind::List, REMOVED) => {
                let is_object = self.question.conventions.names(|it| it.objects, path);
                status.is_product(path) || is_object && self.is_ignored(path)
            }
            (AccessKind::Stat, _) if difference.is_about_a_look() => status.is_product(path),
            _ => false,
        }
    }

    fn cover_member(&self, fact: &Fact, folder: &[u8], difference: &Difference) -> bool {
        let (status, member) = (self.status, difference.path.as_slice());
        let Fingerprint::Members(names) = &fact.fingerprint else { return false };
        if fact.part.as_deref() == Some(Fact::FOR_TYPES)
            && difference.what == ADDED
            && self.question.changes.compares_tree()
            && self.declares_nothing_global(member)
        {
            return true;
        }
        let place = names.binary_search_by(|name| name.as_slice().cmp(split_path(member).1));
        let was_tracked =
            place.is_ok_and(|at| fact.members.get(at).is_some_and(|it| it.was_tracked));
        if was_tracked || fact.need == Some(Need::EveryMember) {
            return !was_tracked && status.was_left(member) && self.is_ignored(member);
        }
        // In a folder that git ignores whole, such as downloaded cases, members do count.
        let is_noise =
            self.is_ignored(member) && (!self.is_ignored(folder) || status.is_product(folder));
        is_noise || self.is_cache(member) || status.was_left(member) || status.is_product(member)
    }

    /// For a file, or all in a folder.
    fn declares_nothing_global(&self, path: &[u8]) -> bool {
        let Question { project, conventions, .. } = self.question;
        let is_quiet = |file: &Path| {
            let name = file.as_os_str().as_encoded_bytes();
            let outline = || conventions.outline(name, &conventions.read_source(file)?);
            conventions.language(name).is_none()
                || outline().is_some_and(|it| {
                    let types =
                        |name: &str| it.descriptions.get(&(Description::Types, name.into()));
                    types("").is_none() || types("") != types(Description::GLOBALS)
                })
        };
        let mut all = walkdir::WalkDir::new(project.locate(path)).into_iter().enumerate();
        all.all(|(count, entry)| {
            count < FILES && entry.is_ok_and(|it| !it.path_is_symlink() && is_quiet(it.path()))
        })
    }

    fn is_ignored(&self, path: &[u8]) -> bool {
        self.ignored.contains(path.as_bstr())
    }

    fn is_cache(&self, path: &[u8]) -> bool {
        self.question.conventions.is_left_out_of_listings(&self.question.project.locate(path))
            && !self.status.is_tracked(path)
    }

    /// The suite itself leaves it there, in a place that is meant for that.
    fn is_leftover(&self, path: &[u8]) -> bool {
        self.status.was_left(path) && (self.is_ignored(path) || !Project::is_inside(path))
    }
}
