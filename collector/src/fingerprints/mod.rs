//! The second stage: gives each fact its fingerprint and its origin, and encodes the recording.

mod baseline;
mod copies;
mod inferred;
mod jvm;
mod metadata;
mod origins;
mod outlines;
mod programs;
mod proof;
mod provenance;
mod recorded;

use std::os::unix::fs::MetadataExt;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use rtrace_model::*;

pub use self::baseline::Baseline;
use self::origins::Origins;
use self::proof::Prover;
pub use self::provenance::is_own_program;
use crate::ledger::{Additions, Message, Observation, Remark, Seen};
use crate::{Purpose, Settings};

/// With more tracked files than this, to search them all would hold up the recording.
const LARGE_PROJECT: usize = 10_000;

pub struct Fingerprints<'a> {
    settings: &'a Settings,
    prover: Prover,
    origins: Origins<'a>,
    jvm: jvm::Jvm,
    outlines: outlines::Outlines,
    programs: programs::Programs,
    builder: Builder,
    /// The builder's number for each fact and scope of the messages.
    facts: Vec<FactId>,
    scopes: Vec<ScopeId>,
    /// The use that goes with each fact whose file was made before the run.
    fact_origins: HashMap<FactId, Use>,
    met_untracked_code: bool,
    previous: &'a Graph,
}

impl<'a> Fingerprints<'a> {
    pub fn new(
        settings: &'a Settings,
        baseline: Baseline,
        mut recording: Recording,
        previous: &'a Graph,
    ) -> Self {
        let is_large = baseline.tracked().is_some_and(|files| files.len() > LARGE_PROJECT);
        recording.variables = secrets::record_variables(&settings.project, recording.id, is_large);
        let mut builder = Builder::new(recording);
        builder.secrets = secrets::Known::of_environment();
        builder.secrets.add_from(&settings.command);
        builder.secrets.forget_public(&settings.project, is_large);
        Self {
            settings,
            prover: Prover::new(baseline),
            origins: Origins::new(&settings.project, previous),
            jvm: jvm::Jvm::default(),
            outlines: outlines::Outlines::default(),
            programs: programs::Programs::default(),
            builder,
            facts: Vec::new(),
            scopes: Vec::new(),
            fact_origins: HashMap::new(),
            met_untracked_code: false,
            previous,
        }
    }

    /// Returns the frames that should reach the disk now.
    pub fn handle(&mut self, messages: Vec<Message>) -> Vec<Frame> {
        let mut due = false;
        for message in messages {
            due |= matches!(message, Message::Test { .. } | Message::End { .. });
            match message {
                Message::Fact(observed) => {
                    let fact = self.fact(&observed, false);
                    self.facts.push(fact);
                    due |= self.facts.len().is_multiple_of(8192);
                }
                Message::Scope(kind, name) => self.scopes.push(self.builder.scope(kind, name)),
                Message::Extend(scope, additions) => self.extend(scope, additions),
                Message::Test { name, runner, outcome, duration, scope } => {
                    self.builder.test(
                        name,
                        &runner,
                        outcome,
                        duration,
                        self.scopes[scope as usize],
                    );
                }
                Message::Output { path, origins } => self.output(&path, &origins),
                Message::Program { scope, path, inode } => {
                    self.program(self.scopes[scope as usize], &path, inode)
                }
                Message::Part { scope, whole, part } => {
                    self.part(self.scopes[scope as usize], self.scopes[whole as usize], &part)
                }
                Message::UpToDate(path) => drop(self.jvm.up_to_date.insert(path)),
                Message::End { interrupted, mut notes, has_outside_server } => {
                    let snapshot = || self.prover.baseline.snapshot();
                    // Any origin may hold compiled code whose own origin is unknown.
                    if self.met_untracked_code || !self.previous.outputs.is_empty() {
                        notes.extend(
                            snapshot().map(|it| Note::new(Note::TRACKED_FILES, it.digest())),
                        );
                    }
                    let needs_files = has_outside_server || self.origins.inferred.has_outputs;
                    let tracked = needs_files.then(snapshot).flatten().cloned();
                    self.builder.end(
                        interrupted,
                        self.settings.replace && !interrupted,
                        notes,
                        tracked,
                    );
                }
            }
        }
        if due { self.builder.take_frames() } else { Vec::new() }
    }

    /// `is_compiled_in` says that the file is an input of compiled code.
    fn fact(&mut self, observed: &Observation, is_compiled_in: bool) -> FactId {
        let stored = self.settings.project.shorten(&observed.path);
        let place = observed.now_at.as_ref().unwrap_or(&observed.path).to_path_lossy();
        if let Seen::Git(answer) = observed.seen {
            let digest = answer.digest(&self.settings.project);
            let fingerprint = digest.map_or(Fingerprint::Unknown, |it| Fingerprint::content(it, 0));
            let fact = Fact::new(self.builder.path(&stored), observed.kind, fingerprint);
            return self.builder.fact(Fact { part: Some(answer.name().as_bytes().into()), ..fact });
        }
        let fingerprint = self.prover.fingerprint(observed, &stored, &place);
        let of_jvm = self.jvm_origin(observed, &stored, &fingerprint);
        let (source, origin) = of_jvm.unwrap_or_else(|| match observed.generated {
            true => {
                (Provenance::Generated, self.origin_of_fresh_program(observed, &stored, &place))
            }
            false if is_use(observed.kind) => self.origin(&stored, &place, &fingerprint),
            false => (Provenance::Given, self.origin_of_names(observed, &stored, &place)),
        });
        // A generated header with no origin leaves the code as much in the dark as no metadata.
        let is_dark = is_compiled_in && source == Provenance::Untracked && origin.is_none();
        let source = if is_dark { Provenance::UntrackedCode } else { source };
        self.met_untracked_code |= source == Provenance::UntrackedCode;
        let part = match &observed.seen {
            Seen::Listing(pattern) => pattern.clone(),
            Seen::Checked => Some(Fact::EXISTENCE.into()),
            Seen::Scratch => Some(Fact::SCRATCH.into()),
            _ => None,
        };
        let code = match observed.seen {
            Seen::Code(piece) => {
                self.outlines.code(piece, &place, fingerprint.hash().filter(|_| origin.is_none()))
            }
            _ => None,
        };
        let path = self.builder.path(&stored);
        let need = match observed.seen {
            Seen::Needed(need) => Some(need),
            Seen::Written { need, .. } => need,
            Seen::Emptied(_) => Some(Need::EveryMember),
            _ => None,
        };
        let is_look = matches!(observed.kind, AccessKind::Stat | AccessKind::List);
        let is_installed = || self.origins.is_installed(&place);
        let fact = Fact {
            path,
            kind: observed.kind,
            part,
            source,
            code: code.map(Box::new),
            need,
            members: self.prover.members(&stored, &place, &fingerprint),
            was_tracked: is_look
                && Project::is_inside(&stored)
                && self.prover.baseline.tracks(&stored),
            fingerprint: self.prover.conceal(fingerprint, &stored, &place, is_installed),
        };
        let code_file = jvm::CodeFile::of(observed, &place, &fact);
        let fact = self.builder.fact(fact);
        self.jvm.files.extend(code_file.map(|file| (fact, file)));
        self.fact_origins
            .extend(origin.map(|scope| (fact, Use { scope, relation: Relation::Origin(path) })));
        fact
    }

    /// Adds facts to a scope, each with its origin.
    fn store(&mut self, scope: ScopeId, facts: Vec<FactId>, mut contents: Contents) {
        let mut known = HashSet::new();
        let origins = facts.iter().filter_map(|fact| self.fact_origins.get(fact));
        contents.uses.extend(origins.filter(|origin| known.insert(origin.scope)));
        self.builder.extend(scope, facts, contents);
    }

    fn extend(&mut self, scope: ScopeId, additions: Additions) {
        let mut contents = Contents::default();
        for (used, relation) in additions.uses {
            contents.uses.push(Use { scope: self.scopes[used as usize], relation });
        }
        contents.spared.extend(additions.spared.iter().map(|scope| self.scopes[*scope as usize]));
        for (used, path) in additions.origins {
            let relation =
                Relation::Origin(self.builder.path(&self.settings.project.shorten(&path)));
            contents.uses.push(Use { scope: self.scopes[used as usize], relation });
        }
        for remark in additions.remarks {
            match remark {
                Remark::Gap(gap) => contents.gaps.push(gap),
                Remark::Note(note) => contents.notes.push(note),
            }
        }
        let mut facts = self.called(additions.calls);
        facts.extend(additions.facts.iter().map(|fact| self.facts[*fact as usize]));
        self.store(self.scopes[scope as usize], facts, contents);
    }

    fn output(&mut self, path: &[u8], origins: &[ScopeId]) {
        let place = path.to_path_lossy();
        let Some((hash, found)) = self.prover.hash(&place) else { return };
        if secrets::is_secret_file(&place, found.len(), found.mode()) {
            return;
        }
        let stored = self.settings.project.shorten(path);
        let origin = match origins {
            [only] => self.scopes[*only as usize],
            _ => {
                let scope = self.builder.scope(ScopeKind::Origin, stored.clone());
                let uses = origins.iter().map(|id| Use {
                    scope: self.scopes[*id as usize],
                    relation: Relation::Declared,
                });
                self.builder.extend(
                    scope,
                    Vec::new(),
                    Contents { uses: uses.collect(), ..Contents::default() },
                );
                scope
            }
        };
        let path = self.builder.path(&stored);
        self.builder.output(path, hash, origin);
    }
}
