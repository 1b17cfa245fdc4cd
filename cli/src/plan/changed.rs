//! From the words of `--changed` to stored paths.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteSlice};
use hashbrown::HashSet;
use rtrace_model::{Graph, Project, is_use};
use rtrace_selector::select::parse_path_list;

use crate::output::{count, near_match, say, shown};
use crate::workspace::Workspace;

const LIST_LIMIT: u64 = 64 << 20;
/// How many of the entries that match nothing are named.
const NAMED: usize = 10;

fn read_list(word: &OsStr) -> Result<Vec<u8>> {
    if word != "-" {
        // A NUL keeps a line break or a quote in the name.
        let end: &[u8] = if Path::new(word).exists() { b"\0" } else { b"" };
        return Ok([word.as_bytes(), end].concat());
    }
    let mut list = Vec::new();
    let read = std::io::stdin().take(LIST_LIMIT + 1).read_to_end(&mut list);
    let bytes = read.context("cannot read the changed paths")? as u64;
    ensure!(bytes <= LIST_LIMIT, "the list of changed paths is over 64 MiB. Leave out --changed");
    Ok(list)
}

fn meanings(path: &[u8], workspace: &Workspace) -> Vec<BString> {
    let path = Path::new(OsStr::from_bytes(path));
    // Git prints paths from the root, wherever it runs. A link may stand for its target.
    let target = path.canonicalize().ok().filter(|to| to.is_file());
    let all = [Some(path.into()), Some(workspace.project.root.join(path)), target];
    Vec::from_iter(all.into_iter().flatten().map(|path| workspace.stored(&path)))
}

/// All that these words can mean, if each names something that exists.
pub fn existing(given: &[OsString], workspace: &Workspace) -> Option<Vec<BString>> {
    let exists = |word: &OsString| word != "-" && Path::new(word).exists();
    let all = given.iter().flat_map(|word| meanings(word.as_bytes(), workspace));
    given.iter().all(exists).then(|| all.collect())
}

pub fn paths(given: &[OsString], graph: &Graph, workspace: &Workspace) -> Result<Vec<BString>> {
    let project = &workspace.project;
    let exists = |path: &[u8]| project.locate(path).symlink_metadata().is_ok();
    let used = graph.facts.iter().filter(|fact| is_use(fact.kind)).map(|it| graph.path(it.path));
    let used: Vec<_> = used.filter(|path| Project::is_inside(path)).collect();
    ensure!(
        used.len() <= given.len() || used.iter().any(|path| exists(path)),
        "none of the index's files is under {}, so it is another project's. Check --index and --root",
        project.root.display()
    );
    let in_index = std::cell::LazyCell::new(|| graph.paths.iter().collect::<HashSet<_>>());
    let is_known = |path: &BString| exists(path) || in_index.contains(path.as_bstr());
    let meanings = |path: &[u8]| meanings(path, workspace);
    let known = |path: &[u8]| Vec::from_iter(meanings(path).into_iter().filter(is_known));
    let (mut paths, mut unmatched) = (Vec::new(), Vec::new());
    for word in given {
        for entry in parse_path_list(&read_list(word)?) {
            let as_it_stands = known(&entry.text);
            let others = entry.paths.iter().filter(|_| as_it_stands.is_empty());
            for path in others {
                // Several paths may stand on one line.
                let words = || path.split(|it| b" ,;".contains(it)).filter(|it| !it.is_empty());
                match known(path) {
                    found if !found.is_empty() => paths.extend(found),
                    _ => {
                        let (matched, others): (Vec<_>, Vec<_>) =
                            words().partition(|it| !known(it).is_empty());
                        paths.extend(
                            words()
                                .filter(|_| !matched.is_empty())
                                .chain([path.as_slice()])
                                .flat_map(meanings),
                        );
                        unmatched.extend((!others.is_empty()).then(|| path.clone()));
                    }
                }
            }
            paths.extend(as_it_stands);
        }
    }
    for path in unmatched.iter().take(NAMED) {
        let hint = near_match(path, used.iter().map(|path| -> &[u8] { path }));
        say!(
            "{} is neither on disk nor in the index, so it counts as a new file.{hint}",
            shown(path)
        );
    }
    if unmatched.len() > NAMED {
        say!("the same goes for {}", count(unmatched.len() - NAMED, "other path"));
    }
    Ok(paths)
}
