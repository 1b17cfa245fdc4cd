//! Turns one recording into frames as it grows.

use std::borrow::Cow;
use std::time::Duration;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;

use super::container::Frame;
use super::record::Record;
use super::sharing::Sharing;
use crate::fingerprint::Fingerprint;
use crate::records::*;
use crate::repository::Snapshot;
use crate::secrets::KnownSecrets;
use crate::set;

/// Records are cut into frames of about this size.
pub(super) const FRAME_BYTES: usize = 256 << 10;

/// Encodes the records of one stream.
pub(super) struct Encoder {
    frames: Vec<Frame>,
    size: usize,
}

impl Default for Encoder {
    fn default() -> Self {
        Self::with_frames_of(FRAME_BYTES)
    }
}

impl Encoder {
    pub fn with_frames_of(size: usize) -> Self {
        Self { frames: Vec::new(), size }
    }

    pub fn frames(&self) -> usize {
        self.frames.len()
    }

    pub fn push(&mut self, record: &Record) {
        let open = self.frames.pop_if(|frame| frame.0.len() < self.size);
        let bytes = postcard::to_extend(record, open.map(|frame| frame.0).unwrap_or_default());
        self.frames.push(Frame(bytes.expect("a vector takes any record")));
    }

    pub fn take(&mut self) -> Vec<Frame> {
        std::mem::take(&mut self.frames)
    }
}

/// Frames must reach the file in order. A test is whole in any prefix that holds its entry, if
/// all that it uses was added first.
#[derive(Default)]
pub struct Builder {
    encoder: Encoder,
    paths: HashMap<Box<[u8]>, PathId>,
    sharing: Sharing,
    /// These are hidden in every name and message.
    pub secrets: KnownSecrets,
    facts: u32,
    sets: u32,
    scopes: u32,
}

fn next(count: &mut u32) -> u32 {
    *count += 1;
    *count - 1
}

impl Builder {
    pub fn new(recording: Recording) -> Self {
        let mut builder = Self::default();
        builder.encoder.push(&Record::Recording(recording));
        builder
    }

    pub fn path(&mut self, path: &[u8]) -> PathId {
        let (id, path) = (self.paths.len() as PathId, &*self.secrets.hide(path));
        *self.paths.entry(path.into()).or_insert_with(|| {
            self.encoder.push(&Record::Path(path.into()));
            id
        })
    }

    pub fn fact(&mut self, mut fact: Fact) -> FactId {
        let names = match &mut fact.fingerprint {
            Fingerprint::Members(names) => names.as_mut_slice(),
            Fingerprint::Target(target) => std::slice::from_mut(target),
            _ => &mut [],
        };
        for name in names {
            if let Cow::Owned(hidden) = self.secrets.hide(name) {
                *name = hidden;
            }
        }
        self.encoder.push(&Record::Fact(fact));
        next(&mut self.facts)
    }

    /// The number that the next fact will get.
    pub fn next_fact(&self) -> FactId {
        self.facts
    }

    pub fn scope(&mut self, kind: ScopeKind, name: BString) -> ScopeId {
        let name = self.secrets.hide(&name).as_bstr().into();
        let (number, contents) = (next(&mut self.scopes), Contents::default());
        self.encoder.push(&Record::Scope(Scope { recording: 0, number, kind, name, contents }));
        number
    }

    /// Adds `facts` and `contents` to a scope.
    pub fn extend(&mut self, scope: ScopeId, mut facts: Vec<FactId>, mut contents: Contents) {
        for gap in &mut contents.gaps {
            gap.message = self.secrets.hide(gap.message.as_bytes()).to_str_lossy().into();
        }
        for note in &mut contents.notes {
            note.subject = self.secrets.hide(&note.subject).as_bstr().into();
        }
        facts.sort_unstable();
        facts.dedup();
        contents.sets.extend(self.sharing.cover(facts, |facts| {
            self.encoder.push(&Record::Set(set::encode(facts).as_bstr()));
            next(&mut self.sets)
        }));
        self.encoder.push(&Record::Extend(scope, contents));
    }

    pub fn test(
        &mut self,
        name: TestName,
        runner: &str,
        outcome: Outcome,
        duration: Duration,
        scope: ScopeId,
    ) {
        let hide = |text: &[u8]| self.secrets.hide(text).as_bstr().into();
        let hidden = TestName { unit: hide(&name.unit), id: hide(&name.id) };
        if hidden != name {
            let gaps = vec![gap("secret", "its ID holds a secret, which is not stored")];
            self.extend(scope, Vec::new(), Contents { gaps, ..Contents::default() });
        }
        let name = hidden;
        let (runner, history) = (runner.into(), Vec::new());
        let test = TestEntry { recording: 0, name, runner, outcome, duration, scope, history };
        self.encoder.push(&Record::Test(test));
    }

    pub fn output(&mut self, path: PathId, hash: [u8; 32], origin: ScopeId) {
        self.encoder.push(&Record::Output(Output { recording: 0, path, hash, origin }));
    }

    pub fn end(
        &mut self,
        interrupted: bool,
        replaces: bool,
        notes: Vec<Note>,
        tracked: Option<Snapshot>,
        mut left_out: Vec<LeftOut>,
    ) {
        for LeftOut { paths, .. } in &mut left_out {
            *paths = bstr::join("\0", paths.split_str("\0").map(|it| self.secrets.hide(it))).into();
        }
        let all: Vec<FactId> = (0..self.facts).collect();
        self.encoder.push(&Record::Set(set::encode(&all).as_bstr()));
        let touched = next(&mut self.sets);
        self.encoder.push(&Record::End(
            0,
            Ending { interrupted, replaces, touched, notes, tracked, left_out },
        ));
    }

    pub fn take_frames(&mut self) -> Vec<Frame> {
        self.encoder.take()
    }
}
