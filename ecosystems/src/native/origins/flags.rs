//! The files that only a compiler's or linker's command line names, and where it looks for others.

use std::path::{Path, PathBuf};

use hashbrown::HashSet;
use rtrace_collector::{Checkout, Inputs};

use super::headers::SearchPath;
use super::shell;
use crate::shared::globs::{Glob, is_pattern};
use crate::shared::paths::{has_name, join, library_folders, text_of};

/// A compiler adds these to a link by itself.
const IMPLIED_LIBRARIES: [&str; 5] = ["c", "m", "gcc", "gcc_s", "stdc++"];
/// The word after one of these is not read.
const NOT_INPUTS: &str = "-o -MF -MT -MQ -D -U -x -rpath -soname -Map --dependency-file";
/// Files that a compiler takes as code, and that may name others only as C does.
pub const CODE: &[u8] =
    b"*.c|*.cc|*.cpp|*.cxx|*.c++|*.C|*.m|*.mm|*.s|*.S|*.sx|*.h|*.hh|*.hpp|*.hxx";
const COMPILED: &[u8] = b"*.o|*.obj|*.a|*.so|*.gch|*.pch";

#[derive(Default)]
pub struct Flags {
    pub search: SearchPath,
    library_folders: Vec<PathBuf>,
    libraries: Vec<String>,
    is_static: bool,
    /// The files whose words have been read as flags.
    followed: HashSet<PathBuf>,
}

impl Flags {
    /// For the flags of many commands.
    pub fn unordered() -> Self {
        Self {
            search: SearchPath { is_unordered: true, ..SearchPath::default() },
            ..Self::default()
        }
    }
}

/// Reads the words of commands that ran in one folder.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub checkout: &'a Checkout,
    pub folder: &'a Path,
    /// Whether the command writes this file, or the build tool does so for it.
    pub is_output: &'a dyn Fn(&Path) -> bool,
}

impl Reader<'_> {
    pub fn read(&self, words: &[String], flags: &mut Flags, inputs: &mut Inputs) {
        let parts = words.iter().filter(|word| *word != "-Xlinker").flat_map(|word| {
            match ["-Wl,", "-Wa,", "-Wp,"].iter().find_map(|start| word.strip_prefix(start)) {
                Some(list) => list.split(',').collect(),
                None => vec![word.as_str()],
            }
        });
        let mut words = Vec::from_iter(parts).into_iter();
        while let Some(word) = words.next() {
            let mut value = |names: &[&str]| {
                let rest = names.iter().find_map(|name| word.strip_prefix(name))?;
                if rest.is_empty() { words.next() } else { Some(rest.trim_start_matches('=')) }
            };
            if let Some(folder) = value(&["-I", "/I", "--include-directory"]) {
                flags.search.plain.push(join(self.folder, folder));
            } else if let Some(folder) = value(&["-iquote"]) {
                flags.search.quoted.push(join(self.folder, folder));
            } else if let Some(folder) = value(&["-isystem", "-idirafter", "--embed-dir"]) {
                flags.search.system.push(join(self.folder, folder));
            } else if let Some(name) = value(&["-include-pch", "-include", "-imacros"]) {
                flags.search.forced.push(name.into());
            } else if let Some(folder) = value(&["-L", "--library-path"]) {
                flags.library_folders.push(join(self.folder, folder));
            } else if let Some(name) = value(&["-l", "--library"]) {
                flags.libraries.push(name.into());
            } else if let Some(name) = value(&["-T", "--script"]) {
                flags.libraries.push(format!(":{name}"));
                self.file(name, flags, inputs);
            } else if let Some(folder) = value(&["--sysroot", "-isysroot", "-B", "-fprofile-use"]) {
                flags.is_static |= folder == "static";
                let folder = join(self.folder, folder);
                inputs.data.extend(self.checkout.owns(&folder).then_some(folder));
            } else if NOT_INPUTS.split(' ').any(|flag| flag == word) {
                words.next();
            } else if !word.starts_with('-') {
                self.file(word.trim_start_matches('@'), flags, inputs);
            } else if let Some((flag, name)) = word.split_once('=') {
                if !word.starts_with("-D") && !NOT_INPUTS.split(' ').any(|it| it == flag) {
                    self.file(name, flags, inputs);
                }
            } else {
                flags.is_static |= word.contains("static");
            }
        }
    }

    fn file(&self, word: &str, flags: &mut Flags, inputs: &mut Inputs) {
        let glob = Glob { folder: self.folder, pattern: word, is_deep: false };
        let paths = match is_pattern(word) {
            true => glob.expand(self.checkout, inputs),
            false => vec![join(self.folder, word)],
        };
        for path in paths.into_iter().filter(|it| it.is_file() && !(self.is_output)(it)) {
            self.add(path, flags, inputs);
        }
    }

    fn add(&self, path: PathBuf, flags: &mut Flags, inputs: &mut Inputs) {
        if !flags.followed.insert(path.clone()) {
            return;
        }
        let text = (!has_name(&path, CODE)).then(|| text_of(&path)).flatten();
        // A response file holds flags, and a linker script names files, libraries and folders.
        if let Some(text) = text.as_ref().filter(|_| self.is_near(&path)) {
            let text = text.replace("SEARCH_DIR", "-L ").replace("INCLUDE ", "-T ");
            let words = shell::commands(&text).concat();
            let words = words.iter().map(|word| word.trim_end_matches(',').to_owned());
            // A script's patterns are for the files that are being linked.
            let words = Vec::from_iter(words.filter(|word| !is_pattern(word)));
            let archives = words.iter().filter(|it| has_name(it.as_ref(), COMPILED));
            flags.libraries.extend(archives.map(|name| format!(":{name}")));
            self.read(&words, flags, inputs);
        }
        if text.is_some() { &mut inputs.data } else { &mut inputs.sources }.push(path);
    }

    fn is_near(&self, path: &Path) -> bool {
        path.starts_with(self.checkout.root()) || path.starts_with(self.folder)
    }

    /// Adds each library, and the places where one would be found before it.
    pub fn find_libraries(&self, flags: &mut Flags, inputs: &mut Inputs) {
        flags.libraries.extend(IMPLIED_LIBRARIES.map(String::from));
        let mut searched = HashSet::new();
        while let Some(name) = flags.libraries.pop() {
            if !searched.insert(name.clone()) {
                continue;
            }
            let files = match name.strip_prefix(':') {
                Some(file) => vec![file.into()],
                None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
            };
            let is_implied = IMPLIED_LIBRARIES.contains(&&*name);
            let standard = library_folders().into_iter().filter(|_| !is_implied);
            let folders = Vec::from_iter(flags.library_folders.iter().cloned().chain(standard));
            'search: for folder in folders {
                for place in files.iter().map(|file| join(&folder, file)) {
                    if !place.is_file() {
                        inputs.probes.extend(self.is_near(&place).then_some(place));
                    } else if !(self.is_output)(&place) || !self.is_near(&place) {
                        let goes_on = flags.search.is_unordered
                            || flags.is_static && has_name(&place, b"*.so");
                        // A test loads an installed shared library itself.
                        if self.is_near(&place) || !has_name(&place, b"*.so") {
                            self.add(place, flags, inputs);
                        }
                        if !goes_on {
                            break 'search;
                        }
                    }
                }
            }
        }
    }
}
