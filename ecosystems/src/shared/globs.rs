//! Patterns of file names, and the listings that show when their matches change.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rtrace_collector::{Checkout, Inputs, Listing};
use rtrace_model::name_matches;

use super::paths::join;

/// Stands for any text, also with slashes, such as the value of a variable that is not known.
pub const UNKNOWN: &str = "\u{1}";
const WILD: [char; 5] = ['*', '?', '[', ']', '\u{1}'];

pub fn is_pattern(word: &str) -> bool {
    word.contains(WILD)
}

/// A listing's pattern has one `*`, so this one may match more.
fn widened(name: &str) -> Vec<u8> {
    match (name.split_once(WILD), name.rsplit_once(WILD)) {
        (Some((start, _)), Some((_, end))) => format!("{start}*{end}").into(),
        _ => name.into(),
    }
}

/// A pattern that starts at a folder. With `is_deep`, its last part matches in subfolders too.
pub struct Glob<'a> {
    pub folder: &'a Path,
    pub pattern: &'a str,
    pub is_deep: bool,
}

impl Glob<'_> {
    /// The project's own files and folders that match. Adds what shows that there are no others.
    pub fn expand(&self, checkout: &Checkout, inputs: &mut Inputs) -> Vec<PathBuf> {
        let (folders, name) = self.pattern.rsplit_once('/').unwrap_or((".", self.pattern));
        let is_deep = self.is_deep || self.pattern.contains(UNKNOWN) || self.pattern.contains("**");
        let is_anywhere = self.pattern.starts_with(UNKNOWN);
        let (start, folders) = match self.pattern.starts_with('/') {
            true => {
                let fixed = folders
                    .find(WILD)
                    .map_or(folders.len(), |at| folders[..at].rfind('/').unwrap_or(0));
                let start = join(self.folder, format!("{}/", &folders[..fixed]));
                match start.strip_prefix(checkout.root()) {
                    Ok(inner) => (
                        checkout.root().into(),
                        format!("{}{}", inner.display(), &folders[fixed..]),
                    ),
                    Err(_) => (start, folders[fixed..].into()),
                }
            }
            false if is_anywhere => (checkout.root().into(), String::new()),
            false => (self.folder.to_owned(), folders.into()),
        };
        let mut level = vec![start];
        for part in folders.split('/').take_while(|it| !it.contains(UNKNOWN) && *it != "**") {
            level = level.iter().flat_map(|it| members(checkout, it, part, inputs)).collect();
        }
        if !is_deep {
            return level.iter().flat_map(|it| members(checkout, it, name, inputs)).collect();
        }
        let (pattern, mut found) = (widened(name), Vec::new());
        // A search from above the root comes through it.
        let tops = level
            .iter()
            .map(|top| if checkout.root().starts_with(top) { checkout.root() } else { top });
        for top in tops.filter(|top| top.starts_with(checkout.root())) {
            inputs.search_tree(checkout, top, &pattern);
            let fits = |file: &&PathBuf| {
                name_matches(file.file_name().unwrap_or_default().as_bytes(), Some(&pattern))
            };
            found.extend(checkout.files_below(top).filter(fits).cloned());
        }
        found
    }
}

fn members(checkout: &Checkout, folder: &Path, name: &str, inputs: &mut Inputs) -> Vec<PathBuf> {
    // What a build has made comes and goes with it.
    let is_empty = |path: &Path| path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    let is_given =
        |path: &Path| path.starts_with(checkout.root()) && (checkout.owns(path) || is_empty(path));
    if !is_pattern(name) {
        let path = join(folder, name);
        if is_given(&path) || is_given(folder) && !path.exists() {
            inputs.probes.push(path.clone());
        }
        return Vec::from_iter(
            (is_given(&path) || checkout.root().starts_with(&path)).then_some(path),
        );
    }
    if !is_given(folder) || !folder.is_dir() {
        return Vec::new();
    }
    let pattern = widened(name);
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let fitting = entries.filter(|it| name_matches(it.file_name().as_bytes(), Some(&pattern)));
    let found = fitting.map(|entry| entry.path()).filter(|path| is_given(path)).collect();
    inputs.listings.push(Listing { folder: folder.into(), pattern: Some(pattern) });
    found
}
