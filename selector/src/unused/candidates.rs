//! The files on this machine that an audit judges.

use std::cell::LazyCell;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bstr::{BString, ByteSlice};
use hashbrown::HashSet;
use rtrace_model::{AllConventions, Project, Recording, in_parallel, split_path};

/// All files in these are data, also those that look like code.
const FIXTURE_FOLDERS: &str = "fixture fixtures testdata testfiles testinputs testresources \
    testcases snapshots golden goldens expected baselines cassettes corpus";
/// These hold data beside code.
const MIXED_FOLDERS: &str = "test tests testing testsuite spec specs e2e data";
const DATA_EXTENSIONS: &str = "csv tsv jsonl ndjson parquet golden snap expected";
/// By what comes before the extension.
const HOUSEKEEPING: &str = "readme license licence copying";

pub struct Candidate {
    pub path: BString,
    pub bytes: u64,
    modified: SystemTime,
}

/// The files and symlinks of the project, sorted. `untracked` adds the new ones that git does not
/// ignore.
/// Where there is no git, every file counts as tracked.
pub fn list(
    project: &Project,
    conventions: AllConventions,
    untracked: bool,
) -> io::Result<Vec<Candidate>> {
    let mut paths = project.tracked().unwrap_or_else(|| walk(project, conventions))?;
    paths.extend(untracked.then(|| project.untracked()).flatten().unwrap_or_default());
    paths.sort_unstable();
    paths.dedup();
    let present = |path: &BString| {
        let found = project.locate(path).symlink_metadata().ok()?;
        let (bytes, modified) = (found.len(), found.modified().ok()?);
        (found.is_file() || found.is_symlink()).then(|| Candidate {
            path: path.clone(),
            bytes,
            modified,
        })
    };
    let parts = in_parallel(&paths, |paths| Vec::from_iter(paths.iter().filter_map(present)));
    Ok(parts.into_iter().flatten().collect())
}

fn walk(project: &Project, conventions: AllConventions) -> io::Result<Vec<BString>> {
    let (mut files, mut folders) = (Vec::new(), vec![project.root.clone()]);
    while let Some(folder) = folders.pop() {
        let named = |error: io::Error| io::Error::other(format!("{}: {error}", folder.display()));
        for entry in std::fs::read_dir(&folder).map_err(named)? {
            let entry = entry.map_err(named)?;
            let path = entry.path();
            if !entry.file_type().map_err(named)?.is_dir() {
                files.push(project.shorten(path.as_os_str().as_bytes()));
            } else if !is_one_of(entry.file_name().as_bytes(), ".rtrace .hg .svn")
                && !conventions.is_tools_folder(&path)
            {
                folders.push(path);
            }
        }
    }
    Ok(files)
}

fn is_one_of(name: &[u8], words: &str) -> bool {
    words.as_bytes().split(|byte| *byte == b' ').any(|word| name.eq_ignore_ascii_case(word))
}

/// For a fixture or data file, the outermost folder that marks it as one, or else its own.
pub fn fixture_folder(path: &[u8], conventions: AllConventions) -> Option<&[u8]> {
    let (folder, name) = split_path(path);
    let (stem, extension) = name.rsplit_once_str(".").unwrap_or((name, b""));
    let outermost = |names: &str| {
        let is_named = |folder: &&[u8]| {
            let letters = split_path(folder).1.iter().filter(|byte| !b"-_".contains(byte));
            is_one_of(&letters.copied().collect::<Vec<_>>(), names)
        };
        super::file::folders_of(path).filter(is_named).last()
    };
    let is_script = conventions.names(|it| it.build_scripts, &stem.to_ascii_lowercase());
    if is_script
        || name.starts_with(b".git")
        || name.starts_with(b".hg")
        || name == b".keep"
        || is_one_of(stem, HOUSEKEEPING)
    {
        return None;
    }
    let mixed = outermost(MIXED_FOLDERS)
        .filter(|_| !conventions.names(|it| it.code, &name.to_ascii_lowercase()));
    let by_extension = || is_one_of(extension, DATA_EXTENSIONS).then_some(folder);
    mixed.or_else(|| outermost(FIXTURE_FOLDERS)).or_else(by_extension)
}

/// Tells the files that were made or changed after a recording began.
pub struct Newness<'a> {
    started: SystemTime,
    /// A fresh clone gives every file a new time, so git has the last word where it can.
    unchanged: LazyCell<HashSet<BString>, Box<dyn FnOnce() -> HashSet<BString> + 'a>>,
}

impl<'a> Newness<'a> {
    pub fn since(project: &'a Project, recording: &'a Recording) -> Self {
        let unchanged = move || {
            let is_hash = |commit: &&str| commit.bytes().all(|byte| byte.is_ascii_hexdigit());
            let commit = recording.commit.as_deref().filter(is_hash)?;
            let diff = ["diff", "--name-only", "--no-renames", "--relative", "-z", commit, "--"];
            let changed = project.git_paths(&diff, b"").ok()?;
            let mut unchanged: HashSet<_> = project.tracked()?.ok()?.into_iter().collect();
            changed.iter().for_each(|path| _ = unchanged.remove(path));
            Some(unchanged)
        };
        let started = UNIX_EPOCH + Duration::from_nanos(recording.started);
        Self {
            started,
            unchanged: LazyCell::new(Box::new(move || unchanged().unwrap_or_default())),
        }
    }

    pub fn includes(&self, file: &Candidate) -> bool {
        file.modified > self.started && !self.unchanged.contains(&file.path)
    }
}
