//! Remembers which states of files are known to have which contents, so that a large tree or
//! toolchain need not be read again. As for git, a file whose inode, size and times are the same has not changed.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::project::Project;

/// To read less than this is as quick as to remember it.
const WORTH_KEEPING: u64 = 2 << 20;
/// To open a file costs about as much as to hash this many bytes.
const COST_OF_A_FILE: u64 = 16 << 10;
const SIZE_LIMIT: u64 = 256 << 20;
/// A file may change again within one tick of a coarse clock.
const SETTLED_SECONDS: i64 = 2;

/// A digest of a state and a content. No damage to the list can make a false one.
pub type Proof = u64;

pub struct Verified {
    file: PathBuf,
    /// Sorted.
    known: Vec<Proof>,
    now: i64,
}

impl Verified {
    pub fn read(project: &Project) -> Self {
        let file = project.root.join(".rtrace/verified");
        let fits = file.metadata().is_ok_and(|found| found.is_file() && found.len() <= SIZE_LIMIT);
        let bytes = fits.then(|| std::fs::read(&file).ok()).flatten().unwrap_or_default();
        let known = bytes.as_chunks().0.iter().copied().map(Proof::from_le_bytes).collect();
        let now =
            SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |now| now.as_secs() as i64);
        Self { file, known, now }
    }

    /// `None` for a file that is too fresh.
    pub fn proof(&self, found: &Metadata, hash: &[u8; 32]) -> Option<Proof> {
        let times = [found.ctime(), found.ctime_nsec(), found.mtime(), found.mtime_nsec()];
        let state = [found.dev(), found.ino(), found.size()].map(u64::to_le_bytes);
        let mut digest = blake3::Hasher::new();
        digest
            .update(hash)
            .update(state.as_flattened())
            .update(times.map(i64::to_le_bytes).as_flattened());
        let proof = Proof::from_le_bytes(*digest.finalize().as_bytes().first_chunk()?);
        (found.ctime() + SETTLED_SECONDS < self.now).then_some(proof)
    }

    pub fn has(&self, proof: Proof) -> bool {
        self.known.binary_search(&proof).is_ok()
    }

    /// What it takes to hash a file, for `keep`.
    pub fn cost(found: &Metadata) -> u64 {
        found.size() + COST_OF_A_FILE
    }

    /// Adds to the list, for one who has not looked at every file.
    pub fn add(&self, mut proofs: Vec<Proof>, cost: u64) {
        proofs.extend(self.known.iter().take(SIZE_LIMIT as usize / 32));
        self.keep(proofs, cost);
    }

    /// `proofs` are all that hold now. They are kept only where rtrace has a folder already.
    pub fn keep(&self, mut proofs: Vec<Proof>, cost: u64) {
        if cost >= WORTH_KEEPING {
            proofs.sort_unstable();
            proofs.dedup();
            let bytes = Vec::from_iter(proofs.into_iter().flat_map(Proof::to_le_bytes));
            // Without it, the next time is only slower.
            let _ = std::fs::write(&self.file, bytes);
        }
    }
}
