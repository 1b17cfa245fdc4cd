//! Spares hashing a file that an earlier run has hashed, and that has not changed since.

use std::fs::Metadata;
use std::path::Path;

use bstr::BString;
use hashbrown::HashMap;
use rtrace_model::{Graph, Project, Proof, Verified, hash_file};

/// A smaller file is as quick to hash as to look up.
const WORTH_ASKING: u64 = 64 << 10;

pub struct KnownHashes {
    project: Project,
    verified: Verified,
    /// What the index has for the files outside the root, and for installed programs and libraries.
    hashes: HashMap<BString, [u8; 32]>,
    proofs: Vec<Proof>,
    cost: u64,
}

impl KnownHashes {
    pub fn new(project: &Project, index: &Graph) -> Self {
        let hashes = index.facts.iter().filter_map(|fact| {
            let path = index.path(fact.path);
            let may_be_large =
                !Project::is_inside(path) || fact.kind != rtrace_model::AccessKind::Read;
            Some((may_be_large.then(|| path.into())?, *fact.fingerprint.hash()?))
        });
        let (project, verified) = (project.clone(), Verified::read(project));
        Self { project, verified, hashes: hashes.collect(), proofs: Vec::new(), cost: 0 }
    }

    fn known(&self, place: &Path) -> Option<([u8; 32], Metadata)> {
        let hash = *self.hashes.get(&self.project.shorten(place.as_os_str().as_encoded_bytes()))?;
        let found = place.symlink_metadata().ok().filter(|it| it.len() >= WORTH_ASKING)?;
        self.verified.has(self.verified.proof(&found, &hash)?).then_some((hash, found))
    }

    pub fn hash(&mut self, place: &Path) -> Option<([u8; 32], Metadata)> {
        self.known(place).or_else(|| {
            let (hash, found) = hash_file(place).ok()?;
            if let Some(proof) = self.verified.proof(&found, &hash) {
                self.proofs.push(proof);
                self.cost += Verified::cost(&found);
            }
            Some((hash, found))
        })
    }

    /// The next `select` and the next run then need not read these files.
    pub fn remember(&mut self) {
        self.verified.add(std::mem::take(&mut self.proofs), self.cost);
    }
}
