//! Which kinds of tests a project may have. A plugin that shows in the environment is given only to
//! the projects that could use it.

use std::collections::VecDeque;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use rtrace_model::name_matches;

use super::paths::file_name;

pub const OVERRIDE: &str = "RTRACE_PLUGINS";
/// How many of a project's names are looked at, nearest first.
const SEARCH_LIMIT: usize = 5000;
const FOREIGN_FOLDERS: &[u8] = b".*|node_modules|site-packages|target";
const FOREIGN_CONTENTS: &[u8] = b"pyvenv.cfg|conda-meta|CACHEDIR.TAG";

/// The plugins that `RTRACE_PLUGINS` names, each with the commands and files that suggest it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Plugin {
    pub name: &'static str,
    pub signs: &'static [u8],
}

/// The words of rtrace's own command line, and the names of the files below these folders.
pub fn survey(starts: &[&Path]) -> Vec<Vec<u8>> {
    let mut names = Vec::from_iter(std::env::args_os().map(|it| file_name(it.as_bytes()).to_vec()));
    let mut folders = VecDeque::from_iter(starts.iter().map(|start| start.to_path_buf()));
    while let Some(folder) = folders.pop_front().filter(|_| names.len() < SEARCH_LIMIT) {
        let entries = folder.read_dir().into_iter().flatten().flatten().take(SEARCH_LIMIT);
        let entries = Vec::from_iter(entries.map(|entry| {
            (entry.file_name().into_vec(), entry.file_type().is_ok_and(|kind| kind.is_dir()))
        }));
        if entries.iter().any(|(name, _)| name_matches(name, Some(FOREIGN_CONTENTS))) {
            continue;
        }
        for (name, is_folder) in entries {
            if !is_folder {
                names.push(name);
            } else if !name_matches(&name, Some(FOREIGN_FOLDERS)) {
                let below = folder.join(std::ffi::OsStr::from_bytes(&name));
                folders.extend(Some(below).filter(|below| !starts.contains(&below.as_path())));
                // Folders count toward the limit, but are no sign.
                names.push(Vec::new());
            }
        }
    }
    names
}
