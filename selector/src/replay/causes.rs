//! Why tests were selected that were not needed, by the time that it cost.

use hashbrown::HashSet;
use indexmap::IndexMap;
use rtrace_model::{Graph, Project, Provenance, TestEntry};

use super::answer::Reason;
use super::records::{Cause, Commit, Finding};
use crate::select::Place;

/// The causes in one commit. A test with several reasons gives each an equal part of its time.
pub(super) fn of_commit<'a>(
    index: &Graph,
    needless: impl Iterator<Item = (&'a TestEntry, f64, &'a [Reason])>,
) -> Vec<Cause> {
    let untracked = index.facts.iter().filter(|fact| fact.provenance == Provenance::Untracked);
    let untracked = untracked.map(|fact| &**index.path(fact.path)).collect();
    let mut causes: IndexMap<&str, Cause> = IndexMap::new();
    for (test, seconds, reasons) in needless {
        for reason in reasons {
            let cause = causes.entry(&reason.cause).or_insert_with(|| Cause {
                code: reason.code.clone(),
                path: reason.path.clone(),
                cause: reason.cause.clone(),
                cure: cure(reason, &untracked).map(String::from),
                commits: 1,
                tests: 0,
                seconds: 0.0,
                example: Finding {
                    test: test.name.label().to_string(),
                    why: reason.message.clone(),
                },
            });
            cause.tests += 1;
            cause.seconds += seconds / reasons.len() as f64;
        }
    }
    costliest_first(causes.into_values())
}

/// Over all commits. The changes to one file are one cause, in the words of the costliest.
pub(super) fn rank(commits: &[Commit]) -> Vec<Cause> {
    let all = commits.iter().flat_map(|it| it.causes.iter().map(|cause| (&it.commit, cause)));
    let mut all = Vec::from_iter(all);
    all.sort_by(|one, other| other.1.seconds.total_cmp(&one.1.seconds));
    let (mut causes, mut counted) = (IndexMap::new(), HashSet::new());
    for (commit, cause) in all {
        let key = (&cause.code, cause.path.as_ref().unwrap_or(&cause.cause));
        let empty = || Cause { commits: 0, tests: 0, seconds: 0.0, ..cause.clone() };
        let sum = causes.entry(key).or_insert_with(empty);
        sum.commits += usize::from(counted.insert((key, commit)));
        sum.tests += cause.tests;
        sum.seconds += cause.seconds;
    }
    costliest_first(causes.into_values())
}

fn costliest_first(causes: impl Iterator<Item = Cause>) -> Vec<Cause> {
    let mut causes = Vec::from_iter(causes);
    causes.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
    causes
}

/// Only what cannot make rtrace skip a test on less evidence, so never `ignore`.
fn cure(reason: &Reason, untracked: &HashSet<&[u8]>) -> Option<&'static str> {
    let path = reason.path.as_deref().unwrap_or_default().as_bytes();
    Some(match reason.code.as_str() {
        "changed" if !Project::is_inside(path) || untracked.contains(path) => {
            "Keep the setup and the tests from rewriting this file, or make it with `rtrace build -- CMD`"
        }
        "changed" if reason.piece == Some(Place::AllFunctions) => {
            "Try --detail functions, which tells the functions of a file apart where it can"
        }
        "no-origin" => "Build with `rtrace build -- CMD`, or add --built",
        "server" => {
            "Start the server inside the test command, or name its inputs under [[service]] in rtrace.toml"
        }
        "failed" => "Mend the test, since one that failed always runs",
        "environment" => "Give the variable the same value in every run",
        "gap" => "Close the gap. `rtrace run` names it, and says how",
        "always-run" | "select-all" | "input" => {
            "Make the pattern in rtrace.toml no wider than it has to be"
        }
        _ => return None,
    })
}
