//! Acts on what attribution sends.

use std::os::unix::fs::MetadataExt;

use bstr::ByteSlice;
use rtrace_model::*;

use super::store::FactStore;
use crate::recording::{GapOrNote, Message, ScopeAdditions};

impl FactStore<'_> {
    /// Returns the frames that should reach the disk now.
    pub(crate) fn handle(&mut self, messages: Vec<Message>) -> Vec<Frame> {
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
                Message::ForSourceMap(message) => {
                    self.source_maps.clone().iter().for_each(|map| map.receive(self, &*message))
                }
                Message::End { interrupted, mut notes, has_outside_server, left_out } => {
                    self.fingerprints.known.remember();
                    let snapshot = || self.fingerprints.baseline.snapshot();
                    // Any origin may hold compiled code whose own origin is unknown.
                    if self.origins.has_code_without_one || self.origins.recorded.exist() {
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
                        left_out,
                    );
                }
            }
        }
        if due { self.builder.take_frames() } else { Vec::new() }
    }

    fn extend(&mut self, scope: ScopeId, additions: ScopeAdditions) {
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
        for gap_or_note in additions.gaps_and_notes {
            match gap_or_note {
                GapOrNote::Gap(gap) => contents.gaps.push(gap),
                GapOrNote::Note(note) => contents.notes.push(self.secrets.pass(note)),
            }
        }
        let mut facts = self.called(additions.calls);
        facts.extend(additions.facts.iter().map(|fact| self.facts[*fact as usize]));
        self.add(self.scopes[scope as usize], facts, contents);
    }

    /// `calls` holds the scope of each program, and a place in it.
    fn called(&mut self, mut calls: Vec<(ScopeId, u32)>) -> Vec<FactId> {
        calls.sort_unstable();
        let (maps, mut facts) = (self.source_maps.clone(), Vec::new());
        for calls in calls.chunk_by(|one, other| one.0 == other.0) {
            let (program, sites) =
                (self.stored_scope(calls[0].0), Vec::from_iter(calls.iter().map(|it| it.1)));
            facts.extend(maps.iter().flat_map(|map| map.called(self, program, &sites)));
        }
        facts
    }

    fn output(&mut self, path: &[u8], origins: &[ScopeId]) {
        let place = path.to_path_lossy();
        let Some((hash, found)) = self.fingerprints.hash(&place) else { return };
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
