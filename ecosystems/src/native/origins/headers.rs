//! What a compiler's list of headers leaves out: the places where it looked first, what it only
//! asked about, and what the assembler read.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};
use rtrace_collector::{Checkout, Inputs};

use crate::shared::paths::{join, text_of};

#[derive(Default, Clone)]
pub struct SearchPath {
    pub quoted: Vec<PathBuf>,
    pub plain: Vec<PathBuf>,
    pub system: Vec<PathBuf>,
    /// As in `-include config.h`.
    pub forced: Vec<String>,
    /// The folders are gathered from many commands.
    pub is_unordered: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Purpose {
    Include,
    /// The search goes on past the first match.
    IncludeNext,
    Ask,
    /// `#embed`, `.incbin` and `.include`.
    Embed,
}

#[derive(PartialEq, Eq, Debug)]
struct Directive {
    purpose: Purpose,
    /// `None` if a macro gives it.
    name: Option<String>,
    is_quoted: bool,
}

/// Conditions are not judged, so this may find more than the compiler followed.
fn directives(text: &str) -> Vec<Directive> {
    let mut found = Vec::new();
    let words = ["include", "import", "embed", "incbin"];
    for (at, word) in words.iter().flat_map(|word| text.match_indices(word)) {
        let (before, rest) = (&text[..at], &text[at + word.len()..]);
        let (is_next, rest) = rest.strip_prefix("_next").map_or((false, rest), |it| (true, it));
        let line_start = before.trim_end_matches([' ', '\t']).strip_suffix('#');
        let is_directive = line_start.is_some_and(|start| {
            let start = start.trim_end_matches([' ', '\t']);
            start.is_empty() || start.ends_with(['\n', '/', '\u{feff}'])
        });
        let starts_statement = |start: &str| {
            start.ends_with("\\n")
                || start.ends_with("\\t")
                || !start.ends_with(|it: char| it.is_alphanumeric() || "_)]".contains(it))
        };
        let purpose = match word {
            _ if rest.starts_with(|it: char| it.is_alphanumeric() || it == '_') => continue,
            "embed" if is_directive || before.ends_with("__has_") => Purpose::Embed,
            "include" if before.ends_with("__has_") => Purpose::Ask,
            "include" | "import" if is_directive && is_next => Purpose::IncludeNext,
            "include" | "import" if is_directive => Purpose::Include,
            "incbin" | "include" if before.strip_suffix('.').is_some_and(starts_statement) => {
                Purpose::Embed
            }
            _ => continue,
        };
        let is_call = rest.trim_start().starts_with('(');
        let rest = rest.trim_start_matches([' ', '\t', '(', '\\', '\n']);
        let name = rest.strip_prefix(['"', '<']).and_then(|rest| {
            let (name, _) = rest.split_once(['"', '>', '\n'])?;
            let name = name.trim_end_matches('\\');
            (!name.trim().is_empty() && !name.starts_with(' ')).then(|| name.to_owned())
        });
        // `#ifdef __has_include` asks about no file.
        if name.is_some() || is_call || !before.ends_with("__has_") {
            found.push(Directive { purpose, name, is_quoted: !rest.starts_with('<') });
        }
    }
    found
}

#[derive(Default)]
pub struct Headers {
    directives: HashMap<PathBuf, Rc<[Directive]>>,
    files: HashMap<PathBuf, bool>,
    system_folders: Option<Rc<[PathBuf]>>,
}

/// One run of a compiler.
pub struct Compilation<'a> {
    pub checkout: &'a Checkout,
    pub folder: &'a Path,
    pub search: &'a SearchPath,
    /// The source and its headers, as far as the compiler listed them.
    pub listed: &'a [PathBuf],
}

impl Headers {
    fn is_file(&mut self, path: &Path) -> bool {
        *self.files.entry_ref(path).or_insert_with(|| path.is_file())
    }

    /// Where compilers keep their own headers. They serve only to learn which names those include.
    fn system_folders(&mut self) -> Rc<[PathBuf]> {
        let members = |folder: &Path| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            Vec::from_iter(entries.map(|entry| entry.path()))
        };
        let find = || {
            let is_for_a_target = |it: &PathBuf| it.to_string_lossy().contains("-linux");
            let mut tops =
                Vec::from_iter(["/usr/local/include", "/usr/include"].map(PathBuf::from));
            tops.extend(members(&tops[1]).into_iter().filter(is_for_a_target));
            let library = Vec::from_iter(tops.iter().flat_map(|top| members(&top.join("c++"))));
            let versions = members("/usr/lib/gcc".as_ref()).into_iter().flat_map(|it| members(&it));
            library.into_iter().chain(versions.map(|it| it.join("include"))).chain(tops).collect()
        };
        self.system_folders.get_or_insert_with(find).clone()
    }

    pub fn add(&mut self, compilation: &Compilation, inputs: &mut Inputs) {
        let Compilation { checkout, folder, search, listed } = *compilation;
        let is_near = |path: &Path| path.starts_with(checkout.root()) || path.starts_with(folder);
        // With `-MMD`, the list lacks all that came through a system folder.
        let is_complete = listed.iter().any(|file| file.ends_with("stdc-predef.h"));
        let system = self.system_folders();
        let (mut queue, mut visited) = (listed.to_vec(), HashSet::<PathBuf>::new());
        visited.extend(listed.iter().cloned());
        let (mut searched, mut has_computed_name) = (HashSet::new(), false);
        let include = |name| Directive { purpose: Purpose::Include, name, is_quoted: true };
        let forced = search.forced.iter().cloned().chain(["stdc-predef.h".into()]);
        let mut next = Some((folder.join("-"), Rc::from_iter(forced.map(Some).map(include))));
        while let Some((file, found)) = next {
            for Directive { purpose, name, is_quoted } in found.iter() {
                let Some(name) = name else {
                    has_computed_name = true;
                    if matches!(purpose, Purpose::Embed | Purpose::Ask) && is_near(&file) {
                        let texts =
                            listed.iter().filter(|it| is_near(it)).filter_map(|it| text_of(it));
                        inputs.add_opaque_step(checkout, &String::from_iter(texts));
                    }
                    continue;
                };
                let beside = file.parent().filter(|it| *is_quoted && (is_near(it) || !is_complete));
                if !searched.insert((beside.map(Path::to_owned), name.clone(), *purpose as u8)) {
                    continue;
                }
                let first =
                    beside.into_iter().chain((*purpose == Purpose::Embed).then_some(folder));
                let quoted = search.quoted.iter().filter(|_| *is_quoted);
                let rest = quoted.chain(&search.plain).chain(&search.system);
                let rest = rest.chain(system.iter().filter(|_| !is_complete));
                let (mut missing, mut is_own) = (Vec::new(), *is_quoted && is_near(&file));
                for place in first.chain(rest.map(PathBuf::as_path)).map(|it| join(it, name)) {
                    if !self.is_file(&place) {
                        missing.extend(is_near(&place).then_some(place));
                        continue;
                    }
                    is_own |= is_near(&place);
                    let is_listed = visited.contains(&place);
                    if *purpose == Purpose::Embed {
                        inputs.data.push(place.clone());
                    } else if *purpose == Purpose::Ask && checkout.owns(&place) {
                        inputs.probes.push(place.clone());
                    } else if !is_complete && !is_listed && checkout.owns(&place) {
                        inputs.sources.push(place.clone());
                    }
                    let is_read =
                        *purpose == Purpose::Embed || !is_complete && *purpose != Purpose::Ask;
                    if is_read && visited.insert(place.clone()) {
                        queue.push(place);
                    }
                    let is_beside = missing.is_empty() && beside.is_some();
                    if *purpose == Purpose::Include && (is_beside || !search.is_unordered) {
                        break;
                    }
                }
                let is_own = is_own || *purpose != Purpose::Include;
                let probes = missing.into_iter().map(|it| if is_own { it } else { outermost(it) });
                inputs.probes.extend(probes);
            }
            next = queue.pop().map(|file| {
                let read = || directives(&text_of(&file).unwrap_or_default()).into();
                let found = self.directives.entry_ref(file.as_path()).or_insert_with(read).clone();
                (file, found)
            });
        }
        if has_computed_name {
            self.add_any_spelling(compilation, inputs);
        }
    }

    /// Where a macro names a header, any of the project's may be the one.
    fn add_any_spelling(&mut self, compilation: &Compilation, inputs: &mut Inputs) {
        let Compilation { checkout, search, listed, .. } = *compilation;
        let own = || listed.iter().filter(|file| file.starts_with(checkout.root()));
        let is_computed = |it: &Directive| it.name.is_none();
        let includers = listed.iter().filter(|file| {
            self.directives.get(*file).is_some_and(|all| all.iter().any(is_computed))
        });
        let given = search.quoted.iter().chain(&search.plain).chain(&search.system);
        let folders = includers.filter_map(|it| it.parent()).chain(given.map(PathBuf::as_path));
        let folders =
            HashSet::<&Path>::from_iter(folders.filter(|it| it.starts_with(checkout.root())));
        let names =
            own().flat_map(|file| folders.iter().filter_map(|it| file.strip_prefix(it).ok()));
        for name in names {
            let places = folders.iter().map(|folder| folder.join(name));
            inputs.probes.extend(places.filter(|place| !self.is_file(place)));
        }
    }
}

/// One missing folder, such as `include/bits`, stands for many of the system's headers.
fn outermost(missing: PathBuf) -> PathBuf {
    missing.ancestors().take(2).take_while(|it| !it.exists()).last().unwrap_or(&missing).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_are_told_from_words() {
        let text = " # include <a/b.h>\n#include NAME\n#if defined(__has_include) && __has_include(\"c.h\")\n\
                    asm(\".incbin \\\"d.bin\\\"\\n\");\n#embed <e>\nset.include(\"f\"); // include \"g\"\n";
        let found = directives(text)
            .into_iter()
            .map(|it| format!("{:?} {}", it.purpose, it.name.unwrap_or_default()));
        assert_eq!(
            Vec::from_iter(found),
            ["Include a/b.h", "Include ", "Ask c.h", "Embed e", "Embed d.bin"]
        );
    }
}
