//! The scopes that classes share: one for each source, which uses those of the sources it names.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bstr::{BString, ByteSlice};
use rtrace_model::*;
use rtrace_tracer::Inode;

use super::sources::{Source, Sources};
use crate::fingerprints::Fingerprints;
use crate::fingerprints::inferred::Role;
use crate::ledger::{Observation, Piece, Seen};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Part {
    /// The whole of a source, and of all that it leads to.
    Source(usize),
    /// All of a source but the bodies of its methods, and the same of the sources named in that.
    Shape(usize),
    /// The whole of a source, and the shapes of those that it names.
    Code(usize),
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
    Members(PathBuf),
    /// A file's content, a folder's members, or that nothing is there.
    Path(PathBuf),
}

impl Fingerprints<'_> {
    pub(super) fn sources(&mut self) -> Rc<Sources> {
        let checkout = &self.origins.checkout;
        self.jvm.sources.get_or_insert_with(|| Rc::new(Sources::survey(checkout))).clone()
    }

    pub(super) fn scope_of(
        &mut self,
        facts: Vec<FactId>,
        parts: Vec<Part>,
        name: &Path,
    ) -> ScopeId {
        let mut queue = Vec::new();
        let top = match &parts[..] {
            [only] if facts.is_empty() => self.shared(only.clone(), &mut queue),
            _ => {
                let top = self.builder.scope(ScopeKind::Origin, self.shorten(name));
                self.fill(top, facts, parts, &mut queue);
                top
            }
        };
        while let Some((part, scope)) = queue.pop() {
            let (facts, parts) = self.contents(part);
            self.fill(scope, facts, parts, &mut queue);
        }
        top
    }

    fn fill(
        &mut self,
        scope: ScopeId,
        facts: Vec<FactId>,
        parts: Vec<Part>,
        queue: &mut Vec<(Part, ScopeId)>,
    ) {
        let used =
            parts.into_iter().map(|part| self.shared(part, queue)).filter(|used| *used != scope);
        let uses = used.map(|scope| Use { scope, relation: Relation::Declared }).collect();
        self.store(scope, facts, Contents { uses, ..Contents::default() });
    }

    fn shared(&mut self, part: Part, queue: &mut Vec<(Part, ScopeId)>) -> ScopeId {
        if let Some(known) = self.jvm.scopes.get(&part) {
            return *known;
        }
        let name = match &part {
            Part::Source(source)
            | Part::Shape(source)
            | Part::Code(source)
            | Part::Exists(source) => self.sources().all[*source].path.clone(),
            Part::Members(path) | Part::Path(path) | Part::Library((path, _)) => path.clone(),
            _ => self.settings.project.root.clone(),
        };
        let scope = self.builder.scope(ScopeKind::Origin, self.shorten(&name));
        self.jvm.scopes.insert(part.clone(), scope);
        queue.push((part, scope));
        scope
    }

    fn contents(&mut self, part: Part) -> (Vec<FactId>, Vec<Part>) {
        let (sources, checkout) = (self.sources(), self.origins.checkout.clone());
        match part {
            Part::Source(source) => {
                let source = &sources.all[source];
                let mut parts = vec![Part::Build, Part::Package(source.names.package.clone())];
                parts.extend(source.consults.iter().copied().map(Part::Source));
                parts.extend(source.is_generated.then_some(Part::Everything));
                parts.extend(source.libraries.iter().cloned().map(Part::Library));
                let links = self.links(&source.path);
                (links.into_iter().chain(self.source_file(source)).collect(), parts)
            }
            Part::Shape(source) | Part::Code(source) | Part::Exists(source)
                if !self.is_written_by_hand(&sources.all[source]) =>
            {
                (Vec::new(), vec![Part::Source(source)])
            }
            Part::Shape(source) => {
                let source = &sources.all[source];
                let hash = self.prover.known_hash(&source.path);
                let outline = hash.and_then(|hash| self.outlines.of(&source.path, &hash));
                let is_named = |word: &[u8]| {
                    outline.as_ref().is_none_or(|it| it.top.words.contains(&*word.to_str_lossy()))
                };
                let mut parts = vec![Part::Build, Part::Package(source.names.package.clone())];
                parts
                    .extend(sources.named_by(&source.names, is_named).into_iter().map(Part::Shape));
                parts.extend(source.libraries.iter().cloned().map(Part::Library));
                let top = self.observe(&source.path, AccessKind::Read, Seen::Code(Piece::TopLevel));
                (vec![top], parts)
            }
            Part::Code(number) => {
                let source = &sources.all[number];
                let shapes =
                    source.consults.iter().copied().chain([number]).map(Part::Shape).collect();
                (
                    vec![self.observe(&source.path, AccessKind::Read, Seen::Code(Piece::Bodies))],
                    shapes,
                )
            }
            Part::Exists(source) => {
                let seen = Seen::Exists { permissions: false };
                (vec![self.observe(&sources.all[source].path, AccessKind::Stat, seen)], Vec::new())
            }
            Part::Package(package) => {
                let (folders, pattern) = sources.shadows(&package);
                let listing = |folder: PathBuf| match folder.is_dir() {
                    true => self.observe(
                        &folder,
                        AccessKind::List,
                        Seen::Listing(Some(pattern.clone().into())),
                    ),
                    false => self.observe(&folder, AccessKind::Absent, Seen::Nothing),
                };
                (folders.into_iter().map(listing).collect(), Vec::new())
            }
            Part::Library((archive, entry)) => {
                (Vec::from_iter(self.entry_of(&archive, &entry)), Vec::new())
            }
            Part::Build => {
                let mut files = sources.build_files.clone();
                files.retain(|file| self.is_tracked(file) != Some(false));
                let facts =
                    files.iter().filter_map(|file| self.unchanged(file, Role::Plain)).collect();
                (facts, sources.plugins.iter().copied().map(Part::Source).collect())
            }
            Part::AllSources => {
                let written = (0..sources.all.len()).filter(|it| !sources.all[*it].is_generated);
                (Vec::new(), written.map(Part::Source).chain([Part::Build]).collect())
            }
            Part::Everything => {
                let entries =
                    sources.sets.iter().flat_map(|set| checkout.walk(&set.join("resources")));
                // A look, since this does not show that anything uses them.
                let look = |file: walkdir::DirEntry| {
                    self.observe(file.path(), AccessKind::Stat, Seen::Timestamp)
                };
                let facts = entries.filter(|entry| entry.file_type().is_file()).map(look).collect();
                (
                    facts,
                    sources
                        .sets
                        .iter()
                        .cloned()
                        .map(Part::Members)
                        .chain([Part::AllSources])
                        .collect(),
                )
            }
            Part::Members(set) => {
                let tops = ["java", "resources"].map(|kind| set.join(kind));
                let below = tops
                    .iter()
                    .flat_map(|top| checkout.walk(top).skip(1))
                    .filter(|it| it.file_type().is_dir());
                let folders: Vec<_> =
                    below.map(walkdir::DirEntry::into_path).chain(tops.clone()).collect();
                (folders.iter().filter_map(|it| self.input(it, Role::Plain)).collect(), Vec::new())
            }
            Part::Path(path) => {
                let links = self.links(&path);
                (links.into_iter().chain(self.unchanged(&path, Role::Plain)).collect(), Vec::new())
            }
        }
    }

    fn is_written_by_hand(&self, source: &Source) -> bool {
        !source.is_generated
            && !self.is_new(&source.path)
            && !source.path.is_symlink()
            && (source.set.is_some() || self.is_tracked(&source.path) != Some(false))
    }

    pub(in crate::fingerprints) fn is_new(&self, path: &Path) -> bool {
        let started = self.prover.baseline.started();
        path.metadata().is_ok_and(|it| it.is_file() && Inode::from(&it).changed >= started)
    }

    fn source_file(&mut self, source: &Source) -> Option<FactId> {
        match (source.is_generated, &source.set) {
            // The tool that brought it up to date has looked at what it is made from.
            (true, _) if self.jvm.is_module_up_to_date(&source.path) => None,
            (false, Some(_)) => self.unchanged(&source.path, Role::Plain),
            _ => self.unchanged(&source.path, Role::Source),
        }
    }

    /// A file that changed during the run may not be what the build saw.
    pub(super) fn unchanged(&mut self, path: &Path, role: Role) -> Option<FactId> {
        self.input(path, if self.is_new(path) { Role::Stale } else { role })
    }

    pub(in crate::fingerprints) fn observe(
        &mut self,
        path: &Path,
        kind: AccessKind,
        seen: Seen,
    ) -> FactId {
        let path = path.as_os_str().as_bytes().into();
        self.fact(&Observation { path, now_at: None, kind, seen, generated: false }, false)
    }

    /// `None` without git.
    pub(in crate::fingerprints) fn is_tracked(&self, path: &Path) -> Option<bool> {
        Some(self.prover.baseline.tracked()?.contains_key(&self.shorten(path)))
    }

    pub(in crate::fingerprints) fn shorten(&self, path: &Path) -> BString {
        self.settings.project.shorten(path.as_os_str().as_bytes())
    }
}
