//! The tree's state at the start, for a file that changes before rtrace gets to hash it.
//!
//! Git already holds the content of every clean file, so only the others are hashed in advance.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use nix::time::ClockId;
use rtrace_model::{Fingerprint, Project, Snapshot, both, hash_file};
use rtrace_tracer::Inode;

/// How much to hash in advance. Past this, a file that loses the race has no fingerprint.
const FILE_BUDGET: usize = 2000;
const BYTE_BUDGET: u64 = 64 << 20;
/// How long the command waits for the baseline. In a large tree it is finished in the background.
const HEAD_START: Duration = Duration::from_millis(100);

pub struct Tracked {
    blob: String,
    /// The state of the file when git last saw it match the blob.
    changed: i64,
    size: u64,
    mode: u32,
}

type Hashed = (Inode, [u8; 32]);

#[derive(Default)]
struct Scan {
    /// `None` in a plain folder.
    tracked: OnceLock<Option<HashMap<BString, Tracked>>>,
    tracked_folders: OnceLock<HashSet<BString>>,
    snapshot: OnceLock<Option<Snapshot>>,
    /// Files that git cannot vouch for. `None` where hashing them failed or was left out.
    others: OnceLock<HashMap<BString, Option<Hashed>>>,
}

#[derive(Clone)]
pub struct Baseline {
    project: Project,
    scan: Arc<Scan>,
    scanned: crossbeam_channel::Receiver<()>,
    started: i64,
}

fn nanoseconds(clock: ClockId) -> i64 {
    clock.now().map_or(0, |now| Duration::from(now).as_nanos() as i64)
}

impl Baseline {
    pub fn scan(project: &Project) -> Self {
        let (scan, (done, scanned)) = (Arc::<Scan>::default(), crossbeam_channel::bounded(0));
        let started = nanoseconds(ClockId::CLOCK_REALTIME);
        let (shared, root) = (scan.clone(), project.clone());
        let scanner = std::thread::Builder::new().name("baseline".into()).spawn(move || {
            let tracked = || shared.tracked.get_or_init(|| read_tracked(&root)).as_ref();
            let (untracked, tracked) = both(|| root.untracked().unwrap_or_default(), tracked);
            shared.others.get_or_init(|| hash_others(&root, tracked, untracked, started));
            drop(done);
            shared.snapshot.get_or_init(|| Snapshot::of(&root));
        });
        scanner.expect("a thread starts");
        Self { project: project.clone(), scan, scanned, started }
    }

    /// Call this just before the command runs.
    pub fn settle(&self) {
        let _ = self.scanned.recv_timeout(HEAD_START);
        // File times come from a coarse clock. Once that has passed the start, every change is later.
        for _ in 0..100 {
            if nanoseconds(ClockId::CLOCK_REALTIME_COARSE) >= self.started {
                break;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    /// A file with an earlier ctime has not changed during the run.
    pub fn started(&self) -> i64 {
        self.started
    }

    pub(crate) fn tracked(&self) -> Option<&HashMap<BString, Tracked>> {
        self.scan.tracked.wait().as_ref()
    }

    /// Whether git tracks this stored path, or a file below it.
    pub fn tracks(&self, path: &[u8]) -> bool {
        self.tracked().is_some_and(|files| files.contains_key(path.as_bstr()))
            || self.tracks_below(path)
    }

    fn tracks_below(&self, path: &[u8]) -> bool {
        let folders = self.scan.tracked_folders.get_or_init(|| {
            let mut folders = HashSet::new();
            for file in self.tracked().into_iter().flat_map(HashMap::keys) {
                let above = file.rfind_iter("/").map(|end| file[..end].as_bstr());
                above
                    .take_while(|it| !folders.contains(*it) && folders.insert((*it).into()))
                    .for_each(drop);
            }
            folders
        });
        folders.contains(path.as_bstr())
    }

    pub(crate) fn snapshot(&self) -> Option<&Snapshot> {
        self.scan.snapshot.wait().as_ref()
    }

    /// The tracked files, or without git, those that were hashed in advance.
    pub(crate) fn files_by_size(&self) -> HashMap<u64, Vec<BString>> {
        let others = self.scan.others.wait();
        let size_now = |path: &BString| Some(others.get(path)?.as_ref()?.0.size);
        let sizes: Vec<(&BString, u64)> = match self.tracked() {
            Some(tracked) => tracked
                .iter()
                .map(|(path, file)| (path, size_now(path).unwrap_or(file.size)))
                .collect(),
            None => others.keys().filter_map(|path| Some((path, size_now(path)?))).collect(),
        };
        let mut by_size: HashMap<u64, Vec<BString>> = HashMap::new();
        sizes
            .into_iter()
            .for_each(|(path, size)| by_size.entry(size).or_default().push(path.clone()));
        by_size
    }

    /// The content that a stored path had at the start, if that is what `seen` saw.
    pub(crate) fn content(&self, path: &[u8], seen: Option<Inode>) -> Option<Fingerprint> {
        let is_it =
            |changed, size| seen.is_none_or(|seen| (seen.changed, seen.size) == (changed, size));
        let other = self.scan.others.wait().get(path.as_bstr());
        if let Some(Some((inode, hash))) =
            other.filter(|o| o.is_some_and(|(i, _)| is_it(i.changed, i.size)))
        {
            return Some(Fingerprint::content(*hash, inode.mode));
        }
        let tracked = self.tracked()?.get(path.as_bstr())?;
        if !is_it(tracked.changed, tracked.size) || seen.is_none() && other.is_some() {
            return None;
        }
        let blob = self.project.git(&["cat-file", "blob", &tracked.blob], b"").ok()?;
        // Line-ending conversion and filters make a blob differ from its file.
        (blob.len() as u64 == tracked.size)
            .then(|| Fingerprint::content(blake3::hash(&blob).into(), tracked.mode))
    }

    /// The type that a stored path had at the start, as a mode.
    pub(crate) fn mode(&self, path: &[u8]) -> Option<u32> {
        let other = self.scan.others.wait().get(path.as_bstr()).copied().flatten();
        other
            .map(|(inode, _)| inode.mode)
            .or_else(|| Some(self.tracked()?.get(path.as_bstr())?.mode))
            .or_else(|| self.tracks_below(path).then_some(nix::libc::S_IFDIR))
    }
}

fn read_tracked(project: &Project) -> Option<HashMap<BString, Tracked>> {
    let arguments = ["ls-files", "-z", "--stage", "--debug", "--recurse-submodules"];
    if !project.has_git() {
        // No other version control vouches for a file, so each is hashed in advance.
        let entry = |path: BString| {
            let found = Inode::from(&project.locate(&path).symlink_metadata().ok()?);
            Some((
                path,
                Tracked { blob: String::new(), changed: -1, size: found.size, mode: found.mode },
            ))
        };
        return Some(project.tracked()?.ok()?.into_iter().filter_map(entry).collect());
    }
    let listing = project.git(&arguments, b"").ok()?;
    let mut tracked = HashMap::new();
    let mut rest = listing.as_slice();
    while let Some((entry, after)) = rest.split_once_str(b"\0") {
        let details = after.lines_with_terminator().take_while(|line| line.starts_with(b"  "));
        let (details, next) = after.split_at(details.map(<[u8]>::len).sum());
        rest = next;
        let (stage, path) = entry.split_once_str("\t")?;
        let mut stage = stage.to_str().ok()?.split(' ');
        let (mode, blob) = (u32::from_str_radix(stage.next()?, 8).ok()?, stage.next()?.into());
        // Git does not promise this form. If it changes, no state matches, which is safe.
        let (changed, size) = parse_details(details).unwrap_or((-1, 0));
        tracked.insert(project.stored(path), Tracked { blob, changed, size, mode });
    }
    Some(tracked)
}

fn parse_details(details: &[u8]) -> Option<(i64, u64)> {
    let details = details.to_str().ok()?;
    let field = |name| details.split_once(name)?.1.split_whitespace().next();
    let (seconds, nanoseconds) = field("ctime: ")?.split_once(':')?;
    let changed = seconds.parse::<i64>().ok()? * 1_000_000_000 + nanoseconds.parse::<i64>().ok()?;
    Some((changed, field("size: ")?.parse().ok()?))
}

fn hash_others(
    project: &Project,
    tracked: Option<&HashMap<BString, Tracked>>,
    untracked: Vec<BString>,
    started: i64,
) -> HashMap<BString, Option<Hashed>> {
    let paths: Vec<BString> = match tracked {
        Some(tracked) => {
            let is_clean = |path: &BString, file: &Tracked| {
                let found =
                    project.locate(path).symlink_metadata().map(|found| Inode::from(&found));
                found.is_ok_and(|found| (found.changed, found.size) == (file.changed, file.size))
            };
            let dirty = tracked.iter().filter(|(path, file)| !is_clean(path, file));
            let dirty: Vec<BString> = dirty.map(|(path, _)| path.clone()).collect();
            [dirty, untracked].concat()
        }
        None => {
            let walk = walkdir::WalkDir::new(&project.root)
                .same_file_system(true)
                .max_depth(8)
                .into_iter();
            let entries = walk.filter_entry(|entry| {
                entry.depth() == 0 || !entry.file_name().as_bytes().starts_with(b".")
            });
            let files =
                entries.flatten().take(FILE_BUDGET / 4).filter(|entry| entry.file_type().is_file());
            files.map(|file| project.shorten(file.path().as_os_str().as_bytes())).collect()
        }
    };
    let (mut files, mut bytes) = (FILE_BUDGET, BYTE_BUDGET);
    let mut hash = |path: PathBuf| {
        files = files.checked_sub(1)?;
        let before = Inode::from(&path.symlink_metadata().ok()?);
        bytes = bytes.checked_sub(Some(before.size).filter(|size| *size < BYTE_BUDGET / 16)?)?;
        let (hash, after) = hash_file(&path).ok()?;
        // A slow scan goes on while the command runs, and must not take its changes for the start.
        (Inode::from(&after) == before && before.changed < started).then_some((before, hash))
    };
    paths.into_iter().map(|path| (path.clone(), hash(project.locate(&path)))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changed_after_the_start_is_not_part_of_it() {
        let project = Project::at(env!("CARGO_MANIFEST_DIR").as_ref()).unwrap();
        let is_known = |started| {
            hash_others(&project, None, Vec::new(), started)[b"Cargo.toml".as_bstr()].is_some()
        };
        assert_eq!([i64::MAX, 0].map(is_known), [true, false]);
    }
}
