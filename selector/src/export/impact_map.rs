//! From each file to its tests, with nothing that differs between two equal runs.

use std::io::{self, Write};

use bstr::{BStr, BString, ByteSlice};
use hashbrown::HashSet;
use rtrace_model::{AccessKind, Graph, Outcome, PathId, Project, Provenance};

use crate::walks::{Dependents, Filtered};

/// `files` are the project's own, as opposed to its caches and build outputs.
pub fn impact_map(
    graph: &Graph,
    files: &[BString],
    all: bool,
    mut out: impl Write,
) -> io::Result<()> {
    let files: HashSet<&BStr> = files.iter().map(|path| path.as_bstr()).collect();
    let filtered = Filtered::new(graph, |fact| {
        let path = graph.path(fact.path);
        fact.provenance != Provenance::Generated
            && !matches!(fact.kind, AccessKind::Write | AccessKind::Absent)
            && (files.contains(path) || all && !Project::is_inside(path))
    });
    let dependents = Dependents::new(&filtered);
    let mut paths: Vec<PathId> = filtered.sets.iter().flatten().map(|fact| fact.path).collect();
    paths.sort_unstable();
    paths.dedup();
    paths.sort_by_key(|path| graph.path(*path));

    writeln!(out, "# rtrace impact map 1")?;
    let gaps = graph.spread_gaps();
    let mut always: Vec<bool> = gaps.iter().map(Option::is_some).collect();
    graph.tests.iter().for_each(|t| always[t.scope as usize] |= t.outcome != Outcome::Passed);
    entry(graph, "*", &always, &mut out)?;
    for path in paths {
        entry(graph, &field(graph.path(path)), &dependents.of(path), &mut out)?;
    }
    Ok(())
}

/// `marked` has an entry for each scope. Writes nothing if no test is marked.
fn entry(graph: &Graph, heading: &str, marked: &[bool], out: &mut impl Write) -> io::Result<()> {
    let mut heading = Some(heading);
    let same_suite = |a: &_, b: &_| graph.suite(a) == graph.suite(b);
    for tests in graph.tests.chunk_by(same_suite) {
        let chosen: Vec<_> = tests.iter().filter(|test| marked[test.scope as usize]).collect();
        if let Some(heading) = heading.take_if(|_| !chosen.is_empty()) {
            writeln!(out, "{heading}")?;
        }
        let suite = field(graph.suite(&tests[0]));
        if chosen.len() == tests.len() {
            writeln!(out, "\t{suite}\t*")?;
            continue;
        }
        for test in chosen {
            writeln!(out, "\t{suite}\t{}", field(&test.name.label()))?;
        }
    }
    Ok(())
}

/// Percent-encodes what could end a field or a line, or be taken for a comment or for "all".
fn field(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            let is_marker = text.is_empty() && matches!(letter, '#' | '*');
            match letter.is_ascii_control() || letter == '%' || is_marker {
                true => text += &format!("%{:02X}", letter as u8),
                false => text.push(letter),
            }
        }
        chunk.invalid().iter().for_each(|byte| text += &format!("%{byte:02X}"));
    }
    text
}
