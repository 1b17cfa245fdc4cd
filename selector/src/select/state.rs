//! Compares facts with what is on disk now.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_model::*;

use super::difference::{
    ADDED, BELOW_FILE, CHANGED, DRIFTED, Difference, EMPTINESS, IN_THE_WAY, LINKED, MODE, REMOVED,
    RETYPED, looks_different,
};
use super::question::Question;
use super::status::folders;

pub fn compare_in_parallel(
    graph: &Graph,
    question: Question,
    facts: &[FactId],
) -> Vec<(FactId, Difference)> {
    let is_known = |id: &FactId| graph.fact(*id).fingerprint != Fingerprint::Unknown;
    let unknown = facts.iter().filter(|id| !is_known(id)).map(|id| {
        let path = graph.path(graph.fact(*id).path);
        (*id, Difference::new(path, "has no fingerprint, which counts as changed"))
    });
    let mut found = Vec::from_iter(unknown);
    if !question.changes.compares_tree() {
        return found;
    }
    let verified = Verified::read(question.project);
    let parts = in_parallel(facts, |facts| {
        let mut reader = Reader {
            question,
            verified: &verified,
            hashes: HashMap::new(),
            links: HashMap::new(),
            proofs: Vec::new(),
            cost: 0,
        };
        let compare = |id: &FactId| {
            let (id, fact) = (*id, graph.fact(*id));
            reader.compare(fact, graph.path(fact.path)).into_iter().map(move |it| (id, it))
        };
        let found = Vec::from_iter(facts.iter().filter(|id| is_known(id)).flat_map(compare));
        (found, reader.proofs, reader.cost)
    });
    let (mut proofs, mut read) = (Vec::new(), 0);
    for part in parts {
        found.extend(part.0);
        proofs.extend(part.1);
        read += part.2;
    }
    verified.keep(proofs, read);
    found
}

/// A file's hash, and the proof of it.
type Hashed = ([u8; 32], Option<Proof>);

struct Reader<'a> {
    question: Question<'a>,
    verified: &'a Verified,
    /// Of the files that had to be read.
    hashes: HashMap<PathId, Option<Hashed>>,
    /// For each folder, the symlink that now stands for it or for one above it.
    links: HashMap<&'a [u8], Option<&'a [u8]>>,
    proofs: Vec<Proof>,
    /// Of the hashing that new proofs would spare.
    cost: u64,
}

impl<'a> Reader<'a> {
    fn has_content(
        &mut self,
        path: PathId,
        place: &Path,
        found: &Metadata,
        hash: &[u8; 32],
    ) -> bool {
        let verified = self.verified;
        if let Some(proof) = verified.proof(found, hash).filter(|proof| verified.has(*proof)) {
            self.proofs.push(proof);
            return true;
        }
        let read =
            || hash_file(place).ok().map(|(hash, after)| (hash, verified.proof(&after, &hash)));
        let Some((now, proof)) = *self.hashes.entry(path).or_insert_with(read) else {
            return false;
        };
        if let Some(proof) = proof.filter(|_| now == *hash) {
            self.proofs.push(proof);
            self.cost += Verified::cost(found);
        }
        let Question { conventions, project, .. } = self.question;
        now == *hash
            || conventions.portable_hash(place, &now, &project.root) == Some(*hash)
            || secrets::is_secret_file(place, found.size(), found.mode())
                && secrets::Key::get().digest(&now) == *hash
    }

    /// A stored path has no symlink on its way. With one, two names may be the same file.
    fn link_above(&mut self, path: &'a [u8]) -> Option<&'a [u8]> {
        let folder = folders(path).next().filter(|it| *it != b"." && Project::is_inside(it))?;
        if let Some(known) = self.links.get(folder) {
            return *known;
        }
        let is_link = || self.question.project.locate(folder).is_symlink();
        let own = is_link().then_some(folder);
        let link = self.link_above(folder).or(own);
        self.links.insert(folder, link);
        link
    }

    fn compare(&mut self, fact: &Fact, path: &'a [u8]) -> Vec<Difference> {
        let project = self.question.project;
        if let (Some((_, Some(blob))), Some(hash)) =
            (self.question.changes.drifted.get(path.as_bstr()), fact.fingerprint.hash())
        {
            let same = project
                .git(&["cat-file", "blob", blob], b"")
                .is_ok_and(|bytes| blake3::hash(&bytes) == *hash);
            return Vec::from_iter((!same).then(|| Difference::new(path, DRIFTED)));
        }
        let place = project.locate(path);
        let place = self.question.conventions.in_other_version(&place).unwrap_or(place);
        let mut differences = self.compare_last_name(fact, path, &place);
        differences.extend(self.link_above(path).map(|link| Difference::new(link, LINKED)));
        differences
    }

    fn compare_last_name(&mut self, fact: &Fact, path: &[u8], place: &Path) -> Vec<Difference> {
        let differs = |what| vec![Difference::new(path, what)];
        let found = match (place.symlink_metadata(), &fact.fingerprint) {
            (Ok(found), _) => found,
            (Err(_), Fingerprint::Written { .. }) => return Vec::new(),
            (Err(error), Fingerprint::Absent) => {
                let is_below_file = error.kind() == ErrorKind::NotADirectory;
                return match (fact.need == Some(Need::BelowFile), is_below_file) {
                    (true, false) => differs("is no longer below a file"),
                    (false, true) => differs(BELOW_FILE),
                    _ => Vec::new(),
                };
            }
            (Err(_), _) => return differs(REMOVED),
        };
        let is_executable = found.mode() & 0o100 != 0;
        let difference = match &fact.fingerprint {
            Fingerprint::Absent => Some(Difference::new(path, ADDED)),
            Fingerprint::Written { .. } => {
                is_in_the_way(fact.need, place, &found).then(|| Difference::new(path, IN_THE_WAY))
            }
            Fingerprint::Content { hash, executable, .. } => {
                let is_same = self.has_content(fact.path, place, &found, hash);
                match is_executable == *executable {
                    _ if !is_same => Some(Difference::new(path, CHANGED)),
                    true => None,
                    false if fact.kind == AccessKind::Exec => Some(Difference::new(path, CHANGED)),
                    // Whoever has a file open can ask for its mode, or copy that.
                    false => Some(Difference::new(path, MODE)),
                }
            }
            Fingerprint::Entry { file_type, .. } if FileType::of(found.mode()) != *file_type => {
                Some(Difference::new(path, RETYPED))
            }
            Fingerprint::Entry { executable: Some(bit), .. } if *bit != is_executable => {
                Some(Difference::new(path, MODE))
            }
            Fingerprint::Entry { size: Some(size), .. } if (*size == 0) != (found.size() == 0) => {
                Some(Difference::new(path, EMPTINESS))
            }
            Fingerprint::Entry { size, .. } => {
                // Whoever reads such a file has its hash, which does not depend on the project's place.
                let varies =
                    self.question.conventions.each().any(|it| (it.names_the_project)(place));
                size.is_some_and(|size| size != found.size() && !varies)
                    .then(|| looks_different(path))
            }
            Fingerprint::Target(target) => {
                let same = place.read_link().is_ok_and(|now| now.as_os_str().as_bytes() == target);
                (!same).then(|| Difference::new(path, "points elsewhere"))
            }
            Fingerprint::Members(_) if !found.is_dir() => Some(Difference::new(path, RETYPED)),
            Fingerprint::Members(then) => {
                return compare_members(fact, then, path, place, self.question.conventions);
            }
            _ => Some(Difference::new(path, CHANGED)),
        };
        Vec::from_iter(difference)
    }
}

/// Whether what is there now would make a write fail, or go elsewhere.
pub fn is_in_the_way(need: Option<Need>, place: &Path, found: &Metadata) -> bool {
    match need {
        Some(Need::NothingOrFile { executable }) => {
            !found.is_file() || found.mode() & 0o300 != 0o200 | u32::from(executable) << 6
        }
        Some(Need::NoFolder) => found.is_dir(),
        _ => !found.is_dir() || !place.read_dir().is_ok_and(|mut entries| entries.next().is_none()),
    }
}

fn compare_members(
    fact: &Fact,
    then: &[Vec<u8>],
    path: &[u8],
    place: &Path,
    conventions: AllConventions,
) -> Vec<Difference> {
    let Ok(now) = members(place, fact.part.as_deref()) else {
        return vec![Difference::new(path, "cannot be listed")];
    };
    let added =
        now.keys().filter(|name| then.binary_search(name).is_err()).map(|name| (name, ADDED));
    let changed = then.iter().enumerate().filter_map(|(at, name)| {
        let was = fact.members.get(at).and_then(|member| member.file_type);
        match now.get(name) {
            None => Some((name, REMOVED)),
            Some(is) => (was != Some(*is) && !fact.members.is_empty()).then_some((name, RETYPED)),
        }
    });
    let all = Vec::from_iter(added.chain(changed));
    // What is read in such a folder is compared with its successor's.
    let is_replaced = |(name, what): &&(&Vec<u8>, &str)| {
        let stem = conventions.unversioned(name);
        stem.is_some()
            && all.iter().any(|other| other.1 != *what && conventions.unversioned(other.0) == stem)
    };
    let rest = all.iter().filter(|it| !is_replaced(it));
    rest.map(|(name, what)| Difference::new(&join_path(path, name), what)).collect()
}
