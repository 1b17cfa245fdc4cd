//! The origin of a whole class, archive or copied resource.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use rtrace_collector::{InputKind, Observation, Origin, Seen};
use rtrace_model::*;

use super::known::{Archive, Input, Mapper};
use super::sources::Sources;
use crate::jvm::archive::entries;
use crate::jvm::layout::{self, Area, SourcePlaces, has_extension, is_archive};

/// The entries of a JAR that its build files account for.
pub const DESCRIPTORS: &[u8] = b"*/|META-INF/MANIFEST.MF|META-INF/INDEX.LIST|META-INF/maven/*";
/// Where archives other than plain JARs keep their classes.
const CLASS_FOLDERS: [&str; 2] = ["WEB-INF/classes/", "BOOT-INF/classes/"];

impl Mapper<'_, '_> {
    /// `None` for a path that is no JVM build's, or whose sources are not all known.
    pub(super) fn origin(
        &mut self,
        observed: &Observation,
        fingerprint: &Fingerprint,
    ) -> Option<Origin> {
        let origin = self.find_origin(observed, fingerprint)?;
        if let ((Provenance::Generated, Some(scope)), Some(hash)) = (origin, fingerprint.hash())
            && !observed.generated
            && is_use(observed.kind)
        {
            self.store.note_inferred(scope, OsStr::from_bytes(&observed.path).as_ref(), hash, None);
        }
        Some(origin)
    }

    fn find_origin(&mut self, observed: &Observation, fingerprint: &Fingerprint) -> Option<Origin> {
        let path = Path::new(OsStr::from_bytes(&observed.path));
        let is_code = is_archive(path) || has_extension(path, &["class"]);
        let may_be_built =
            || ["classes", "resources/"].iter().any(|name| observed.path.contains_str(name));
        if matches!(observed.kind, AccessKind::Write | AccessKind::Link)
            || !is_code && !may_be_built()
        {
            return None;
        }
        let area = layout::area(&self.store.checkout, path);
        if !is_code && !matches!(area, Area::Built(_)) || self.store.is_tracked(path) == Some(true)
        {
            return None;
        }
        let scope = match &area {
            Area::Built(mirror) => {
                return self.in_class_folder(
                    observed,
                    &self.store.shorten(path),
                    mirror,
                    fingerprint,
                );
            }
            _ if !path.is_file() || observed.kind == AccessKind::Absent => return None,
            _ if !observed.generated && self.store.is_installed(path) => return None,
            _ if is_archive(path) => {
                let archive = self.archive(path, &area, observed.generated)?;
                if is_use(observed.kind) { archive.whole } else { archive.names }
            }
            // The compiler was traced.
            _ if observed.generated => return None,
            _ => self.class(path, false, as_touched(observed))?,
        };
        Some((Provenance::Generated, Some(scope)))
    }

    fn in_class_folder(
        &mut self,
        observed: &Observation,
        stored: &BString,
        mirror: &SourcePlaces,
        fingerprint: &Fingerprint,
    ) -> Option<Origin> {
        let path = Path::new(OsStr::from_bytes(&observed.path));
        let is_fresh = observed.generated || self.known.borrow().up_to_date.contains(&mirror.set);
        let is_class = has_extension(path, &["class"]);
        if observed.kind == AccessKind::Absent {
            let inputs = would_be_sources(mirror, is_class).into_iter().map(Input::Path).collect();
            return Some((Provenance::Given, Some(self.scope_of(Vec::new(), inputs, path))));
        }
        if path.is_dir() {
            return self.folder(path, observed.kind, mirror);
        }
        let known = match mirror.places().find(|source| source.is_file()) {
            Some(source) => Some(self.copy(observed, &source, is_fresh)),
            None if is_class => self
                .class(path, is_fresh, as_touched(observed))
                .map(|it| (Provenance::Generated, Some(it))),
            None => None,
        };
        // No source was set aside, so the trace has all that went into it.
        if known.is_some()
            || observed.generated && !self.known.borrow().up_to_date.contains(&mirror.set)
        {
            return known;
        }
        let unknown = if is_class { Input::AllSources } else { Input::Everything };
        let (source, traced) = match is_fresh && (is_class || observed.generated) {
            true => (Provenance::Generated, None),
            false if is_use(observed.kind) => self.store.origin(stored, path, fingerprint),
            false => return None,
        };
        if source != Provenance::Generated {
            // Like code, it may have been made from anything.
            return Some((
                if traced.is_none() { Provenance::UntrackedCode } else { source },
                traced,
            ));
        }
        let rest = self.scope_of(Vec::new(), vec![unknown], path);
        let scope = self.store.builder.scope(ScopeKind::Origin, stored.clone());
        let uses = traced
            .into_iter()
            .chain([rest])
            .map(|scope| Use { scope, relation: Relation::Declared });
        self.store.add(scope, Vec::new(), Contents { uses: uses.collect(), ..Contents::default() });
        Some((source, Some(scope)))
    }

    fn folder(&mut self, path: &Path, kind: AccessKind, mirror: &SourcePlaces) -> Option<Origin> {
        let (mut facts, mut inputs) = (Vec::new(), Vec::new());
        if kind == AccessKind::List {
            inputs.extend(mirror.places().map(Input::Path));
            // A source may gain a nested class.
            let (sources, folder) = (self.sources(), mirror.set.join("java").join(&mirror.inner));
            let is_here = |source: &usize| sources.all[*source].path.parent() == Some(&folder);
            inputs.extend((0..sources.all.len()).filter(is_here).map(Input::Source));
        } else if let Some(source) = mirror.places().find(|source| source.is_dir()) {
            facts.push(self.store.observe(
                &source,
                AccessKind::Stat,
                Seen::Exists { permissions: false },
            ));
        } else if mirror.inner != Path::new("") {
            return None;
        }
        Some((Provenance::Generated, Some(self.scope_of(facts, inputs, path))))
    }

    fn copy(&mut self, observed: &Observation, source: &Path, is_fresh: bool) -> Origin {
        let path = Path::new(OsStr::from_bytes(&observed.path));
        // Other bytes mean that it was filtered, with values from who knows where, or is out of date.
        let is_exact = is_fresh
            || self.store.fingerprints.known_hash(path)
                == self.store.fingerprints.known_hash(source);
        let scope = if is_use(observed.kind) {
            self.scope_of(Vec::new(), vec![Input::Path(source.into())], path)
        } else {
            let seen =
                source.metadata().map_or(Seen::Unknown, |found| Seen::Inode((&found).into()));
            let look = self.store.observe(source, AccessKind::Stat, seen);
            self.scope_of(vec![look], Vec::new(), path)
        };
        (if is_exact { Provenance::Generated } else { Provenance::UntrackedCode }, Some(scope))
    }

    pub(super) fn class(
        &mut self,
        path: &Path,
        is_fresh: bool,
        as_input: impl Fn(usize) -> Input,
    ) -> Option<ScopeId> {
        let bytes = std::fs::read(path).ok()?;
        // Its constant pool holds its own name, after the length.
        let is_named =
            |name: &[u8]| bytes.contains_str([&(name.len() as u16).to_be_bytes(), name].concat());
        let sources = self.sources().of_class(path.as_os_str().as_bytes(), is_named);
        (!sources.is_empty())
            .then(|| self.built_from(path, sources, as_input, Vec::new(), is_fresh))
    }

    pub(super) fn built_from(
        &mut self,
        output: &Path,
        sources: Vec<usize>,
        as_input: impl Fn(usize) -> Input,
        mut inputs: Vec<Input>,
        is_fresh: bool,
    ) -> ScopeId {
        let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
        let mut stale = Vec::new();
        if let Some(built) = modified(output).filter(|_| !is_fresh) {
            stale.extend(self.sources().newer_than(built, &sources).map(|it| it.path.clone()));
            stale.extend(inputs.iter().filter_map(|part| match part {
                Input::Path(path) if modified(path) > Some(built) => Some(path.clone()),
                _ => None,
            }));
        }
        let facts =
            stale.iter().filter_map(|path| self.store.input(path, InputKind::Stale)).collect();
        inputs.extend(sources.into_iter().map(as_input));
        self.scope_of(facts, inputs, output)
    }

    pub(super) fn archive(&mut self, path: &Path, area: &Area, generated: bool) -> Option<Archive> {
        let is_fresh = generated || self.known.borrow().up_to_date.contains(path);
        let key = (path.to_owned(), is_fresh);
        if let Some(known) = self.known.borrow().archives.get(&key) {
            return *known;
        }
        let scope = self.look_into(path, area, generated, is_fresh);
        *self.known.borrow_mut().archives.entry(key).or_insert(scope)
    }

    fn look_into(
        &mut self,
        path: &Path,
        area: &Area,
        generated: bool,
        is_fresh: bool,
    ) -> Option<Archive> {
        let all = self.sources();
        let (mut sources, mut files, mut sets) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
        let mut is_all_known = true;
        for entry in entries(path)?.iter().filter(|entry| !name_matches(entry, Some(DESCRIPTORS))) {
            let (classes, copies) = within_archive(&all, path, entry);
            is_all_known &= !classes.is_empty() || !copies.is_empty();
            sources.extend(classes);
            for (set, file) in copies {
                sets.insert(set);
                files.push(Input::Path(file));
            }
        }
        // A download may share a resource's name by chance.
        let is_own = !sources.is_empty() || matches!(area, Area::BuildFolder);
        let is_copied_library = generated && sources.is_empty() && self.is_library(path);
        if !is_own || is_copied_library || !is_all_known && !generated {
            return None;
        }
        let mut names = vec![Input::Build];
        for source in sources.iter().map(|source| &all.all[*source]) {
            match &source.set {
                Some(set) => drop(sets.insert(set.clone())),
                None if source.is_generated => {}
                None => names.extend(source.path.parent().map(|folder| Input::Path(folder.into()))),
            }
        }
        names.extend(sets.into_iter().map(Input::Names));
        files.extend(names.iter().cloned().chain((!is_all_known).then_some(Input::Everything)));
        let whole = self.built_from(path, Vec::from_iter(sources), Input::Source, files, is_fresh);
        Some(Archive {
            whole,
            names: if is_all_known { self.scope_of(Vec::new(), names, path) } else { whole },
        })
    }

    /// For an archive with no class from a Java source here: whether its classes are another project's.
    fn is_library(&self, archive: &Path) -> bool {
        let has_classes =
            entries(archive).is_some_and(|all| all.iter().any(|it| it.ends_with(b".class")));
        has_classes
            && !self.known.borrow().sources.as_ref().is_some_and(|all| all.has_other_languages())
    }
}

/// A look at a class file tells only that the class exists.
fn as_touched(observed: &Observation) -> fn(usize) -> Input {
    if is_use(observed.kind) { Input::Source } else { Input::Exists }
}

/// The sources of an entry that is a class, and the files, with their sets, that it may be a copy of.
pub fn within_archive(
    all: &Sources,
    archive: &Path,
    entry: &[u8],
) -> (Vec<usize>, Vec<(PathBuf, PathBuf)>) {
    let inner = CLASS_FOLDERS.iter().find_map(|folder| entry.strip_prefix(folder.as_bytes()));
    let inner = inner.unwrap_or(entry);
    let classes = all.of_class(inner, |name| inner.strip_suffix(b".class") == Some(name));
    let resource = |set: &PathBuf| {
        let file = set.join("resources").join(OsStr::from_bytes(inner));
        (!inner.starts_with(b"/") && file.is_file()).then(|| (set.clone(), file))
    };
    let own_set =
        archive.ancestors().map(|it| it.join("src/main")).find(|it| all.sets.contains(it));
    let mut copies = Vec::from_iter(own_set.as_ref().and_then(resource));
    if classes.is_empty() && copies.is_empty() {
        copies.extend(all.sets.iter().filter_map(resource));
    }
    (classes, copies)
}

/// The sources that would make a missing file appear.
fn would_be_sources(mirror: &SourcePlaces, is_class: bool) -> Vec<PathBuf> {
    if !is_class {
        return mirror.places().filter(|source| !source.is_file()).collect();
    }
    let name = mirror.inner.file_stem().unwrap_or_default().as_bytes();
    let outer = name.split_str("$").next().unwrap_or(name);
    let source = mirror.inner.with_file_name(OsStr::from_bytes(outer)).with_extension("java");
    let source = mirror.set.join("java").join(source);
    // Thousands of library classes are looked for here first. A missing folder stands for many.
    let missing = source.ancestors().take_while(|it| *it != mirror.set && !it.exists()).last();
    Vec::from_iter(mirror.kinds.contains(&"java").then(|| missing.unwrap_or(&source).into()))
}
