//! A graph from a few lines of text, with the fingerprints of the files as they are now.
//!
//! A line is `KIND NAME: ITEM, ITEM`, where the kind is that of a scope. An item is one of these:
//!
//! - An access and a path, as in `read a`, and then any words that [`refine`] knows.
//! - A relation and an earlier line's name, as in `floor P`, `spared P` or `origin O out/a`.
//! - `note CODE SUBJECT`, `gap`, an outcome, or `whole-command`.
//! - `inferred PATH`, `build-record PATH`, `unknown-flags` or `verbatim`, for an origin.
//!
//! The line `run: ITEM, ITEM` is about the recording.

use std::collections::HashMap;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;
use rtrace_ecosystems::conventions;
use rtrace_model::*;
use rtrace_selector::config::Config;
use rtrace_selector::select::inputs;

struct Recorder<'a> {
    project: &'a Project,
    builder: Builder,
    scopes: HashMap<&'a str, ScopeId>,
    facts: HashMap<Fact, FactId>,
}

fn items(list: &str) -> impl Iterator<Item = Vec<&str>> {
    list.split(',').map(|item| Vec::from_iter(item.split_whitespace())).filter(|it| !it.is_empty())
}

pub fn record(project: &Project, text: &str, index: &Path) -> Graph {
    let lines = text.trim().lines().map(|line| line.trim().split_once(':').unwrap());
    let (run, scopes): (Vec<_>, Vec<_>) = lines.partition(|(head, _)| *head == "run");
    // The run started before any file was made.
    let (mut recording, mut notes) = (Recording::new(1, 1, "default".into()), Vec::new());
    recording.context =
        inputs::context(&Config::read(&project.root).unwrap(), project, conventions());
    notes.extend(
        Snapshot::of(project).map(|it| it.digest()).map(|it| Note::new(Note::TRACKED_FILES, it)),
    );
    for item in run.iter().flat_map(|(_, list)| items(list)) {
        match item[..] {
            ["format-1"] => recording.format = 1,
            ["command", command] => {
                recording.command = vec![command.into()];
                recording.context.push(("command".into(), command.into()));
            }
            ["had", name] => {
                recording.variables.push(Variable { name: name.into(), digest: [0; 8], key: None })
            }
            ["served", address] => notes.push(Note::new(Note::SERVED, address)),
            _ => panic!("{item:?} says nothing of a run"),
        }
    }
    let (builder, facts) = (Builder::new(recording), HashMap::new());
    let mut recorder = Recorder { project, builder, scopes: HashMap::new(), facts };
    scopes.into_iter().for_each(|(head, list)| recorder.add_scope(head, list));
    recorder.builder.end(false, false, notes, Snapshot::of(project), Vec::new());
    let mut journal = Journal::open(index, 1).unwrap();
    recorder.builder.take_frames().iter().for_each(|frame| journal.append(frame).unwrap());
    journal.close().unwrap();
    Graph::open(&[index]).unwrap()
}

impl<'a> Recorder<'a> {
    fn add_scope(&mut self, head: &'a str, list: &str) {
        use ScopeKind::*;
        let (kind, name) = head.split_once(' ').unwrap();
        let kinds = [Process, Test, Collector, Fixture, Module, Class, Origin, Cache, Program];
        let kind = kinds.into_iter().find(|it| it.name() == kind).unwrap();
        let (mut facts, mut contents) = (Vec::new(), Contents::default());
        let (mut outcome, mut runner) = (Outcome::Passed, "case");
        for item in items(list) {
            let used = |relation| Use { scope: self.scopes[item[1]], relation };
            match item[..] {
                ["declared", _] => contents.uses.push(used(Relation::Declared)),
                ["cache", _] => contents.uses.push(used(Relation::Cache)),
                ["floor", _] => contents.uses.push(used(Relation::Floor)),
                ["launcher", _] => contents.uses.push(used(Relation::Launcher)),
                ["service", _] => contents.uses.push(used(Relation::Service)),
                ["origin", _, path] => {
                    contents.uses.push(used(Relation::Origin(self.builder.path(path.as_bytes()))))
                }
                ["spared", scope] => contents.spared.push(self.scopes[scope]),
                ["gap"] => contents.gaps.push(gap("lost-events", "events were lost")),
                ["note", code, subject] => contents.notes.push(Note::new(code, subject)),
                ["failed"] => outcome = Outcome::Failed,
                ["skipped"] => outcome = Outcome::Skipped,
                ["unknown"] => outcome = Outcome::Unknown,
                ["whole-command"] => runner = TestEntry::COMMAND,
                ["unknown-flags"] => contents.notes.push(Inference::UnknownFlags.note()),
                ["verbatim"] => contents.notes.push(Inference::Verbatim.note()),
                ["inferred", path] => {
                    let hash = hash_file(&self.project.root.join(path)).unwrap().0;
                    let it =
                        Inference::Output { path: path.into(), hash, part: None, entries: None };
                    contents.notes.push(it.note());
                }
                ["build-record", path] => {
                    let hash =
                        Inference::digest(&self.project.root.join(path), conventions()).unwrap();
                    contents.notes.push(Inference::BuildRecord { path: path.into(), hash }.note());
                }
                [access, path, ref words @ ..] => facts.push(self.fact(access, path, words)),
                _ => panic!("{item:?} says nothing of a scope"),
            }
        }
        let scope = self.builder.scope(kind, name.into());
        self.builder.extend(scope, facts, contents);
        self.scopes.insert(name, scope);
        if kind == Test {
            let name = TestName { id: name.into(), ..TestName::default() };
            self.builder.test(name, runner, outcome, Duration::ZERO, scope);
        }
    }

    fn fact(&mut self, access: &str, path: &str, words: &[&str]) -> FactId {
        use AccessKind::*;
        let kinds = [Read, Exec, Load, Stat, List, Absent, Link, Write];
        let kind = kinds.into_iter().find(|it| it.name() == access).expect(access);
        let place = match path.strip_prefix("../") {
            Some(name) => self.project.root.with_file_name(name),
            None => self.project.locate(path.as_bytes()),
        };
        let stored = self.project.shorten(place.as_os_str().as_encoded_bytes());
        let tracked = self.project.tracked().map(Result::unwrap);
        let is_tracked = |path: &[u8]| tracked.iter().flatten().any(|it| it == path);
        let mut fact = Fact::new(self.builder.path(&stored), kind, Fingerprint::Absent);
        let found = || place.symlink_metadata().expect(path);
        let part = words.iter().find_map(|word| word.strip_prefix("part="));
        let part = part.map(|part| part.replace('_', " ").into_bytes());
        let answer = part.as_deref().and_then(GitAnswer::named);
        fact.fingerprint = match (kind, answer) {
            (_, Some(answer)) => Fingerprint::content(answer.digest(self.project).unwrap(), 0),
            (Read | Exec | Load, _) => {
                Fingerprint::content(hash_file(&place).unwrap().0, found().mode())
            }
            (Stat, _) => Fingerprint::entry(found().mode(), Some(found().size()), true),
            (Link, _) => {
                Fingerprint::Target(place.read_link().unwrap().into_os_string().into_vec())
            }
            (List, _) => {
                let members = members(&place, part.as_deref()).unwrap();
                let member = |(name, file_type): (&Vec<u8>, &FileType)| Member {
                    file_type: Some(*file_type),
                    was_tracked: is_tracked(&join_path(&stored, name)),
                };
                fact.members = members.iter().map(member).collect();
                Fingerprint::Members(members.into_keys().collect())
            }
            (Write, _) => Fingerprint::written(true),
            _ => Fingerprint::Absent,
        };
        (fact.part, fact.was_tracked) = (part.map(Into::into), kind == Stat && is_tracked(&stored));
        let outline =
            || conventions().outline(stored.as_bytes(), &std::fs::read(&place).unwrap()).unwrap();
        words.iter().for_each(|word| refine(&mut fact, word, outline));
        *self.facts.entry(fact).or_insert_with_key(|fact| self.builder.fact(fact.clone()))
    }
}

fn refine(fact: &mut Fact, word: &str, outline: impl Fn() -> Outline) {
    match word.split_once('=').unwrap_or((word, "")) {
        ("part", _) => {}
        ("unproved", _) => fact.fingerprint = Fingerprint::Unknown,
        ("generated", _) => fact.provenance = Provenance::Generated,
        ("untracked-code", _) => fact.provenance = Provenance::UntrackedCode,
        ("top", _) => fact.code = Some(outline().top_level().into()),
        ("declarations", _) => fact.code = Some(outline().all_declarations().into()),
        ("bodies", _) => fact.code = Some(outline().all_bodies().into()),
        ("function", name) => fact.code = Some(outline().function(name).expect(name).into()),
        ("needs", "free") => fact.need = Some(Need::Free),
        ("needs", "below-file") => fact.need = Some(Need::BelowFile),
        ("needs", "folder") => fact.need = Some(Need::Folder),
        ("needs", "every-member") => fact.need = Some(Need::EveryMember),
        ("needs", "file") => fact.need = Some(Need::NothingOrFile { executable: false }),
        ("needs", "no-folder") => fact.need = Some(Need::NoFolder),
        ("needs", "empty-folder") => fact.need = Some(Need::NothingOrEmptyFolder),
        _ => panic!("{word} says nothing of a fact"),
    }
}
