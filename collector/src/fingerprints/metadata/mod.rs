//! What a build that rtrace did not trace left behind about its inputs.

mod cargo;
mod depfile;
mod native;
mod ninja;

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use rtrace_index::internal::name_matches;

use self::native::Compiled;

const BUILD_FILES: &[u8] = b"Makefile|makefile|GNUmakefile|Makefile.*|*.mk|CMakeLists.txt|*.cmake|CMakePresets.json|\
meson.build|meson_options.txt|meson.options|configure|configure.ac|*.in|*.gn|*.gni|*.ld|*.lds|*.map";
/// CMake writes these for ctest, from the build files alone.
const CONFIGURED: &[u8] = b"CTestTestfile.cmake|DartConfiguration.tcl|CTestConfiguration.ini";
const C_FILES: &[u8] = b"*.h|*.hh|*.hpp|*.hxx|*.inc|*.c|*.cc|*.cpp|*.cxx";
/// With more source folders than this, a new header is looked for only beside a file's own inputs.
const SHADOW_FOLDERS: usize = 64;

#[derive(Default)]
pub struct Inputs {
    /// The build would run again for these. A folder stands for all that is in it.
    pub sources: Vec<PathBuf>,
    /// They may change the build, or may do so once they exist.
    pub build_files: Vec<PathBuf>,
}

/// What one walk of a tree found.
#[derive(Default)]
struct Survey {
    compiled: Vec<Compiled>,
    build_files: Vec<PathBuf>,
    include_folders: BTreeSet<PathBuf>,
}

pub struct Metadata {
    root: PathBuf,
    profiles: HashMap<PathBuf, cargo::Profile>,
    ninja: HashMap<PathBuf, Option<ninja::Build>>,
    surveys: HashMap<PathBuf, Survey>,
}

/// Everything below `start`, less caches and installed packages.
pub fn walk(start: &Path) -> impl Iterator<Item = walkdir::DirEntry> + use<> {
    let is_foreign = |entry: &walkdir::DirEntry| {
        let holds = |name| entry.path().join(name).exists();
        rtrace_runners::caches::has_cache_name(entry.file_name().as_bytes())
            || entry.file_type().is_dir()
                && (entry.file_name() == "node_modules"
                    || holds("pyvenv.cfg")
                    || holds("CACHEDIR.TAG"))
    };
    walkdir::WalkDir::new(start)
        .into_iter()
        .filter_entry(move |entry| entry.depth() == 0 || !is_foreign(entry))
        .flatten()
}

fn survey(start: &Path) -> Survey {
    let mut survey = Survey::default();
    for entry in walk(start) {
        let (name, path) = (entry.file_name().as_bytes(), entry.path());
        if entry.file_type().is_dir() {
            survey.include_folders.extend(name.starts_with(b"inc").then(|| path.into()));
        } else if name.ends_with(b".d") && entry.file_type().is_file() {
            survey.compiled.extend(Compiled::read(path));
        } else if name_matches(name, Some(BUILD_FILES)) {
            survey.build_files.push(path.into());
        } else if name_matches(name, Some(C_FILES)) {
            survey.include_folders.extend(path.parent().map(Into::into));
        }
    }
    survey
}

impl Metadata {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.into(),
            profiles: HashMap::new(),
            ninja: HashMap::new(),
            surveys: HashMap::new(),
        }
    }

    fn survey(&mut self, start: &Path) -> &Survey {
        self.surveys.entry(start.into()).or_insert_with(|| survey(start))
    }

    pub fn cargo_inputs(&mut self, file: &Path) -> Option<Inputs> {
        let folder = cargo::Profile::folder_of(file)?;
        let here = std::env::current_dir().unwrap_or_default();
        let bases: Vec<PathBuf> =
            here.ancestors().chain([self.root.as_path()]).map(Into::into).collect();
        self.profiles
            .entry(folder.into())
            .or_insert_with(|| cargo::Profile::read(folder))
            .inputs(file, &bases)
    }

    /// For a file that a build may have made since the metadata was read.
    pub fn fresh_cargo_inputs(&mut self, file: &Path) -> Option<Inputs> {
        self.cargo_inputs(file).or_else(|| {
            self.profiles.remove(cargo::Profile::folder_of(file)?);
            self.cargo_inputs(file)
        })
    }

    /// `None` unless the metadata covers all that went into the file.
    pub fn inputs(&mut self, file: &Path, is_compiled: bool) -> Option<Inputs> {
        let name = file.file_name().unwrap_or_default().as_bytes();
        let mut inputs = if name_matches(name, Some(CONFIGURED)) {
            Inputs::default()
        } else if let Some(folder) = ninja::Build::folder_of(file) {
            self.ninja
                .entry(folder.into())
                .or_insert_with(|| ninja::Build::read(folder))
                .as_mut()?
                .inputs(file)?
        } else if !is_compiled {
            return None;
        } else if cargo::Profile::folder_of(file).is_some() {
            return self.cargo_inputs(file);
        } else {
            // A build outside the root has its `.d` files near its programs.
            let top = file
                .ancestors()
                .skip(1)
                .take(4)
                .find(|folder| folder.join("CMakeCache.txt").exists());
            let start = if file.starts_with(&self.root) { self.root.clone() } else { top?.into() };
            native::inputs(file, &self.survey(&start).compiled)?
        };
        let root = self.root.clone();
        let survey = self.survey(&root);
        inputs.build_files.extend(survey.build_files.iter().cloned());
        inputs.build_files.extend(shadows(&inputs.sources, &survey.include_folders, &root));
        Some(inputs)
    }
}

/// The places where a new header could come before one of `sources` on the search path.
fn shadows(sources: &[PathBuf], include_folders: &BTreeSet<PathBuf>, root: &Path) -> Vec<PathBuf> {
    let own: Vec<PathBuf> = sources
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| path.starts_with(root))
        .collect();
    let mut folders: BTreeSet<&Path> = own.iter().filter_map(|path| path.parent()).collect();
    folders.extend(
        include_folders
            .iter()
            .map(PathBuf::as_path)
            .filter(|_| include_folders.len() <= SHADOW_FOLDERS),
    );
    let is_header = |path: &&PathBuf| {
        path.extension().is_some_and(|extension| extension.as_bytes().starts_with(b"h"))
    };
    let names: BTreeSet<_> =
        own.iter().filter(is_header).filter_map(|path| path.file_name()).collect();
    let places = folders.iter().flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    places.filter(|place| !place.exists()).collect()
}
