//! Reads the state of a path, and proves that it is the one that the test saw.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_model::{
    AccessKind, AllConventions, FileType, Fingerprint, Member, Project, hash_file, join_path,
    members, name_matches, secrets, split_path,
};
use rtrace_tracer::Inode;

use super::baseline::Baseline;
use super::known::KnownHashes;
use crate::observation::{Observation, Seen};

pub struct Fingerprints {
    pub baseline: Baseline,
    pub known: KnownHashes,
    conventions: AllConventions,
    /// A library is both read and loaded, and may be large.
    large_files: HashMap<Inode, [u8; 32]>,
    by_path: HashMap<PathBuf, Option<[u8; 32]>>,
}

impl Fingerprints {
    pub fn new(baseline: Baseline, known: KnownHashes, conventions: AllConventions) -> Self {
        Self { baseline, known, conventions, large_files: HashMap::new(), by_path: HashMap::new() }
    }

    /// `stored` is the path in its stored form, and `place` is where the file is now.
    pub fn fingerprint(
        &mut self,
        observed: &Observation,
        stored: &[u8],
        place: &Path,
    ) -> Fingerprint {
        let proven = match (&observed.seen, observed.kind) {
            (Seen::Nothing, _) | (Seen::Needed(_), AccessKind::Absent) => Some(Fingerprint::Absent),
            (Seen::Needed(_), AccessKind::List) => self.listing(observed, stored, place, None),
            (Seen::Needed(_), _) => Some(Fingerprint::entry(nix::libc::S_IFDIR, None, false)),
            (Seen::Emptied(names), _) => {
                Some(Fingerprint::Members(names.iter().map(|it| it.to_vec()).collect()))
            }
            (Seen::Scratch, _) => Some(Fingerprint::written(true)),
            (Seen::Unknown, _) => None,
            (Seen::Checked, _) => Some(Fingerprint::entry(nix::libc::S_IFREG, None, false)),
            (Seen::Target(target), _) => Some(Fingerprint::Target(target.to_vec())),
            (Seen::Written { created, .. }, _) => Some(Fingerprint::written(*created)),
            (Seen::Listing(pattern), _) => {
                self.listing(observed, stored, place, pattern.as_deref())
            }
            (Seen::Inode(inode), AccessKind::Stat) => {
                Some(Fingerprint::entry(inode.mode, Some(inode.size), true))
            }
            (Seen::Exists { permissions }, AccessKind::Stat) if observed.is_installed => place
                .symlink_metadata()
                .ok()
                .map(|it| Fingerprint::entry(it.mode(), None, *permissions)),
            (Seen::Exists { permissions }, AccessKind::Stat) => {
                self.entry(stored, place, *permissions)
            }
            (seen, _) => self.content(observed, seen, stored, place),
        };
        proven.unwrap_or(Fingerprint::Unknown)
    }

    fn is_old(&self, found: &Metadata) -> bool {
        Inode::from(found).changed < self.baseline.started()
    }

    /// A change in place moves the ctime, but a folder's members and a file's bytes are not its type.
    fn was_there(&self, found: &Metadata) -> bool {
        let born = found.created().ok().and_then(|born| born.duration_since(UNIX_EPOCH).ok());
        self.is_old(found)
            || born.is_some_and(|born| (born.as_nanos() as i64) < self.baseline.started())
    }

    fn entry(&self, stored: &[u8], place: &Path, permissions: bool) -> Option<Fingerprint> {
        Some(Fingerprint::entry(self.first_mode(stored, place, permissions)?, None, permissions))
    }

    /// The mode that a path had before the run changed it. Without `permissions`, only the type is sure.
    fn first_mode(&self, stored: &[u8], place: &Path, permissions: bool) -> Option<u32> {
        match place.symlink_metadata().ok() {
            Some(found) if self.is_old(&found) => Some(found.mode()),
            found => self.baseline.mode(stored).or_else(|| {
                found.filter(|found| !permissions || found.is_dir()).map(|found| found.mode())
            }),
        }
    }

    /// More on each name of a listing.
    pub fn members(&self, stored: &[u8], place: &Path, fingerprint: &Fingerprint) -> Box<[Member]> {
        let Fingerprint::Members(names) = fingerprint else { return Box::default() };
        let is_unchanged = place.symlink_metadata().is_ok_and(|folder| self.is_old(&folder));
        let types = is_unchanged.then(|| members(place, None).ok()).flatten().unwrap_or_default();
        let member = |name: &Vec<u8>| {
            let (stored, place) = (join_path(stored, name), place.join(OsStr::from_bytes(name)));
            let first = || self.first_mode(&stored, &place, false).map(FileType::of);
            Member {
                file_type: types.get(name).copied().or_else(first),
                was_tracked: Project::is_inside(&stored) && self.baseline.tracks(&stored),
            }
        };
        names.iter().map(member).collect()
    }

    /// The hash of a small file that may be a password would confirm a guess, so it goes under the key.
    pub fn conceal(
        &self,
        fingerprint: Fingerprint,
        stored: &[u8],
        place: &Path,
        is_installed: impl FnOnce() -> bool,
    ) -> Fingerprint {
        let Fingerprint::Content { hash, executable, .. } = fingerprint else { return fingerprint };
        if Project::is_inside(stored) && self.baseline.tracks(stored) {
            return fingerprint;
        }
        // One that is gone is judged by its name.
        let (size, mode) = place.metadata().map_or((1, 0o644), |found| (found.len(), found.mode()));
        let is_personal = stored.starts_with(b"~/") && stored.find_iter("/").count() <= 3
            || stored.starts_with(b"/etc/");
        match secrets::is_secret_file(place, size, mode) && (is_personal || !is_installed()) {
            true => Fingerprint::content(
                secrets::Key::get().digest(&hash).into(),
                u32::from(executable) << 6,
            ),
            false => fingerprint,
        }
    }

    /// For files that are compared with many others.
    pub fn known_hash(&mut self, place: &Path) -> Option<[u8; 32]> {
        *self
            .by_path
            .entry_ref(place)
            .or_insert_with(|| hash_file(place).ok().map(|(hash, _)| hash))
    }

    pub fn hash(&mut self, place: &Path) -> Option<([u8; 32], Metadata)> {
        const LARGE: u64 = 64 << 10;
        let found = (!self.large_files.is_empty()).then(|| place.symlink_metadata().ok()).flatten();
        if let Some(found) = found
            && let Some(hash) = self.large_files.get(&Inode::from(&found))
        {
            return Some((*hash, found));
        }
        let (hash, found) = self.known.hash(place)?;
        if found.size() >= LARGE && self.is_old(&found) {
            self.large_files.insert(Inode::from(&found), hash);
        }
        Some((hash, found))
    }

    fn content(
        &mut self,
        observed: &Observation,
        seen: &Seen,
        stored: &[u8],
        place: &Path,
    ) -> Option<Fingerprint> {
        let inode = if let Seen::Inode(inode) = seen { Some(*inode) } else { None };
        let hashed = self.hash(place).filter(|(_, found)| {
            let now = Inode::from(found);
            match inode {
                // An overlay may number an inode in two ways. An old ctime is proof enough.
                Some(then) if self.is_old(found) => {
                    (now.size, now.changed) == (then.size, then.changed)
                }
                Some(then) => {
                    (now.number, now.size, now.changed) == (then.number, then.size, then.changed)
                }
                None if *seen == Seen::Moved => {
                    found.mtime() * 1_000_000_000 + found.mtime_nsec() < self.baseline.started()
                }
                None => self.is_old(found) || observed.generated,
            }
        });
        match hashed {
            Some((hash, found)) => Some(Fingerprint::content(hash, found.mode())),
            None if observed.generated || !Project::is_inside(stored) => None,
            None => self.baseline.content(stored, inode),
        }
    }

    /// Names that are younger than the run are left out: the run made them, or else they are new.
    fn listing(
        &self,
        observed: &Observation,
        stored: &[u8],
        place: &Path,
        pattern: Option<&[u8]>,
    ) -> Option<Fingerprint> {
        let names = members(place, pattern).ok().map(|found| Vec::from_iter(found.into_keys()));
        let unchanged = place.symlink_metadata().is_ok_and(|folder| self.is_old(&folder));
        let mut names = if unchanged || observed.is_installed {
            names?
        } else {
            let was_there = |name: &Vec<u8>| {
                let found =
                    name.to_path().ok().and_then(|name| place.join(name).symlink_metadata().ok());
                found.is_some_and(|found| self.was_there(&found))
            };
            // A tracked file may have been replaced or removed since the listing.
            let tracked = self.tracked_members(stored).filter(|name| name_matches(name, pattern));
            let tracked: Vec<Vec<u8>> = tracked.collect();
            let names = names.or((!tracked.is_empty()).then(Vec::new))?;
            names.into_iter().filter(was_there).chain(tracked).collect()
        };
        names.retain(|name| {
            !self.conventions.is_left_out_of_listings(&place.join(OsStr::from_bytes(name)))
                || self.baseline.tracks(&join_path(stored, name))
        });
        names.sort_unstable();
        names.dedup();
        Some(Fingerprint::Members(names))
    }

    fn tracked_members<'a>(&'a self, folder: &'a [u8]) -> impl Iterator<Item = Vec<u8>> + 'a {
        let tracked = Project::is_inside(folder).then(|| self.baseline.tracked()).flatten();
        let paths = tracked.into_iter().flat_map(|tracked| tracked.keys()).map(BString::as_ref);
        paths.filter_map(move |path: &[u8]| {
            let mut parts = std::iter::successors(Some(split_path(path)), |(up, _)| {
                (*up != b".").then(|| split_path(up))
            });
            parts.find(|(up, _)| *up == folder).map(|(_, name)| name.into())
        })
    }
}
