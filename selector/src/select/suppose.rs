//! Which facts would no longer hold after the named changes, whatever the files then held.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_index::Fingerprint;
use rtrace_index::internal::{FactId, Graph, name_matches, split_path};

use super::Question;
use super::changes::Edit;
use super::compare::{ADDED, CHANGED, Difference, REMOVED, looks_different};
use super::tree::folders;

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
            let may_hold_it = || question.project.locate(folder).is_dir();
            edits.contains_key(*folder)
                && (fact.fingerprint != Fingerprint::Absent || may_hold_it())
        });
        let difference = match (&fact.fingerprint, edits.get(path), whole_folder) {
            (_, _, Some(folder)) => Some(Difference::new(folder, CHANGED)),
            _ if is_compared => None,
            (Fingerprint::Absent, Some(_), _) => Some(Difference::new(path, ADDED)),
            (_, Some(Edit::Removed), _) => Some(Difference::new(path, REMOVED)),
            (Fingerprint::Entry { .. }, Some(Edit::Present), _) => Some(looks_different(path)),
            (_, Some(_), _) => Some(Difference::new(path, CHANGED)),
            (_, None, _) => None,
        };
        found.extend(difference.map(|difference| (id, difference)));
        for (member, is_gone) in above.get(path).into_iter().flatten() {
            let name = split_path(member).1;
            let what = match &fact.fingerprint {
                Fingerprint::Absent => ADDED,
                Fingerprint::Members(_) if !name_matches(name, fact.part.as_deref()) => continue,
                Fingerprint::Members(names) if !names.iter().any(|known| known == name) => ADDED,
                Fingerprint::Members(_) if *is_gone => REMOVED,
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
