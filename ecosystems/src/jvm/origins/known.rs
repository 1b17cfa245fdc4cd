//! What is known so far of a run's classes and archives.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use rtrace_collector::{FactStore, Observation};
use rtrace_model::{AccessKind, Fact, FactId, ScopeId};

use super::sources::Sources;
use crate::jvm::layout::{has_extension, is_archive};

type LinesOfMethods = BTreeMap<String, Rc<BTreeSet<u32>>>;

/// Each new fact comes back to the source map, so `known` is borrowed only for a moment at a time.
pub struct Mapper<'a, 'b> {
    pub known: &'a RefCell<KnownClasses>,
    pub store: &'a mut FactStore<'b>,
}

/// Something that goes into a class or an archive. Each has a scope of its own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Input {
    /// The whole of a source, and of all that it leads to.
    Source(usize),
    /// All of a source but the bodies of its methods, and the same of the sources named in that.
    Shape(usize),
    /// The whole of a source, and the shapes of those that it names.
    Code(usize),
    /// The same, but of its methods only those at these lines.
    Lines(usize, Rc<BTreeSet<u32>>),
    /// Its shape, with all its methods' heads.
    Members(usize),
    Exists(usize),
    /// That no new source hides an imported type in this package.
    Package(Vec<BString>),
    /// A class in one of the project's own JARs, whose constants a source may have copied.
    Library((PathBuf, BString)),
    /// What may change any class.
    Build,
    AllSources,
    /// All sources and resources, and that there are no others.
    Everything,
    /// That a `src/SET` has no other files.
    Names(PathBuf),
    /// A file's content, a folder's members, or that nothing is there.
    Path(PathBuf),
}

/// A class file or an archive that was read.
#[derive(Clone)]
pub struct CodeFile {
    pub path: PathBuf,
    pub fact: Fact,
    pub generated: bool,
}

impl CodeFile {
    pub fn of(observed: &Observation, path: &Path, fact: &Fact) -> Option<Self> {
        (fact.kind == AccessKind::Read && (is_archive(path) || has_extension(path, &["class"])))
            .then(|| Self { path: path.into(), fact: fact.clone(), generated: observed.generated })
    }
}

#[derive(Default)]
pub struct KnownClasses {
    /// The source sets and archives that Maven or Gradle has seen to in this run.
    pub up_to_date: HashSet<PathBuf>,
    pub sources: Option<Rc<Sources>>,
    pub scopes: HashMap<Input, ScopeId>,
    /// A JAR is looked at and opened many times.
    pub archives: HashMap<(PathBuf, bool), Option<Archive>>,
    pub files: HashMap<FactId, CodeFile>,
    /// The lines of each method, by the class file or the archive and its entry.
    pub lines: HashMap<(PathBuf, Option<BString>), LinesOfMethods>,
}

/// The origins of an archive.
#[derive(Clone, Copy)]
pub struct Archive {
    pub whole: ScopeId,
    /// Of the names of its entries.
    pub names: ScopeId,
}

impl KnownClasses {
    pub fn is_module_up_to_date(&self, file: &Path) -> bool {
        let build = file.ancestors().filter(|it| it.ends_with("target") || it.ends_with("build"));
        let mut sources = build.map(|folder| folder.with_file_name("src"));
        sources.any(|src| self.up_to_date.iter().any(|set| set.starts_with(&src)))
    }
}

impl Mapper<'_, '_> {
    pub fn sources(&self) -> Rc<Sources> {
        let survey = || Rc::new(Sources::survey(&self.store.checkout));
        self.known.borrow_mut().sources.get_or_insert_with(survey).clone()
    }

    pub fn code_file(&self, read: FactId) -> Option<CodeFile> {
        self.known.borrow().files.get(&read).cloned()
    }
}
