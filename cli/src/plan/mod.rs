//! A verdict on each test, and what the user and the runners are told of it.

mod asked;
mod asking;
mod causes;
mod changed;
pub mod flags;
pub mod modules;
pub mod page;
mod passes;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use bstr::BString;
use hashbrown::HashSet;
use rtrace_ecosystems::{Detail, Injection, NewTests, Selection};
use rtrace_model::{Graph, Note, Outcome, TestEntry, TestName};
use rtrace_selector::order::Ranked;
use rtrace_selector::select::{self, Differences, Reason, Verdicts};
pub use rtrace_selector::words::duration;

use crate::output::{count, say};
use crate::summary::some_of;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Plan {
    pub graph: Graph,
    pub verdicts: Verdicts,
    /// The selected tests, if an order was asked for.
    pub ranked: Option<Vec<Ranked>>,
    /// The affected tests that did not fit in the budget. They have no reasons in the verdicts.
    pub left_out: Vec<Ranked>,
    change: Option<Differences>,
    new: NewTests,
    /// How many affected tests are left to other shards.
    elsewhere: usize,
    /// The positions of the tests that are other shards' to run, if they are affected.
    of_other_shards: Vec<usize>,
    /// How often the command has been run again.
    follow_ups: usize,
    /// One more run, which does not count, has brought only the tests that others need.
    has_put_off: bool,
    /// The recorded time of the passes before the last.
    pub seconds_repeated: f64,
    /// It follows a full recording, in place of a selected run.
    is_supposed: bool,
    asked: Option<asked::Asked>,
    /// A runner's snapshot may spare some of the selected tests.
    pub asks: bool,
    /// The names of the scopes for which one has spoken.
    settled: HashSet<BString>,
}

impl Plan {
    pub fn tests(&self) -> impl Iterator<Item = (&TestEntry, &[Reason])> {
        self.graph.tests.iter().zip(self.verdicts.iter().map(Vec::as_slice))
    }

    /// In their order, if they have one.
    pub fn selected(&self) -> impl Iterator<Item = (&TestEntry, &[Reason], Option<&Ranked>)> {
        let ranked = self.ranked.iter().flatten().map(|it| (it.test, Some(it)));
        let plain = (0..self.verdicts.len())
            .filter(|test| self.ranked.is_none() && !self.verdicts[*test].is_empty());
        let all = ranked.chain(plain.map(|test| (test, None)));
        all.map(|(test, ranked)| (&self.graph.tests[test], &self.verdicts[test][..], ranked))
    }

    pub fn selection(&self) -> Selection {
        self.selection_of(&self.verdicts)
    }

    fn selection_of(&self, verdicts: &Verdicts) -> Selection {
        let known = self
            .graph
            .tests
            .iter()
            .zip(verdicts)
            .map(|(test, reasons)| (test.name.clone(), !reasons.is_empty()));
        let definitions = self.graph.tests.iter().flat_map(|test| {
            let notes = self.graph.scope(test.scope).contents.notes.iter();
            notes
                .filter(|note| note.code == Note::DEFINITION)
                .map(|note| (test.name.clone(), note.subject.clone()))
        });
        let mut selection = Selection {
            definitions: definitions.collect(),
            skipped: Vec::from_iter(
                self.graph
                    .tests
                    .iter()
                    .filter(|it| it.outcome == Outcome::Skipped)
                    .map(|it| it.name.clone()),
            ),
            slots: select::slots_to_watch(&self.graph, |at| self.asks || verdicts[at].is_empty()),
            asks: self.asks,
            shares_memory: self
                .graph
                .tests
                .iter()
                .any(|it| self.graph.scope(it.scope).has_note(Note::IN_MEMORY)),
            ..Selection::of(known.collect(), self.new)
        };
        if let Some(ranked) = &self.ranked {
            let fixed = BTreeSet::from_iter(select::writers(&self.graph).involved());
            let row =
                |it: &Ranked| (self.graph.tests[it.test].name.clone(), fixed.contains(&it.test));
            selection.order = ranked.iter().map(row).collect();
        }
        selection
    }

    /// `None` if no index could say.
    pub fn changed_files(self) -> Option<Vec<BString>> {
        Some(self.change?.files)
    }

    /// Whether the command is itself the one test, and that test can be skipped.
    pub fn skips_command(&self, id: &BString) -> bool {
        let newest = self.graph.tests.iter().map(|test| self.graph.recording(test).started).max();
        self.tests().any(|(test, reasons)| {
            let is_newest = Some(self.graph.recording(test).started) == newest;
            test.is_whole_command() && test.name.id == *id && reasons.is_empty() && is_newest
        })
    }

    /// The recorded time of all tests, and of those that are skipped.
    pub fn seconds(&self) -> (f64, f64) {
        self.tests().fold((0.0, 0.0), |(all, skipped), (test, reasons)| {
            let seconds = test.duration.as_secs_f64();
            (all + seconds, if reasons.is_empty() { skipped + seconds } else { skipped })
        })
    }

    pub fn say_causes(&self) {
        causes::say_all(&self.verdicts);
    }

    pub fn summarise(&self) {
        let (selected, all) =
            (self.tests().filter(|(_, reasons)| !reasons.is_empty()).count(), self.verdicts.len());
        let (seconds, saved) = self.seconds();
        let elsewhere = if self.elsewhere > 0 {
            format!(" ({} more in other shards)", self.elsewhere)
        } else {
            String::new()
        };
        say!(
            "selected {selected} of {}{elsewhere}, which saves about {} of the recorded {}. New tests run too",
            count(all, "test"),
            duration(saved),
            duration(seconds),
        );
        if self.asks && selected > 0 {
            say!("a run of the command may need fewer, since it sees what the changes come to");
        }
        if !self.left_out.is_empty() {
            let tests = || self.left_out.iter().map(|it| &self.graph.tests[it.test]);
            say!(
                "the budget leaves out {} of about {}, so a failure may be missed: {}",
                count(tests().len(), "affected test"),
                duration(tests().map(|test| test.duration.as_secs_f64()).sum()),
                some_of(tests().map(|test| test.name.label()))
            );
        }
    }

    /// After the command: what the runners made of the selection.
    pub fn report_run(&self, injection: &Injection) {
        let Some(seen) = injection.seen() else {
            if self.selection().skips() {
                say!(
                    "no runner took the skip list, so no test was skipped. The manual lists the runners that do. With any other, start each test with `rtrace case ID -- CMD`"
                );
            }
            return;
        };
        let (known, seen) = (self.selection().known, BTreeSet::from_iter(seen));
        let new = seen.iter().filter(|name| !known.contains_key(*name)).count();
        if new > 0 {
            say!("found {}", count(new, "new test"));
        }
        let is_named =
            |test: &&TestEntry| !test.is_whole_command() && test.runner != TestEntry::UNSPLIT;
        let expected = self.graph.tests.iter().filter(is_named).map(|test| &test.name);
        let vanished: Vec<BString> =
            expected.filter(|name| !seen.contains(*name)).map(TestName::label).collect();
        if !vanished.is_empty() {
            let tests = count(vanished.len(), "recorded test");
            say!(
                "{tests} vanished, or lay outside this run: {}. `rtrace run --replace` forgets them",
                some_of(vanished)
            );
        }
    }
}

/// The plugins and, if there is one, the selection for a command.
pub fn inject(
    workspace: &Workspace,
    selection: Option<&Selection>,
    detail: Option<Detail>,
) -> Result<Injection> {
    let options =
        rtrace_ecosystems::RunOptions { root: &workspace.project.root, selection, detail };
    let injection =
        rtrace_ecosystems::inject(options).context("cannot write the plugins. Check TMPDIR")?;
    injection.warnings.iter().for_each(|warning| say!("{warning}"));
    Ok(injection)
}
