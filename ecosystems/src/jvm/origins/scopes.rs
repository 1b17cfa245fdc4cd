//! The scopes that classes share: one for each source, which uses those of the sources it names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rtrace_collector::{CodePart, InputKind, Seen};
use rtrace_model::*;

use super::known::{Input, Mapper};
use super::sources::JavaFile;

impl Mapper<'_, '_> {
    pub(super) fn scope_of(
        &mut self,
        facts: Vec<FactId>,
        inputs: Vec<Input>,
        name: &Path,
    ) -> ScopeId {
        let mut queue = Vec::new();
        let top = match &inputs[..] {
            [only] if facts.is_empty() => self.shared(only.clone(), &mut queue),
            _ => {
                let top = self.store.builder.scope(ScopeKind::Origin, self.store.shorten(name));
                self.fill(top, facts, inputs, &mut queue);
                top
            }
        };
        while let Some((input, scope)) = queue.pop() {
            let (facts, inputs) = self.contents(input);
            self.fill(scope, facts, inputs, &mut queue);
        }
        top
    }

    fn fill(
        &mut self,
        scope: ScopeId,
        facts: Vec<FactId>,
        inputs: Vec<Input>,
        queue: &mut Vec<(Input, ScopeId)>,
    ) {
        let used =
            inputs.into_iter().map(|input| self.shared(input, queue)).filter(|used| *used != scope);
        let uses = used.map(|scope| Use { scope, relation: Relation::Declared }).collect();
        self.store.add(scope, facts, Contents { uses, ..Contents::default() });
    }

    fn shared(&mut self, input: Input, queue: &mut Vec<(Input, ScopeId)>) -> ScopeId {
        if let Some(known) = self.known.borrow().scopes.get(&input) {
            return *known;
        }
        let name = match &input {
            Input::Source(source)
            | Input::Shape(source)
            | Input::Code(source)
            | Input::Lines(source, _)
            | Input::Members(source)
            | Input::Exists(source) => self.sources().all[*source].path.clone(),
            Input::Names(path) | Input::Path(path) | Input::Library((path, _)) => path.clone(),
            _ => self.store.settings.project.root.clone(),
        };
        let scope = self.store.builder.scope(ScopeKind::Origin, self.store.shorten(&name));
        self.known.borrow_mut().scopes.insert(input.clone(), scope);
        queue.push((input, scope));
        scope
    }

    fn contents(&mut self, input: Input) -> (Vec<FactId>, Vec<Input>) {
        let (sources, checkout) = (self.sources(), self.store.checkout.clone());
        match input {
            Input::Source(source) => {
                let source = &sources.all[source];
                let mut inputs = vec![Input::Build, Input::Package(source.names.package.clone())];
                inputs.extend(source.consults.iter().copied().map(Input::Source));
                inputs.extend(source.is_generated.then_some(Input::Everything));
                inputs.extend(source.libraries.iter().cloned().map(Input::Library));
                let links = self.store.links(&source.path);
                (links.into_iter().chain(self.source_file(source)).collect(), inputs)
            }
            Input::Shape(source)
            | Input::Code(source)
            | Input::Lines(source, _)
            | Input::Members(source)
            | Input::Exists(source)
                if !self.is_written_by_hand(&sources.all[source]) =>
            {
                (Vec::new(), vec![Input::Source(source)])
            }
            Input::Shape(source) => {
                let source = &sources.all[source];
                let hash = self.store.fingerprints.known_hash(&source.path);
                let outline = hash.and_then(|hash| self.store.outlines.of(&source.path, &hash));
                let is_named = |word: &[u8]| {
                    outline.as_ref().is_none_or(|it| it.top.words.contains(&*word.to_str_lossy()))
                };
                let mut inputs = vec![Input::Build, Input::Package(source.names.package.clone())];
                inputs.extend(
                    sources.named_by(&source.names, is_named).into_iter().map(Input::Shape),
                );
                inputs.extend(source.libraries.iter().cloned().map(Input::Library));
                let top = self.store.observe(
                    &source.path,
                    AccessKind::Read,
                    Seen::Code(CodePart::TopLevel),
                );
                (vec![top], inputs)
            }
            Input::Members(number) => {
                let members = self.piece(&sources.all[number], CodePart::Declarations);
                (vec![members], vec![Input::Shape(number)])
            }
            Input::Code(number) | Input::Lines(number, _) => {
                let source = &sources.all[number];
                let shapes =
                    source.consults.iter().copied().chain([number]).map(Input::Shape).collect();
                let methods = if let Input::Lines(_, lines) = &input {
                    self.methods_at(source, lines)
                } else {
                    None
                };
                (methods.unwrap_or_else(|| vec![self.piece(source, CodePart::Bodies)]), shapes)
            }
            Input::Exists(source) => {
                let seen = Seen::Exists { permissions: false };
                (
                    vec![self.store.observe(&sources.all[source].path, AccessKind::Stat, seen)],
                    Vec::new(),
                )
            }
            Input::Package(package) => {
                let (folders, pattern) = sources.shadows(&package);
                let listing = |folder: PathBuf| match folder.is_dir() {
                    true => self.store.observe(
                        &folder,
                        AccessKind::List,
                        Seen::Listing(Some(pattern.clone().into())),
                    ),
                    false => self.store.observe(&folder, AccessKind::Absent, Seen::Nothing),
                };
                (folders.into_iter().map(listing).collect(), Vec::new())
            }
            Input::Library((archive, entry)) => {
                (Vec::from_iter(self.entry_of(&archive, &entry)), Vec::new())
            }
            Input::Build => {
                let mut files = sources.build_files.clone();
                files.retain(|file| self.store.is_tracked(file) != Some(false));
                let facts = files
                    .iter()
                    .filter_map(|file| self.unchanged(file, InputKind::Plain))
                    .collect();
                (facts, sources.plugins.iter().copied().map(Input::Source).collect())
            }
            Input::AllSources => {
                let written = (0..sources.all.len()).filter(|it| !sources.all[*it].is_generated);
                (Vec::new(), written.map(Input::Source).chain([Input::Build]).collect())
            }
            Input::Everything => {
                let entries =
                    sources.sets.iter().flat_map(|set| checkout.walk(&set.join("resources")));
                // A look, since this does not show that anything uses them.
                let look = |file: walkdir::DirEntry| {
                    self.store.observe(file.path(), AccessKind::Stat, Seen::Timestamp)
                };
                let facts = entries.filter(|entry| entry.file_type().is_file()).map(look).collect();
                (
                    facts,
                    sources
                        .sets
                        .iter()
                        .cloned()
                        .map(Input::Names)
                        .chain([Input::AllSources])
                        .collect(),
                )
            }
            Input::Names(set) => {
                let tops = ["java", "resources"].map(|kind| set.join(kind));
                let below = tops
                    .iter()
                    .flat_map(|top| checkout.walk(top).skip(1))
                    .filter(|it| it.file_type().is_dir());
                let folders: Vec<_> =
                    below.map(walkdir::DirEntry::into_path).chain(tops.clone()).collect();
                (
                    folders
                        .iter()
                        .filter_map(|it| self.store.input(it, InputKind::Plain))
                        .collect(),
                    Vec::new(),
                )
            }
            Input::Path(path) => {
                let links = self.store.links(&path);
                (
                    links.into_iter().chain(self.unchanged(&path, InputKind::Plain)).collect(),
                    Vec::new(),
                )
            }
        }
    }

    fn piece(&mut self, source: &JavaFile, part: CodePart) -> FactId {
        self.store.observe(&source.path, AccessKind::Read, Seen::Code(part))
    }

    /// Several may share a line. Code at a line that is in none is part of the shape.
    fn methods_at(&mut self, source: &JavaFile, lines: &BTreeSet<u32>) -> Option<Vec<FactId>> {
        let hash =
            self.store.fingerprints.known_hash(&source.path).filter(|_| !lines.is_empty())?;
        let outline = self.store.outlines.of(&source.path, &hash)?;
        let is_there =
            |it: &Function| it.lines.clone().is_some_and(|own| lines.range(own).next().is_some());
        let names = outline.functions.iter().filter(|(_, it)| is_there(it)).map(|it| it.0);
        Some(
            names
                .map(|name| self.piece(source, CodePart::Function(name.as_str().into())))
                .collect(),
        )
    }

    /// One entry of a tracked archive, or else the whole.
    fn entry_of(&mut self, archive: &Path, entry: &[u8]) -> Option<FactId> {
        let whole = self.unchanged(archive, InputKind::Plain)?;
        let narrowed = self.code_file(whole).and_then(|file| {
            let outline = self.store.outlines.of(archive, file.fact.fingerprint.hash()?)?;
            let code = outline.function(&entry.to_str_lossy())?;
            Some(Fact { part: Some(entry.into()), code: Some(code.into()), ..file.fact })
        });
        Some(narrowed.map_or(whole, |fact| self.store.builder.fact(fact)))
    }

    fn is_written_by_hand(&self, source: &JavaFile) -> bool {
        !source.is_generated
            && !self.store.is_new(&source.path)
            && !source.path.is_symlink()
            && (source.set.is_some() || self.store.is_tracked(&source.path) != Some(false))
    }

    fn source_file(&mut self, source: &JavaFile) -> Option<FactId> {
        match (source.is_generated, &source.set) {
            // The tool that brought it up to date has looked at what it is made from.
            (true, _) if self.known.borrow().is_module_up_to_date(&source.path) => None,
            (false, Some(_)) => self.unchanged(&source.path, InputKind::Plain),
            _ => self.unchanged(&source.path, InputKind::Source),
        }
    }

    /// A file that changed during the run may not be what the build saw.
    pub(super) fn unchanged(&mut self, path: &Path, role: InputKind) -> Option<FactId> {
        self.store.input(path, if self.store.is_new(path) { InputKind::Stale } else { role })
    }
}
