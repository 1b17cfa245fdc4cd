//! Which facts would no longer hold after the named changes, whatever the files then held.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_model::{Fact, FactId, FileType, Fingerprint, Graph, Need, member_matches, split_path};

use super::changes::Edit;
use super::difference::{
    ADDED, CHANGED, Difference, IN_THE_WAY, REMOVED, RETYPED, looks_different,
};
use super::question::Question;
use super::state::is_in_the_way;
use super::status::folders;

const FEW: usize = 16;

pub fn suppose(graph: &Graph, question: Question, facts: &[FactId]) -> Vec<(FactId, Difference)> {
    let changes = question.changes;
    let drifted = changes.drifted.iter().map(|(path, (edit, _))| (path.as_slice(), *edit));
    let edits: HashMap<&[u8], Edit> =
        changes.named.iter().map(|(path, edit)| (path.as_slice(), *edit)).chain(drifted).collect();
    if edits.is_empty() {
        return Vec::new();
    }
    // Each folder above a change, with the member that leads to it.
    let mut above: HashMap<&[u8], BTreeMap<&[u8], bool>> = HashMap::new();
    for (path, edit) in &edits {
        let mut member = *path;
        for folder in folders(path) {
            let is_gone = *edit == Edit::Removed
                && (member == *path || !question.project.locate(member).exists());
            *above
                .entry(folder)
                .or_default()
                .entry(std::mem::replace(&mut member, folder))
                .or_default() |= is_gone;
        }
    }
    // Most paths are far from any change, and a look at their start tells.
    let is_near = |path: &[u8]| {
        edits.len() > FEW
            || path == b"."
            || edits
                .keys()
                .any(|edit| *edit == b"." || edit.starts_with(path) || path.starts_with(edit))
    };
    let mut found = Vec::new();
    for &id in facts {
        let (fact, path) = (graph.fact(id), graph.path(graph.fact(id).path).as_bytes());
        if !is_near(path) {
            continue;
        }
        let is_compared = fact.fingerprint.hash().is_some()
            && changes.drifted.get(path.as_bstr()).is_some_and(|(_, blob)| blob.is_some());
        let whole_folder = folders(path).find(|folder| {
            // A look below a plain file, as for `README.md/conftest.py`, fails whatever that holds.
            let may_hold_it = || !question.project.locate(folder).is_file();
            edits.contains_key(*folder) && (fact.need != Some(Need::BelowFile) || may_hold_it())
        });
        let difference = match (&fact.fingerprint, edits.get(path), whole_folder) {
            (_, _, Some(folder)) => Some(Difference::new(folder, CHANGED)),
            _ if is_compared => None,
            (Fingerprint::Written { .. }, Some(Edit::Present | Edit::Retyped), _) => {
                let place = question.project.locate(path);
                let found = place.symlink_metadata().ok();
                found
                    .filter(|found| is_in_the_way(fact.need, &place, found))
                    .map(|_| Difference::new(path, IN_THE_WAY))
            }
            (Fingerprint::Written { .. }, ..) => None,
            (Fingerprint::Absent, Some(_), _) => Some(Difference::new(path, ADDED)),
            (_, Some(Edit::Removed), _) => Some(Difference::new(path, REMOVED)),
            (Fingerprint::Entry { file_type, size, executable, .. }, Some(Edit::Present), _) => {
                let found = question.project.locate(path).symlink_metadata();
                let keeps = |found: Metadata| {
                    FileType::of(found.mode()) == *file_type
                        && size.is_none_or(|size| (size == 0) == (found.size() == 0))
                        && executable.is_none_or(|bit| bit == (found.mode() & 0o100 != 0))
                };
                Some(if found.is_ok_and(keeps) {
                    looks_different(path)
                } else {
                    Difference::new(path, CHANGED)
                })
            }
            (_, Some(_), _) => Some(Difference::new(path, CHANGED)),
            (_, None, _) => None,
        };
        found.extend(difference.map(|difference| (id, difference)));
        for (member, is_gone) in above.get(path).into_iter().flatten() {
            let name = split_path(member).1;
            let is_folder =
                || above.contains_key(member) || question.project.locate(member).is_dir();
            let what = match &fact.fingerprint {
                Fingerprint::Absent => ADDED,
                Fingerprint::Written { .. } if !*is_gone => IN_THE_WAY,
                Fingerprint::Content { .. } | Fingerprint::Target(_) => RETYPED,
                Fingerprint::Entry { file_type, .. } if *file_type != FileType::Folder => RETYPED,
                Fingerprint::Members(_)
                    if !member_matches(name, is_folder(), fact.part.as_deref()) =>
                {
                    continue;
                }
                Fingerprint::Members(names) if !names.iter().any(|known| known == name) => ADDED,
                Fingerprint::Members(_) if *is_gone => REMOVED,
                Fingerprint::Members(names)
                    if is_retyped(fact, names, &question.project.locate(member)) =>
                {
                    RETYPED
                }
                Fingerprint::Entry { .. }
                    if *is_gone && !question.project.locate(path).exists() =>
                {
                    REMOVED
                }
                _ => continue,
            };
            found.push((id, Difference::new(member, what)));
        }
    }
    found
}

fn is_retyped(listing: &Fact, names: &[Vec<u8>], member: &Path) -> bool {
    let name = member.file_name().unwrap_or_default().as_bytes();
    let then = names.iter().position(|known| known == name).and_then(|at| listing.members.get(at));
    let now = member.symlink_metadata().ok().map(|found| FileType::of(found.mode()));
    then.is_some_and(|then| then.file_type != now)
}
