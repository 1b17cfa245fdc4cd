//! A project's Java sources, and which of them the compiler may consult for which.
//!
//! This goes by the names in the source, since a class file does not name every class whose
//! constants it holds.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_collector::Checkout;
use rtrace_model::name_matches;

use super::names::Names;
use crate::jvm::archive;
use crate::jvm::layout::{self, Area, has_extension};

const BUILD_FILES: &[u8] = b"pom.xml|*.gradle|*.gradle.kts|gradle.properties|*.versions.toml|\
gradle.lockfile|maven.config|jvm.config|lombok.config|build.xml|Makefile|*.kt|*.groovy|*.scala";
/// A source that mentions one of these may be a plugin that takes part in compiling the others.
const PLUGIN_APIS: [&str; 4] =
    ["annotation.processing", "com.sun.source", "org.apache.maven.plugin", "org.gradle.api"];

pub struct JavaFile {
    pub path: PathBuf,
    pub names: Names,
    pub modified: Option<SystemTime>,
    /// It is in a module's build folder.
    pub is_generated: bool,
    /// Its `src/SET`, if it is in the usual place.
    pub set: Option<PathBuf>,
    /// The sources that it names.
    pub consults: Vec<usize>,
    /// The classes that it names in tracked JARs, each with its JAR.
    pub libraries: Vec<(PathBuf, BString)>,
}

#[derive(Default)]
pub struct Sources {
    pub all: Vec<JavaFile>,
    /// The sources that may change any class.
    pub plugins: Vec<usize>,
    /// Also the sources in other languages, which are not looked into.
    pub build_files: Vec<PathBuf>,
    /// Every `src/SET` that has sources or resources in the usual place.
    pub sets: BTreeSet<PathBuf>,
    by_type: HashMap<BString, Vec<usize>>,
    by_package: HashMap<Vec<BString>, Vec<usize>>,
}

impl Sources {
    pub fn survey(checkout: &Checkout) -> Self {
        let (mut sources, mut libraries) = (Self::default(), Vec::new());
        for entry in checkout.walk(checkout.root()) {
            let (name, path) = (entry.file_name().as_bytes(), entry.path());
            let compiles = || std::fs::read(path).is_ok_and(|text| text.contains_str("javac "));
            let is_build_file = name_matches(name, Some(BUILD_FILES))
                || name.ends_with(b".sh") && path.is_file() && compiles();
            if !is_build_file && !name_matches(name, Some(b"*.java|*.jar|java|resources")) {
                continue;
            }
            match layout::area(checkout, path) {
                Area::Source(set) if entry.file_type().is_dir() => drop(sources.sets.insert(set)),
                Area::Source(set) if path.starts_with(set.join("resources")) => {}
                Area::Built(_) | Area::Reports => {}
                _ if !path.is_file() => {}
                place if has_extension(path, &["java"]) => sources.add(path, place),
                _ if has_extension(path, &["jar"]) => {
                    libraries.extend(checkout.tracks(path).then(|| path.to_owned()))
                }
                _ => sources.build_files.extend(is_build_file.then(|| path.into())),
            }
        }
        for source in 0..sources.all.len() {
            sources.all[source].consults = sources.named_by(&sources.all[source].names, |_| true);
        }
        libraries.into_iter().for_each(|library| sources.add_library(library));
        sources
    }

    fn add_library(&mut self, library: PathBuf) {
        let entries = archive::entries(&library).unwrap_or_default();
        if entries.iter().any(|entry| entry.ends_with(b"javax.annotation.processing.Processor")) {
            self.build_files.push(library);
            return;
        }
        for entry in entries {
            let Some(class) = entry.strip_suffix(b".class") else { continue };
            let (package, name) = class.rsplit_once_str("/").unwrap_or((b"", class));
            let outer = name.split_str("$").next().unwrap_or(name).as_bstr();
            let is_named = |source: &&mut JavaFile| {
                let words = &source.names.words;
                words.contains(outer)
                    && package
                        .split_str("/")
                        .all(|it| it.is_empty() || words.contains(it.as_bstr()))
            };
            for source in self.all.iter_mut().filter(is_named) {
                source.libraries.push((library.clone(), entry.clone()));
            }
        }
    }

    fn add(&mut self, path: &Path, place: Area) {
        let (text, number) = (std::fs::read(path).unwrap_or_default(), self.all.len());
        let names = Names::of(&text);
        let stem = BString::from(path.file_stem().unwrap_or_default().as_bytes());
        if stem == "module-info" || PLUGIN_APIS.iter().any(|api| text.contains_str(api)) {
            self.plugins.push(number);
        }
        for name in names.types.iter().chain([&stem]).collect::<BTreeSet<_>>() {
            self.by_type.entry(name.clone()).or_default().push(number);
        }
        self.by_package.entry(names.package.clone()).or_default().push(number);
        self.all.push(JavaFile {
            path: path.into(),
            names,
            modified: path.metadata().and_then(|found| found.modified()).ok(),
            is_generated: matches!(place, Area::BuildFolder),
            set: if let Area::Source(set) = place { Some(set) } else { None },
            consults: Vec::new(),
            libraries: Vec::new(),
        });
    }

    pub fn has_other_languages(&self) -> bool {
        self.build_files.iter().any(|file| has_extension(file, &["kt", "groovy", "scala"]))
    }

    fn named(&self, name: &[u8]) -> impl Iterator<Item = usize> + use<'_> {
        self.by_type.get(name.as_bstr()).into_iter().flatten().copied()
    }

    /// A type of another package is in reach only where that package, or a module, is spelt out.
    pub fn named_by(&self, names: &Names, counts: impl Fn(&[u8]) -> bool) -> Vec<usize> {
        let package = |source: &usize| &self.all[*source].names.package;
        let may_import_module = names.words.contains(b"module".as_bstr());
        let is_in_reach = |source: &usize| {
            *package(source) == names.package
                || !package(source).is_empty()
                    && (may_import_module
                        || package(source).iter().all(|part| names.words.contains(part)))
        };
        let types = names
            .words
            .iter()
            .filter(|word| counts(word))
            .flat_map(|word| self.named(word))
            .filter(is_in_reach);
        types
            .chain(self.named(b"package-info").filter(|it| *package(it) == names.package))
            .collect()
    }

    /// The sources of the class in a file or an archive's entry. `fits` judges each by its package
    /// and the class's name, as in `shop/Cart$1`.
    pub fn of_class(&self, file: &[u8], fits: impl Fn(&[u8]) -> bool) -> Vec<usize> {
        let Some(class) = file.strip_suffix(b".class") else { return Vec::new() };
        let name = class.rsplit_str("/").next().unwrap_or(class);
        let ends = name.find_iter("$").chain([name.len()]);
        let is_it = |source: &usize| {
            let package = self.all[*source].names.package.iter().map(|part| part.as_slice());
            fits(&bstr::join("/", package.chain([name])))
        };
        ends.flat_map(|end| self.named(&name[..end])).filter(is_it).collect()
    }

    /// The folders of a package, and a pattern for the new files there that would hide an imported
    /// type from one of its sources.
    pub fn shadows(&self, package: &[BString]) -> (BTreeSet<PathBuf>, Vec<u8>) {
        let members = || self.by_package[package].iter().map(|source| &self.all[*source]);
        let is_free = |word: &&BString| {
            word[0].is_ascii_uppercase()
                && !word.contains(&b'_')
                && !self.named(word).any(|source| self.all[source].names.package == package)
        };
        let words: BTreeSet<_> =
            members().flat_map(|source| &source.names.words).filter(is_free).collect();
        let files = words.into_iter().map(|word| [word, b".java".as_slice()].concat());
        let folders = members().filter(|it| !it.is_generated).filter_map(|it| it.path.parent());
        // Tests see the classes of their module's main set too.
        let inner = PathBuf::from_iter(package.iter().map(|part| part.to_path_lossy()));
        let mains = members().filter_map(|it| Some(it.set.as_ref()?.with_file_name("main")));
        let mains = mains.filter(|set| self.sets.contains(set));
        let mains =
            mains.map(|set| set.join("java").components().chain(&mut inner.components()).collect());
        (
            folders.map(Into::into).chain(mains).collect(),
            bstr::join("|", files.chain([b"package-info.java".into()])),
        )
    }

    /// One of these sources, or of all that they lead to, that changed after a time.
    pub fn newer_than(&self, time: SystemTime, sources: &[usize]) -> Option<&JavaFile> {
        let (mut queue, mut visited) = (sources.to_vec(), vec![false; self.all.len()]);
        while let Some(source) = queue.pop() {
            if !std::mem::replace(&mut visited[source], true) {
                if self.all[source].modified.is_none_or(|modified| modified > time) {
                    return Some(&self.all[source]);
                }
                queue.extend(&self.all[source].consults);
            }
        }
        None
    }
}
