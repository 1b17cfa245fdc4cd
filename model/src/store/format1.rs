//! Format 1, as it was released, and the way from it to the model.
//!
//! The types here are frozen: the order of their fields and variants is the format. Only the
//! conversions may change.

use std::time::Duration;

use bstr::{BStr, BString};
use serde::Deserialize;

use crate::{fingerprint, history, records, secrets};

#[derive(Deserialize)]
pub enum Record<'a> {
    #[serde(borrow)]
    Path(&'a BStr),
    Fact(Fact),
    Set(&'a BStr),
    Scope(Scope),
    Recording(Recording),
    Extend(u32, Contents),
    Test(TestEntry),
    Output(Output),
    End(u32, Ending),
    History(&'a [u8]),
}

#[derive(Deserialize)]
pub struct Fact {
    path: u32,
    kind: AccessKind,
    part: Option<Box<[u8]>>,
    source: Source,
    fingerprint: Fingerprint,
    code: Option<Code>,
}

/// Defines an enum with no fields, and its way to the model's variants of the same names.
macro_rules! plain_enum {
    ($name:ident as $model:ty: $($variant:ident),+) => {
        #[derive(Deserialize)]
        enum $name { $($variant),+ }

        impl From<$name> for $model {
            fn from(old: $name) -> Self {
                match old { $($name::$variant => Self::$variant),+ }
            }
        }
    };
}

plain_enum!(AccessKind as records::AccessKind: Read, Exec, Load, Stat, List, Absent, Link, Write);
plain_enum!(Source as records::Provenance: Given, Generated, Untracked, UntrackedCode);
plain_enum!(FileType as fingerprint::FileType: File, Folder, Symlink, Other);
plain_enum!(Outcome as records::Outcome: Passed, Skipped, Unknown, Failed);
plain_enum!(ScopeKind as records::ScopeKind:
    Process, Test, Collector, Fixture, Module, Class, Origin, Cache, Program);

#[derive(Deserialize)]
enum Fingerprint {
    Unknown,
    Absent,
    Content { hash: [u8; 32], executable: bool },
    Entry { file_type: FileType, size: Option<u64>, executable: Option<bool> },
    Members(Vec<Vec<u8>>),
    Target(Vec<u8>),
    Written { created: bool },
}

#[derive(Deserialize)]
enum Code {
    TopLevel { digest: [u8; 16], declarations: Vec<(String, [u8; 16])> },
    Declarations([u8; 16]),
    Bodies([u8; 16]),
    Function { name: String, digest: [u8; 16] },
}

#[derive(Deserialize)]
pub struct Scope {
    recording: u32,
    number: u32,
    kind: ScopeKind,
    name: BString,
    contents: Contents,
}

#[derive(Deserialize)]
pub struct Contents {
    sets: Vec<u32>,
    uses: Vec<(u32, Relation)>,
    spared: Vec<u32>,
    /// Each a code and a message.
    gaps: Vec<(String, String)>,
    notes: Vec<Note>,
}

/// A code and a subject.
type Note = (String, BString);

#[derive(Deserialize)]
enum Relation {
    Declared,
    Cache,
    Floor,
    Launcher,
    Service,
    Origin(u32),
}

#[derive(Deserialize)]
pub struct Recording {
    id: u64,
    started: u64,
    suite: BString,
    commit: Option<String>,
    command: Vec<BString>,
    backend: String,
    context: Vec<(String, BString)>,
    ending: Option<Ending>,
}

#[derive(Deserialize)]
pub struct Ending {
    interrupted: bool,
    replaces: bool,
    touched: u32,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct TestName {
    unit: BString,
    id: BString,
}

#[derive(Deserialize)]
pub struct TestEntry {
    recording: u32,
    name: TestName,
    runner: String,
    outcome: Outcome,
    duration: Duration,
    scope: u32,
    history: Vec<(u64, Outcome)>,
}

#[derive(Deserialize)]
pub struct Output {
    recording: u32,
    path: u32,
    hash: [u8; 32],
    origin: u32,
}

#[derive(Default, Deserialize)]
struct History {
    names: Vec<TestName>,
    runs: Vec<PastRun>,
}

#[derive(Deserialize)]
struct PastRun {
    id: u64,
    time: u64,
    suite: BString,
    changed: Option<Vec<BString>>,
    passed: BString,
    failed: BString,
}

/// Converts the records of one file. Format 1 kept each command as it was typed, so its secrets are
/// hidden here: in the command, and wherever the command is a test's name.
#[derive(Default)]
pub struct Migration {
    secrets: secrets::KnownSecrets,
}

impl Migration {
    pub fn convert<'a>(&mut self, record: Record<'a>) -> super::record::Record<'a> {
        use super::record::Record as New;
        match record {
            Record::Path(path) => New::Path(path),
            Record::Fact(fact) => New::Fact(fact.into()),
            Record::Set(bytes) => New::Set(bytes),
            Record::Scope(Scope { recording, number, kind, name, contents }) => {
                let (kind, name) = (kind.into(), self.hide(name));
                New::Scope(records::Scope {
                    recording,
                    number,
                    kind,
                    name,
                    contents: contents.into(),
                })
            }
            Record::Recording(recording) => New::Recording(self.recording(recording)),
            Record::Extend(scope, contents) => New::Extend(scope, contents.into()),
            Record::Test(test) => New::Test(records::TestEntry {
                recording: test.recording,
                name: self.name(test.name),
                runner: test.runner,
                outcome: test.outcome.into(),
                duration: test.duration,
                scope: test.scope,
                history: test.history.into_iter().map(|(time, it)| (time, it.into())).collect(),
            }),
            Record::Output(Output { recording, path, hash, origin }) => {
                New::Output(records::Output { recording, path, hash, origin })
            }
            Record::End(recording, ending) => New::End(recording, ending.into()),
            Record::History(bytes) => New::History(
                self.history(postcard::from_bytes(bytes).unwrap_or_default()).to_bytes(),
            ),
        }
    }

    fn recording(&mut self, old: Recording) -> records::Recording {
        self.secrets.add_from(&old.command);
        // The hash of a variable had no salt and no key, so it could be guessed.
        let context = old.context.into_iter().filter(|(key, _)| !key.starts_with('$'));
        let hide = |(key, value): (String, BString)| match key.as_str() {
            "command" => (key, secrets::hide(&self.secrets.hide(&value))),
            _ => (key, value),
        };
        records::Recording {
            format: 1,
            id: old.id,
            started: old.started,
            suite: old.suite,
            commit: old.commit,
            command: self.secrets.hide_command(&old.command),
            backend: old.backend,
            context: context.map(hide).collect(),
            variables: Vec::new(),
            ending: old.ending.map(Into::into),
        }
    }

    fn name(&self, TestName { unit, id }: TestName) -> records::TestName {
        records::TestName { unit, id: self.hide(id) }
    }

    fn hide(&self, name: BString) -> BString {
        let hidden = self.secrets.hide(&name);
        // A weak password may be part of an ordinary test's name by chance.
        let is_command = hidden != name.as_slice() && secrets::hide(&name) != name;
        if is_command { hidden.into_owned().into() } else { name }
    }

    fn history(&self, old: History) -> history::History {
        let run = |PastRun { id, time, suite, changed, passed, failed }| history::PastRun {
            id,
            time,
            suite,
            changed,
            passed,
            failed,
        };
        history::History {
            names: old.names.into_iter().map(|name| self.name(name)).collect(),
            runs: old.runs.into_iter().map(run).collect(),
        }
    }
}

impl From<Fact> for records::Fact {
    fn from(Fact { path, kind, part, source, fingerprint, code }: Fact) -> Self {
        let code = code.map(|code| Box::new(code.into()));
        Self {
            part,
            provenance: source.into(),
            code,
            ..Self::new(path, kind.into(), fingerprint.into())
        }
    }
}

impl From<Fingerprint> for fingerprint::Fingerprint {
    fn from(old: Fingerprint) -> Self {
        match old {
            Fingerprint::Unknown => Self::Unknown,
            Fingerprint::Absent => Self::Absent,
            Fingerprint::Content { hash, executable } => Self::Content { hash, executable },
            Fingerprint::Entry { file_type, size, executable } => {
                Self::Entry { file_type: file_type.into(), size, executable }
            }
            Fingerprint::Members(names) => Self::Members(names),
            Fingerprint::Target(target) => Self::Target(target),
            Fingerprint::Written { created } => Self::Written { created },
        }
    }
}

impl From<Code> for records::Code {
    fn from(old: Code) -> Self {
        match old {
            Code::TopLevel { digest, declarations } => Self::TopLevel { digest, declarations },
            Code::Declarations(digest) => Self::Declarations(digest),
            Code::Bodies(digest) => Self::Bodies(digest),
            Code::Function { name, digest } => Self::Function { name, digest },
        }
    }
}

impl From<Contents> for records::Contents {
    fn from(Contents { sets, uses, spared, gaps, notes }: Contents) -> Self {
        let used =
            |(scope, relation): (u32, Relation)| records::Use { scope, relation: relation.into() };
        Self {
            sets,
            uses: uses.into_iter().map(used).collect(),
            spared,
            gaps: gaps.into_iter().map(|(code, message)| records::gap(&code, message)).collect(),
            notes: convert_notes(notes),
        }
    }
}

impl From<Relation> for records::Relation {
    fn from(old: Relation) -> Self {
        match old {
            Relation::Declared => Self::Declared,
            Relation::Cache => Self::Cache,
            Relation::Floor => Self::Floor,
            Relation::Launcher => Self::Launcher,
            Relation::Service => Self::Service,
            Relation::Origin(path) => Self::Origin(path),
        }
    }
}

impl From<Ending> for records::Ending {
    fn from(Ending { interrupted, replaces, touched, notes }: Ending) -> Self {
        Self {
            interrupted,
            replaces,
            touched,
            notes: convert_notes(notes),
            tracked: None,
            left_out: Vec::new(),
        }
    }
}

fn convert_notes(notes: Vec<Note>) -> Vec<records::Note> {
    notes.into_iter().map(|(code, subject)| records::Note { code, subject }).collect()
}
