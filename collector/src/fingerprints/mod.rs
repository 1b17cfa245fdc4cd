//! The second stage: gives each fact its fingerprint and its origin, and encodes the recording.

mod baseline;
mod proof;
mod provenance;

use std::path::Path;

use bstr::ByteSlice;
use rtrace_index::Fingerprint;
use rtrace_index::internal::*;

pub use self::baseline::Baseline;
use self::proof::Prover;
use self::provenance::Provenance;
use crate::Settings;
use crate::ledger::{Additions, Message, Observation, Remark, Seen};

pub struct Fingerprints<'a> {
    settings: &'a Settings,
    prover: Prover,
    provenance: Provenance,
    builder: Builder,
    /// The builder's number for each fact and scope of the messages.
    facts: Vec<FactId>,
    scopes: Vec<ScopeId>,
    _previous: &'a Graph,
}

impl<'a> Fingerprints<'a> {
    pub fn new(
        settings: &'a Settings,
        baseline: Baseline,
        recording: Recording,
        previous: &'a Graph,
    ) -> Self {
        Self {
            settings,
            prover: Prover::new(baseline),
            provenance: Provenance::default(),
            builder: Builder::new(recording),
            facts: Vec::new(),
            scopes: Vec::new(),
            _previous: previous,
        }
    }

    /// Returns the frames that should reach the disk now.
    pub fn handle(&mut self, messages: Vec<Message>) -> Vec<Frame> {
        let mut due = false;
        for message in messages {
            due |= matches!(message, Message::Test { .. } | Message::End { .. });
            match message {
                Message::Fact(observed) => {
                    let fact = self.fact(&observed);
                    self.facts.push(fact);
                    due |= fact % 8192 == 8191;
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
                Message::End { interrupted, notes } => {
                    self.builder.end(interrupted, self.settings.replace && !interrupted, notes);
                }
            }
        }
        if due { self.builder.take_frames() } else { Vec::new() }
    }

    fn fact(&mut self, observed: &Observation) -> FactId {
        let stored = self.settings.project.shorten(&observed.path);
        let place = observed.now_at.as_ref().unwrap_or(&observed.path).to_path_lossy();
        let fingerprint = self.prover.fingerprint(observed, &stored, &place);
        let source = if observed.generated {
            Source::Generated
        } else {
            self.source(&stored, &place, &fingerprint)
        };
        let part = if let Seen::Listing(pattern) = &observed.seen { pattern.clone() } else { None };
        let path = self.builder.path(&stored);
        self.builder.fact(Fact { path, kind: observed.kind, part, source, fingerprint })
    }

    fn source(&mut self, stored: &[u8], place: &Path, fingerprint: &Fingerprint) -> Source {
        if fingerprint.hash().is_none() {
            return Source::Given;
        }
        let tracked = Project::is_inside(stored).then(|| self.prover.baseline.tracked()).flatten();
        let is_tracked = tracked.map(|tracked| tracked.contains_key(stored.as_bstr()));
        if is_tracked == Some(true) || self.provenance.is_installed(stored, place) {
            Source::Given
        } else if provenance::is_compiled(place) {
            Source::UntrackedCode
        } else if is_tracked == Some(false) {
            Source::Untracked
        } else {
            Source::Given
        }
    }

    fn extend(&mut self, scope: ScopeId, additions: Additions) {
        let mut contents = Contents::default();
        for (used, relation) in additions.uses {
            contents.uses.push(Use { scope: self.scopes[used as usize], relation });
        }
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
        let facts = additions.facts.iter().map(|fact| self.facts[*fact as usize]).collect();
        self.builder.extend(self.scopes[scope as usize], facts, contents);
    }

    fn output(&mut self, path: &[u8], origins: &[ScopeId]) {
        let Some((hash, _)) = self.prover.hash(&path.to_path_lossy()) else { return };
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
