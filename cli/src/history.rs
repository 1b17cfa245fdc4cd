//! Adds what a run showed to the index's history.

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use bstr::BString;
use rtrace_model::{
    Fact, Graph, History, Journal, Outcome, Project, Provenance, Recording, RunOutcomes, TestEntry,
    TestName,
};

use crate::output::say;
use crate::workspace::Workspace;

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |now| now.as_nanos() as u64)
}

pub fn random() -> Result<u64> {
    getrandom::u64().map_err(anyhow::Error::msg).context("cannot make a random ID")
}

pub fn attempts<'a>(tests: impl Iterator<Item = &'a TestEntry>) -> Vec<(TestName, bool)> {
    let ended = tests.filter(|test| matches!(test.outcome, Outcome::Passed | Outcome::Failed));
    ended.map(|test| (test.name.clone(), test.outcome == Outcome::Failed)).collect()
}

pub fn store(workspace: &Workspace, lesson: RunOutcomes) -> Result<()> {
    Ok(Journal::add_history(workspace.index_to_write()?, random()?, &History::of(lesson))?)
}

/// For a run that has ended, whose result nothing here may change.
pub fn keep(workspace: &Workspace, changed: Option<Vec<BString>>, attempts: Vec<(TestName, bool)>) {
    if attempts.is_empty() || !matches!(&workspace.indexes[..], [only] if only.exists()) {
        return;
    }
    let lesson =
        |id| RunOutcomes { id, time: now(), suite: workspace.suite_of_run(), changed, attempts };
    if let Err(why) = random().and_then(|id| store(workspace, lesson(id))) {
        say!("this run is not in the history: {why:#}");
    }
}

/// The project's files that a recording found otherwise than the suite's last one did.
pub fn changed_files(before: &Graph, after: &Graph, recording: &Recording) -> Option<Vec<BString>> {
    fn contents<'a>(
        graph: &'a Graph,
        recording: &Recording,
    ) -> Option<impl Iterator<Item = (&'a [u8], &'a [u8; 32])> + use<'a>> {
        let facts =
            graph.sets[recording.ending.as_ref()?.touched as usize].iter().map(|it| graph.fact(it));
        let content =
            |fact: &'a Fact| Some((graph.path(fact.path).as_ref(), fact.fingerprint.hash()?));
        Some(
            facts
                .filter(|fact| fact.provenance == Provenance::Given)
                .filter_map(content)
                .filter(|it| Project::is_inside(it.0)),
        )
    }
    let earlier = before.recordings.iter().filter(|it| it.suite == recording.suite);
    let then: hashbrown::HashMap<_, _> =
        contents(before, earlier.max_by_key(|it| it.started)?)?.collect();
    let changed = contents(after, recording)?.filter(|(path, hash)| then.get(path) != Some(hash));
    Some(Vec::from_iter(BTreeSet::from_iter(changed.map(|(path, _)| path.into()))))
}
