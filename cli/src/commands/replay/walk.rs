//! From commit to commit: set up, select, record and judge.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, bail};
use bstr::BString;
use rtrace_model::{Fact, Graph, Outcome, Provenance, is_prose, is_use};
use rtrace_selector::replay::*;
use rtrace_selector::select;

use super::checkout::ScratchClone;
use super::children::Children;
use super::diff::GitDiff;
use super::progress::Progress;
use super::range::Range;
use super::scratch::{Scratch, State};
use super::user_checkout::Strays;
use super::{kinds, text};
use crate::output::count;

/// A short suite is timed again, since one slow start would decide its figure.
const TIMING_ROUNDS: usize = 3;
const TIMING_SECONDS: f64 = 10.0;

pub struct Walk<'a> {
    range: &'a Range,
    checkout: ScratchClone,
    children: Children,
    scratch: &'a Scratch,
    state: State,
    progress: Progress,
    has_noticed_strays: bool,
}

/// The full run of what is checked out, and the selection before it.
struct Attempt {
    graph: Graph,
    seconds: f64,
    answer: Answer,
    seconds_selecting: f64,
}

/// Why a commit counts for nothing.
struct Broken(String);

impl<'a> Walk<'a> {
    pub fn new(
        range: &'a Range,
        checkout: ScratchClone,
        children: Children,
        scratch: &'a Scratch,
        state: State,
    ) -> Self {
        let progress = Progress::new(state.done, range.commits.len() + 1);
        Self { range, checkout, children, scratch, state, progress, has_noticed_strays: false }
    }

    /// The commits, and the slowdown of recording if any commit could be recorded.
    pub fn run(mut self, revert_fixes: bool) -> Result<(Vec<Commit>, Option<f64>)> {
        let Range { commits, lead, .. } = self.range;
        let (all, clone) = (commits.len() - lead, self.checkout.clone.top.display());
        self.progress.say(&match self.state.done {
            0 => format!("replaying {} in {clone}", count(all, "commit")),
            _ => format!(
                "resuming after {} of {}. --restart starts anew",
                self.state.commits.len(),
                count(all, "commit")
            ),
        });
        let strays = Strays::new(&self.checkout, self.range)?;
        for (at, id) in commits.iter().enumerate().skip(self.state.done) {
            let commit = self.replay(at, &strays, revert_fixes)?;
            let outcome = text::outcome(&commit);
            if at >= *lead {
                self.progress.say(&format!("{}/{all} {outcome}", at + 1 - lead));
                self.state.commits.push(commit);
            } else if commit.status == Status::Broken {
                self.progress.say(&format!("the earlier commit {outcome}"));
                if at == 0 {
                    // The likely cause is the command or the setup, and not the commit.
                    self.progress.say(&text::end_of_log(&self.scratch.log(id)));
                }
            }
            self.state.done = at + 1;
            let oldest = self.index_for(at + 1).unwrap_or_default();
            let stale = Vec::from_iter(self.state.recorded.extract_if(.., |it| *it < oldest));
            self.scratch.save(&self.state)?;
            stale.into_iter().for_each(|position| self.scratch.release(position));
            self.progress.step();
        }
        let slowdown = self.state.recorded.last().copied().map(|at| self.slowdown(at));
        Ok((self.state.commits, slowdown.transpose()?))
    }

    /// The newest recording that is old enough, or else the oldest.
    fn index_for(&self, at: usize) -> Option<usize> {
        let recorded = &self.state.recorded;
        recorded.iter().rfind(|it| **it + self.range.index_age <= at).or(recorded.first()).copied()
    }

    fn replay(&mut self, at: usize, strays: &Strays, revert_fixes: bool) -> Result<Commit> {
        let (id, git) = (&self.range.commits[at], self.checkout.git());
        self.checkout.switch_to(id)?;
        let log_path = self.scratch.log(id);
        let log = File::create(&log_path).with_context(|| self.scratch.is_full())?;
        let parent = at.checked_sub(1).map(|before| &self.range.commits[before]);
        let changed = parent.map(|it| git.changes(it, id)).transpose()?.unwrap_or_default();
        let from = self.index_for(at);
        let index = from.map(|from| Graph::open(&[self.scratch.index(from)])).transpose()?;
        let selects_from = from.filter(|_| at >= self.range.lead).map(|it| self.scratch.index(it));
        let attempt = self.attempt(id, index.as_ref(), selects_from.as_deref(), &log, strays)?;
        let sources = Vec::from_iter(changed.iter().filter(|(path, _)| kinds::is_source(path)));
        let mut commit = Commit { touches_source: !sources.is_empty(), ..Commit::default() };
        match attempt {
            Err(Broken(problem)) => {
                (commit.status, commit.problem) = (Status::Broken, Some(problem))
            }
            Ok(attempt) => {
                fs::copy(self.children.index(), self.scratch.index(at))
                    .with_context(|| self.scratch.is_full())?;
                self.state.recorded.push(at);
                commit.status = Status::NoIndex;
                if let (Some(from), Some(index), Some(_)) = (from, &index, selects_from) {
                    let from = &self.range.commits[from];
                    let diff = GitDiff::new(git.clone(), from, git.changes(from, id)?);
                    commit = self.judge(id, index, &attempt, &diff, &log)?;
                    commit.index_commit = Some(from.clone());
                    commit.touches_source = are_used(&sources, index, &attempt.graph);
                    if revert_fixes && commit.touches_source {
                        self.revert(at, &mut commit, &changed, &attempt.graph, &log, strays)?;
                    }
                }
            }
        }
        Ok(Commit {
            commit: id.clone(),
            subject: git.line(&["log", "-1", "--no-show-signature", "--format=%s", id, "--"])?,
            changed: changed.keys().map(BString::to_string).collect(),
            log: log_path.display().to_string(),
            ..commit
        })
    }

    fn attempt(
        &mut self,
        id: &str,
        earlier: Option<&Graph>,
        selects_from: Option<&Path>,
        log: &File,
        strays: &Strays,
    ) -> Result<Result<Attempt, Broken>> {
        self.doing("setting up", id);
        if let Some(setup) = self.children.set_up(log)?.filter(|it| !it.status.success()) {
            return Ok(Err(Broken(format!("the setup failed ({})", setup.status))));
        }
        self.doing("selecting for", id);
        let selection =
            selects_from.map(|index| self.children.select(index, false, log)).transpose()?;
        let (mut answer, mut seconds_selecting) = match selection {
            Some((None, seconds)) => {
                self.progress
                    .say("rtrace could not select, so every test counts. The log says why");
                (None, seconds)
            }
            other => other.unwrap_or_default(),
        };
        self.doing("recording", id);
        let started = crate::history::now();
        let ran = self.children.record(log)?;
        let graph = Graph::open(&[self.children.index()]).unwrap_or_default();
        if let Some(notice) = strays.find(&self.checkout, &graph)? {
            if notice.spoils_the_results {
                self.scratch.forget();
                bail!(notice.message);
            } else if !std::mem::replace(&mut self.has_noticed_strays, true) {
                self.progress.say(&format!("warning: {}", notice.message));
            }
        }
        let mut tests = tests_of_last_run(&graph);
        tests.retain(|test| graph.recording(test).started >= started);
        if tests.is_empty() || !(ran.status.success() || reached_the_tests(&tests, earlier)) {
            return Ok(Err(Broken(format!("the tests did not run ({})", ran.status))));
        }
        let is_watched =
            earlier.is_some_and(|it| select::is_watched(it) || select::has_programs(it));
        if let Some(index) = selects_from.filter(|_| is_watched && answer.is_some()) {
            (answer, seconds_selecting) = self.children.select(index, true, log)?;
        }
        let answer = answer.unwrap_or_default();
        seconds_selecting += answer.seconds_repeated;
        Ok(Ok(Attempt { graph, seconds: ran.seconds, answer, seconds_selecting }))
    }

    fn judge(
        &self,
        id: &str,
        index: &Graph,
        attempt: &Attempt,
        diff: &GitDiff,
        log: &File,
    ) -> Result<Commit> {
        let trial = Trial { index, answer: &attempt.answer, after: &attempt.graph };
        let mut passed = Vec::new();
        if trial.may_have_missed() {
            // In full, since a test may fail only after another.
            self.doing("confirming a miss in", id);
            self.children.record(log)?;
            let again = Graph::open(&[self.children.index()]).unwrap_or_default();
            let tests = tests_of_last_run(&again).into_iter();
            passed
                .extend(tests.filter(|it| it.outcome == Outcome::Passed).map(|it| it.name.clone()));
        }
        let mut commit = trial.judge(diff, attempt.seconds, &passed);
        commit.counts.seconds_selecting = attempt.seconds_selecting;
        Ok(commit)
    }

    /// Selects from the commit's own recording, so that only the source can select its tests.
    fn revert(
        &mut self,
        at: usize,
        commit: &mut Commit,
        changed: &BTreeMap<BString, Edit>,
        index: &Graph,
        mut log: &File,
        strays: &Strays,
    ) -> Result<()> {
        let (id, parent) = (&self.range.commits[at], &self.range.commits[at - 1]);
        if !changed.keys().any(|path| kinds::is_of_tests(path)) {
            return Ok(());
        }
        let mut edits = self.checkout.git().changes(id, parent)?;
        edits.retain(|path, _| !kinds::is_of_tests(path) && !is_prose(path));
        let files = Vec::from_iter(edits.keys().cloned());
        self.checkout.take_back(&files, parent)?;
        writeln!(log, "==== rtrace replay: the source is taken back")?;
        let mut reverted = Reverted {
            files: files.iter().map(BString::to_string).collect(),
            ..Reverted::default()
        };
        match self.attempt(id, Some(index), Some(&self.scratch.index(at)), log, strays)? {
            Err(Broken(why)) => (reverted.status, reverted.problem) = (Status::Broken, Some(why)),
            Ok(attempt) => {
                let diff = GitDiff::new(self.checkout.git(), id, edits);
                let judged = self.judge(id, index, &attempt, &diff, log)?;
                let Counts { tests, selected, failures, misses, .. } = judged.counts;
                let first = |order| self.first_failure(at, order, (index, &attempt.graph), log);
                let (first_failure, first_failure_alone) = (first("risk")?, first("risk-alone")?);
                reverted = Reverted {
                    tests,
                    selected,
                    failures,
                    misses,
                    first_failure,
                    first_failure_alone,
                    ..reverted
                };
                commit.counts.failures += failures;
                commit.counts.misses += misses;
                commit.missed_tests.extend(judged.missed_tests.into_iter().map(|it| Finding {
                    why: format!("with the source taken back, {}", it.why),
                    ..it
                }));
            }
        }
        commit.reverted = Some(reverted);
        Ok(())
    }

    /// For the tests that passed in the recording of this commit, with their times in it.
    fn first_failure(
        &self,
        at: usize,
        order: &str,
        (before, after): (&Graph, &Graph),
        log: &File,
    ) -> Result<Option<f64>> {
        let failed = after.tests.iter().filter(|it| it.outcome == Outcome::Failed);
        let failed = BTreeSet::from_iter(failed.map(|it| &it.name));
        if failed.is_empty() {
            return Ok(None);
        }
        let passed = before.tests.iter().filter(|it| it.outcome == Outcome::Passed);
        let seconds = BTreeMap::from_iter(passed.map(|it| (&it.name, it.duration.as_secs_f64())));
        let flags = ["--order".into(), order.into()];
        let answer = self.children.ask(&self.scratch.index(at), &flags, log)?.0.unwrap_or_default();
        let test = |name| Some((*seconds.get(name)?, failed.contains(name)));
        Ok(first_failure::over_random(&Vec::from_iter(answer.order.iter().filter_map(test))))
    }

    /// Comes last, since an untraced run may rebuild files, whose origins would then be unknown.
    fn slowdown(&mut self, at: usize) -> Result<f64> {
        let id = &self.range.commits[at];
        self.doing("timing a plain run of", id);
        let log = File::create(self.scratch.file("logs/timing.log"))?;
        if self.checkout.commit.as_ref() != Some(id) {
            self.checkout.switch_to(id)?;
            self.children.set_up(&log)?;
            // A command that builds must have nothing left to build.
            self.children.run_plain(&log)?;
        }
        let (mut plain, mut recorded, mut spent) = (f64::MAX, f64::MAX, 0.0);
        for _ in 0..TIMING_ROUNDS {
            if spent < TIMING_SECONDS {
                let (one, other) = (self.children.run_plain(&log)?, self.children.record(&log)?);
                (plain, recorded) = (plain.min(one.seconds), recorded.min(other.seconds));
                spent += one.seconds + other.seconds;
            }
        }
        Ok((recorded / plain).max(1.0))
    }

    fn doing(&self, what: &str, id: &str) {
        self.progress.doing(format!("{what} {}", &id[..7]));
    }
}

/// A source that no test uses is an example, a script or the like. One that they use on only one
/// side of an edit has a twin, such as an installed copy.
fn are_used(sources: &[(&BString, &Edit)], before: &Graph, after: &Graph) -> bool {
    let uses = |graph: &Graph, path: &BString| {
        // Code with no origin may be made of any source.
        let may_be_it = |fact: &Fact| {
            fact.provenance == Provenance::UntrackedCode || graph.path(fact.path) == path
        };
        graph.facts.iter().any(|fact| is_use(fact.kind) && may_be_it(fact))
    };
    sources.iter().any(|(path, edit)| {
        (**edit == Edit::Added || uses(before, path))
            && (**edit == Edit::Removed || uses(after, path))
    })
}
