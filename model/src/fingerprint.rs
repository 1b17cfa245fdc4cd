//! The state of a path, in a form that can be compared on another machine.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};

/// A larger file has no fingerprint, so its users always run.
const HASH_LIMIT: u64 = 4 << 30;

/// The state of a path as a test saw it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fingerprint {
    /// rtrace could not prove what the test saw. This counts as changed.
    Unknown,
    /// Nothing was there.
    Absent,
    /// A regular file that was read, run or loaded.
    #[non_exhaustive]
    Content {
        /// BLAKE3 of the whole file.
        hash: [u8; 32],
        /// Whether its owner may run it.
        executable: bool,
    },
    /// Something that was only looked at, or has no content.
    #[non_exhaustive]
    Entry {
        /// What it was.
        file_type: FileType,
        /// Set where the look could tell, for a regular file.
        size: Option<u64>,
        /// Set where the look could tell, for a regular file.
        executable: Option<bool>,
    },
    /// The sorted names in a folder, less those that the run made.
    Members(Vec<Vec<u8>>),
    /// Where a symlink pointed.
    Target(Vec<u8>),
    /// The run wrote here, which by itself is no dependency.
    #[non_exhaustive]
    Written {
        /// Whether the name was new.
        created: bool,
    },
}

/// What a path named.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FileType {
    /// A regular file.
    File,
    /// A directory.
    Folder,
    /// A symbolic link.
    Symlink,
    /// A device, FIFO or socket.
    Other,
}

impl FileType {
    /// The word that rtrace prints, such as `file`.
    pub fn name(self) -> &'static str {
        ["file", "folder", "symlink", "other"][self as usize]
    }

    #[doc(hidden)]
    pub fn of(mode: u32) -> Self {
        match mode & libc::S_IFMT {
            libc::S_IFREG => Self::File,
            libc::S_IFDIR => Self::Folder,
            libc::S_IFLNK => Self::Symlink,
            _ => Self::Other,
        }
    }

    fn of_entry(found: std::fs::FileType) -> Self {
        match found {
            _ if found.is_file() => Self::File,
            _ if found.is_dir() => Self::Folder,
            _ if found.is_symlink() => Self::Symlink,
            _ => Self::Other,
        }
    }
}

#[doc(hidden)]
impl Fingerprint {
    pub fn content(hash: [u8; 32], mode: u32) -> Self {
        Self::Content { hash, executable: mode & libc::S_IXUSR != 0 }
    }

    /// `size` and `permissions` say how much the look could tell.
    pub fn entry(mode: u32, size: Option<u64>, permissions: bool) -> Self {
        let file_type = FileType::of(mode);
        let is_file = file_type == FileType::File;
        let executable = (is_file && permissions).then_some(mode & libc::S_IXUSR != 0);
        Self::Entry { file_type, size: size.filter(|_| is_file), executable }
    }

    pub fn written(created: bool) -> Self {
        Self::Written { created }
    }

    pub fn hash(&self) -> Option<&[u8; 32]> {
        match self {
            Self::Content { hash, .. } => Some(hash),
            _ => None,
        }
    }
}

/// Whether a file of this size gets a fingerprint.
pub fn within_hash_limit(size: u64) -> bool {
    size <= HASH_LIMIT
}

static FILES_HASHED: AtomicUsize = AtomicUsize::new(0);

/// How many files this process has hashed, to show progress.
pub fn files_hashed() -> usize {
    FILES_HASHED.load(Ordering::Relaxed)
}

/// Hashes a regular file, and returns its metadata from after the hashing.
pub fn hash_file(path: &Path) -> io::Result<([u8; 32], Metadata)> {
    // Opening a device or a FIFO can itself have an effect, so look first.
    let before = path.symlink_metadata()?;
    if !before.is_file() || !within_hash_limit(before.size()) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let flags = libc::O_NONBLOCK | libc::O_NOFOLLOW | libc::O_NOCTTY;
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    FILES_HASHED.fetch_add(1, Ordering::Relaxed);
    let mut hasher = blake3::Hasher::new();
    if before.size() < 4096 {
        // Most files are small, and the hasher's own reader clears a large buffer first.
        let mut bytes = Vec::with_capacity(before.size() as usize + 1);
        (&file).take(HASH_LIMIT).read_to_end(&mut bytes)?;
        hasher.update(&bytes);
    } else {
        hasher.update_reader((&file).take(HASH_LIMIT))?;
    }
    Ok((hasher.finalize().into(), file.metadata()?))
}

/// The names in a folder that match `pattern`, with their types. See [`member_matches`].
pub fn members(folder: &Path, pattern: Option<&[u8]>) -> io::Result<BTreeMap<Vec<u8>, FileType>> {
    let mut members = BTreeMap::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().into_vec();
        // Where the listing has no types, an entry may be gone before it is looked at.
        if let Ok(found) = entry.file_type()
            && member_matches(&name, found.is_dir(), pattern)
        {
            members.insert(name, FileType::of_entry(found));
        }
    }
    Ok(members)
}

/// As [`name_matches`], and `*/` matches any folder.
pub fn member_matches(name: &[u8], is_folder: bool, pattern: Option<&[u8]>) -> bool {
    name_matches(name, pattern) || is_folder && name_matches(&[name, b"/"].concat(), pattern)
}

/// A pattern is alternatives between `|`, each a name that may hold one `*`.
///
/// Indexes store these patterns, so no glob library can stand in: a second `*`, like `?`, `[` and
/// `\`, is part of the name.
pub fn name_matches(name: &[u8], pattern: Option<&[u8]>) -> bool {
    // This runs for each path, and a substring search takes longer to set up than these take to run.
    let matches = |alternative: &[u8]| match alternative.iter().position(|byte| *byte == b'*') {
        Some(at) => (name.strip_prefix(&alternative[..at]))
            .is_some_and(|rest| rest.ends_with(&alternative[at + 1..])),
        None => name == alternative,
    };
    pattern.is_none_or(|pattern| pattern.split(|byte| *byte == b'|').any(matches))
}

/// As [`name_matches`], for a pattern in the code. An empty one matches nothing.
pub fn is_named(name: &[u8], pattern: &str) -> bool {
    !pattern.is_empty() && name_matches(name, Some(pattern.as_bytes()))
}
