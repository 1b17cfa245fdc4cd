//! The few lines on stderr after a traced run.

use std::collections::{BTreeMap, BTreeSet};

use bstr::BStr;
use rtrace_collector::Findings;
use rtrace_model::{
    Fingerprint, Graph, Hop, Note, Outcome, Project, Provenance, Recording, TestEntry, is_use,
};
use rtrace_selector::config::Config;
use rtrace_selector::select::servers;

use crate::output::{count, say, shown};

const SHOWN_SERVERS: usize = 3;

/// Such as `851 passed, 2 failed`.
pub fn outcomes(tests: &[&TestEntry]) -> String {
    let kinds = [Outcome::Passed, Outcome::Failed, Outcome::Skipped, Outcome::Unknown];
    let counts = kinds.map(|kind| (tests.iter().filter(|test| test.outcome == kind).count(), kind));
    let counts = counts.iter().filter(|(number, _)| *number > 0);
    counts.map(|(number, kind)| format!("{number} {}", kind.name())).collect::<Vec<_>>().join(", ")
}

/// How many of `tests` have a gap, by the message of the nearest one.
pub fn gaps<'a>(graph: &'a Graph, tests: &[&TestEntry]) -> BTreeMap<&'a str, usize> {
    let hops = graph.spread_gaps();
    let mut nearest = vec![None; graph.scopes.len()];
    let mut found = BTreeMap::new();
    for test in tests.iter().filter(|test| hops[test.scope as usize].is_some()) {
        let mut scope = test.scope as usize;
        let mut way = Vec::new();
        while let (None, Some(Hop::Through(used))) = (nearest[scope], hops[scope]) {
            way.push(std::mem::replace(&mut scope, used.scope as usize));
        }
        let gap = nearest[scope].or(graph.scopes[scope].contents.gaps.first());
        way.into_iter().for_each(|passed| nearest[passed] = gap);
        *found.entry(gap.map_or("", |gap| gap.message.as_str())).or_default() += 1;
    }
    found
}

/// Such as `a, b, c and 4 more`.
pub fn some_of(
    names: impl IntoIterator<Item = impl AsRef<[u8]>, IntoIter: ExactSizeIterator>,
) -> String {
    let names = names.into_iter();
    let more = names.len().saturating_sub(3);
    let first = names.take(3).map(shown).collect::<Vec<_>>().join(", ");
    if more == 0 { first } else { format!("{first} and {more} more") }
}

pub fn warn(findings: &Findings) {
    if findings.lost_events > 0 {
        say!(
            "{} lost. A larger --ring-size may help",
            count(findings.lost_events as usize, "event")
        );
    }
    if let Some((text, why)) = &findings.malformed_marker {
        let start = shown(&text[..text.len().min(120)]);
        say!("malformed marker /dev/null/rtrace{start}: {why}. Correct the plugin that sent it");
    }
    for (runner, advice) in &findings.without_plugin {
        say!("{runner} ran without rtrace's plugin, so its tests have no IDs: {advice}");
    }
    if !findings.unwatched.is_empty() {
        say!(
            "these stay at file level, as a stripped or static program does: {}",
            some_of(&findings.unwatched)
        );
    }
    crate::disturbances::warn(findings);
}

/// Reports on one recording of tests. Returns whether any of its tests has a gap.
pub fn of_run(graph: &Graph, recording: &Recording, project: &Project, config: &Config) -> bool {
    let tests: Vec<&TestEntry> =
        graph.tests.iter().filter(|test| graph.recording(test).id == recording.id).collect();
    if !recording.ended_normally() {
        say!("the run was interrupted. Tests that had not finished keep their earlier manifests");
    }
    let Some(first) = tests.first() else {
        say!("recorded no tests, with {}", recording.backend);
        return false;
    };
    let routes = graph.reach(tests.iter().map(|test| test.scope));
    let accesses = graph.manifest(&routes);
    let paths = |wanted: &dyn Fn(&rtrace_model::Fact) -> bool| -> BTreeSet<&BStr> {
        accesses
            .iter()
            .filter(|(fact, _)| wanted(fact))
            .map(|(fact, _)| graph.path(fact.path))
            .collect()
    };
    let (inside, outside): (Vec<&BStr>, Vec<&BStr>) =
        paths(&|fact| is_use(fact.kind)).into_iter().partition(|path| Project::is_inside(path));
    let gaps = gaps(graph, &tests);
    say!(
        "recorded {} ({}) with {}: {} in the project, {} outside, {}",
        count(tests.len(), "test"),
        outcomes(&tests),
        recording.backend,
        count(inside.len(), "file"),
        outside.len(),
        if gaps.is_empty() {
            "no gaps".into()
        } else {
            format!("gaps in {}", count(gaps.values().sum(), "test"))
        },
    );
    for (message, tests) in &gaps {
        say!("gap in {}, which will always run: {}", count(*tests, "test"), shown(message));
    }
    let mut notes = recording.ending.iter().flat_map(|ending| &ending.notes);
    if notes.any(|note| note.code == Note::WHOLE_COMMAND) {
        say!(
            "no runner named a test, so the whole command is one test. To split it, start each test with `rtrace case ID -- CMD`"
        );
    }
    let reached = BTreeSet::from_iter(routes.iter().map(|route| route.scope));
    let mut outside = servers::undeclared(graph, project, config);
    outside.retain(|_, scopes| scopes.iter().any(|scope| reached.contains(scope)));
    if !outside.is_empty() {
        say!(
            "tests connected to servers outside the run, so most changes select them: {}. To narrow that, put this in rtrace.toml, with the files that each server reads:{}",
            some_of(outside.keys()),
            String::from_iter(
                outside.keys().take(SHOWN_SERVERS).map(|address| declaration(address))
            )
        );
    }
    let unproven = paths(&|fact| {
        fact.fingerprint == Fingerprint::Unknown && fact.provenance != Provenance::Generated
    });
    if !unproven.is_empty() {
        say!(
            "no fingerprint for {}: changed during the run, unreadable or over 4 GiB. Their tests will be selected",
            some_of(unproven)
        );
    }
    let no_origin = paths(&|fact| fact.provenance == Provenance::UntrackedCode);
    if !no_origin.is_empty() {
        say!(
            "no origin for {}, so any change selects their tests. Build with `rtrace build -- CMD`",
            some_of(no_origin)
        );
    }
    let own =
        graph.manifest(&routes[..tests.len().min(routes.len())]).into_iter().map(|(fact, _)| fact);
    let example = own
        .filter(|fact| is_use(fact.kind))
        .map(|fact| graph.path(fact.path))
        .filter(|path| Project::is_inside(path))
        // An installed package lies deeper than the project's own files.
        .min_by_key(|path| path.iter().filter(|sign| **sign == b'/').count() > 2);
    let quoted = |word: &[u8]| shown(shell_word(word));
    match example {
        Some(path) => say!("next, try `rtrace who {}` or `rtrace show`", quoted(path)),
        None => say!("next, try `rtrace show {}`", quoted(&first.name.label())),
    }
    !gaps.is_empty()
}

/// Pasted as it stands, it names no file that exists, and so changes nothing.
fn declaration(address: &BStr) -> String {
    let address = serde_json::Value::from(address.to_string());
    format!("\n\n[[service]]\naddresses = [{address}]\ninputs = [\"FOLDER-OR-FILE-THAT-IT-READS\"]")
}

/// Quoted for a shell, if it needs to be.
pub fn shell_word(word: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-./:=@+,".contains(byte);
    match !word.is_empty() && word.iter().all(is_plain) {
        true => word.into(),
        false => [b"'", &*bstr::ByteSlice::replace(word, "'", r"'\''"), b"'"].concat(),
    }
}
