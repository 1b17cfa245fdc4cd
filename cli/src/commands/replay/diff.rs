//! What changed between two commits: the files as git has them, and in a source its functions.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use bstr::{BStr, BString, ByteSlice};
use rtrace_ecosystems::conventions;
use rtrace_model::{Code, Digest, split_path};
use rtrace_model::{Function, Outline, Piece};
use rtrace_selector::replay::{Diff, Edit};

use super::git::Repository;
use super::tokens::{self, Line};

/// The later side is what is checked out.
pub struct GitDiff {
    git: Repository,
    files: BTreeMap<BString, Edit>,
    sources: BTreeMap<BString, Pieces>,
    /// As they are now. `None` for a file that has no outline.
    parsed: RefCell<BTreeMap<BString, Option<Rc<Source>>>>,
}

/// What changed in one source.
struct Pieces {
    /// Those that are new or differ.
    functions: BTreeSet<String>,
    /// One of them that was there before.
    rewritten: Option<String>,
    /// Constants, fields and the like that were replaced or removed.
    names: BTreeSet<String>,
}

struct Source {
    text: Vec<u8>,
    outline: Outline,
}

impl Source {
    fn of(path: &[u8], text: Vec<u8>) -> Option<Self> {
        Some(Self { outline: conventions().outline(path, &text)?, text })
    }

    /// The lines of each function, less those of the functions in it. `None` has the rest.
    fn cut(&self, path: &[u8]) -> BTreeMap<Option<&str>, Vec<Line<'_>>> {
        let mut pieces: BTreeMap<_, Vec<_>> = BTreeMap::new();
        // An archive's entries have no lines.
        if self.text.is_utf8() {
            for (line, number) in tokens::lines(path, &self.text).into_iter().zip(1..) {
                if !line.is_empty() {
                    pieces.entry(self.outline.function_at(number)).or_default().push(line);
                }
            }
        }
        pieces
    }

    fn digests(&self) -> [Code; 2] {
        [self.outline.top_level(), self.outline.all_bodies()]
    }
}

/// Namesakes are numbered, and a new one shifts the numbers.
fn without_number(name: &str) -> &str {
    name.split('#').next().and_then(|it| it.split(" (").next()).unwrap_or(name)
}

impl Pieces {
    fn between(path: &[u8], old: &Source, new: &Source) -> Self {
        type Cut<'a> = BTreeMap<Option<&'a str>, Vec<Line<'a>>>;
        fn shape<'a>(
            cut: &Cut<'a>,
            (name, function): (&'a String, &Function),
        ) -> (&'a str, Digest, Line<'a>) {
            let tokens = cut.get(&Some(name.as_str())).map(|lines| lines.concat());
            (without_number(name), function.body.digest, tokens.unwrap_or_default())
        }
        let (then, now) = (old.cut(path), new.cut(path));
        let known = BTreeSet::from_iter(old.outline.functions.iter().map(|it| shape(&then, it)));
        let differ = new.outline.functions.iter().filter(|it| !known.contains(&shape(&now, *it)));
        let functions = BTreeSet::from_iter(differ.map(|(name, _)| name.clone()));
        let [rest_then, rest_now] =
            [&then, &now].map(|cut| Vec::from_iter(cut.get(&None).into_iter().flatten()));
        let mut names = tokens::replaced_names(&rest_then, &rest_now);
        for (name, piece) in &old.outline.declarations {
            // Its digest also has its place among the rest of the top level.
            let differs = |now: &Piece| match old.outline.top.digest == new.outline.top.digest {
                true => now.digest != piece.digest,
                false => now.words != piece.words,
            };
            let is_replaced = new.outline.declarations.get(name).is_none_or(differs);
            let is_imported = old.outline.imports.iter().any(|it| it.here == *name);
            if is_replaced && !is_imported && !old.outline.functions.contains_key(name) {
                names.insert(name.clone());
            }
        }
        let rewritten = functions.iter().find(|it| old.outline.functions.contains_key(*it));
        Self { rewritten: rewritten.cloned(), functions, names }
    }
}

impl GitDiff {
    pub fn new(git: Repository, from: &str, files: BTreeMap<BString, Edit>) -> Self {
        let mut diff = Self { git, files, sources: BTreeMap::new(), parsed: RefCell::default() };
        let edited = diff.files.iter().filter(|it| *it.1 == Edit::Changed).map(|it| it.0.clone());
        for path in Vec::from_iter(edited) {
            let Some(new) = diff.source(path.as_ref()) else { continue };
            let Some(old) = diff.git.file(from, &path).and_then(|it| Source::of(&path, it)) else {
                continue;
            };
            if old.digests() == new.digests() {
                diff.files.insert(path.clone(), Edit::Reformatted);
            } else {
                diff.sources.insert(path.clone(), Pieces::between(&path, &old, &new));
            }
        }
        diff
    }

    fn source(&self, path: &BStr) -> Option<Rc<Source>> {
        let read = || {
            let text = conventions().read_source(&self.git.top.join(path.to_path().ok()?))?;
            Source::of(path, text).map(Rc::new)
        };
        self.parsed.borrow_mut().entry(path.into()).or_insert_with(read).clone()
    }

    /// A changed name that a function spells, with its file. Another file must name that file too.
    fn changed_name(&self, path: &BStr, only: Option<&String>) -> Option<(&String, &BString)> {
        let mut edited = self.sources.iter().filter(|it| !it.1.names.is_empty()).peekable();
        edited.peek()?;
        let source = self.source(path)?;
        let functions = || {
            let all = source.outline.functions.iter();
            all.filter(|(name, _)| only.is_none_or(|only| only == *name)).map(|it| it.1)
        };
        edited.find_map(|(file, pieces)| {
            let is_used = |name: &&String| functions().any(|it| it.body.words.contains(*name));
            let name = pieces.names.iter().find(is_used)?;
            (file == path || source.text.contains_str(module_name(file))).then_some((name, file))
        })
    }
}

/// The word by which other files import or include this one.
fn module_name(path: &[u8]) -> &[u8] {
    let (folder, name) = split_path(path);
    match name.split_str(".").next().unwrap_or(name) {
        b"__init__" | b"mod" => split_path(folder).1,
        stem => stem,
    }
}

impl Diff for GitDiff {
    fn files(&self) -> &BTreeMap<BString, Edit> {
        &self.files
    }

    fn changed_code(&self, path: &BStr, code: &Code) -> Option<String> {
        let (function, ran) = match code {
            Code::Function { name, .. } => (Some(name), format!("it ran {name} in {path}")),
            Code::Bodies(_) => (None, format!("it used the code of {path}")),
            _ => return None,
        };
        let own = match (self.sources.get(path), self.files.get(path), function) {
            (Some(pieces), _, Some(name)) => {
                pieces.functions.contains(name).then(|| "which changed".into())
            }
            (Some(pieces), _, None) => {
                pieces.rewritten.as_ref().map(|name| format!("where {name} changed"))
            }
            (None, Some(Edit::Added), _) => Some("which is new".into()),
            (None, Some(Edit::Changed), _) => Some("which changed".into()),
            _ => None,
        };
        let by_name = || {
            let (name, file) = self.changed_name(path, function)?;
            Some(format!("which names {name}, and that changed in {file}"))
        };
        Some(format!("{ran}, {}", own.or_else(by_name)?))
    }
}
