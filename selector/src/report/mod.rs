//! One web page that holds the graph, and walks it in the browser.

use std::collections::BTreeMap;
use std::io::{self, Write};

use bstr::{BStr, ByteSlice};
use hashbrown::HashMap;
use rtrace_model::{AccessKind, Graph, Project};
use serde_json::{Value, json};

use crate::json::exact;
use crate::unused::Audit;
use crate::walks::{Filtered, users_first};
use crate::writes::Writes;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 3] =
    [include_str!("graph.js"), include_str!("treemap.js"), include_str!("page.js")];

/// `audit` says which files the page shows.
pub fn write(
    graph: &Graph,
    project: &Project,
    audit: &Audit,
    writes: &Writes,
    mut out: impl Write,
) -> io::Result<()> {
    // With no `<` in it, nothing in the data can end its element.
    let data = data(graph, project, audit, writes).to_string().replace('<', "\\u003c");
    writeln!(out, "{PAGE}<style>\n{STYLE}</style>")?;
    writeln!(out, "<script id=\"data\" type=\"application/json\">{data}</script>")?;
    writeln!(out, "<script>\n{}</script>", SCRIPTS.concat())
}

fn text(bytes: &[u8]) -> String {
    bytes.to_str().map_or_else(|_| exact(bytes), String::from)
}

/// Rows are arrays, and name each other by position. `graph.js` unpacks them.
fn data(graph: &Graph, project: &Project, audit: &Audit, writes: &Writes) -> Value {
    let places: HashMap<&BStr, usize> =
        audit.files.iter().map(|file| file.path.as_bstr()).zip(0..).collect();
    let place = |path| places.get(graph.path(path)).copied();
    let filtered =
        Filtered::new(graph, |fact| fact.kind != AccessKind::Write && place(fact.path).is_some());
    let mut dependents = vec![0; audit.files.len()];
    for (count, path) in filtered.dependent_counts().into_iter().zip(0..) {
        place(path).into_iter().for_each(|place| dependents[place] = count);
    }
    let files = audit.files.iter().zip(dependents).map(|(file, dependents)| {
        json!([
            text(&file.path),
            file.bytes,
            file.status,
            dependents,
            file.newer,
            file.skipped_tests
        ])
    });
    let sets = filtered.sets.iter().map(|facts| {
        facts.iter().filter_map(|fact| Some(place(fact.path)? * 8 + fact.kind as usize)).collect()
    });
    let scopes = graph.scopes.iter().map(|scope| {
        let mut sets = scope.contents.sets.clone();
        sets.retain(|set| !filtered.sets[*set as usize].is_empty());
        json!([sets, scope.contents.uses.iter().map(|used| used.scope).collect::<Vec<_>>()])
    });
    let suites: Vec<&BStr> = audit.suites.keys().copied().collect();
    let tests = graph.tests.iter().map(|test| {
        let suite = suites.partition_point(|suite| *suite < graph.suite(test));
        let milliseconds = test.duration.as_millis() as u64;
        json!([text(&test.name.label()), suite, test.outcome.name(), milliseconds, test.scope])
    });
    let mut gaps: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for scope in users_first(graph) {
        for gap in &graph.scope(scope).contents.gaps {
            gaps.entry((&gap.code, &gap.message)).or_default().push(scope);
        }
    }
    let gaps = gaps.iter().map(|((code, message), scopes)| json!([code, message, scopes]));
    let tracked = writes.tracked.iter().map(|(path, tests)| json!([text(path), tests]));
    let shared = writes.shared.iter().map(|(path, shared)| {
        let writers: Vec<_> = shared.writers.iter().map(|label| text(label)).collect();
        json!([text(path), writers, shared.readers])
    });
    let sweeps = audit.sweeps.iter().map(|sweep| {
        json!([text(sweep.folder), sweep.by.kind.name(), text(&sweep.by.name), sweep.files.len()])
    });
    json!({
        "project": project.root.file_name().unwrap_or_default().to_string_lossy(),
        "suites": suites.iter().map(|suite| text(suite)).collect::<Vec<_>>(),
        "doubts": audit.evidence.doubts(),
        "files": files.collect::<Value>(),
        "sets": sets.collect::<Vec<Vec<usize>>>(),
        "scopes": scopes.collect::<Value>(),
        "tests": tests.collect::<Value>(),
        "gaps": gaps.collect::<Value>(),
        "trackedWrites": tracked.collect::<Value>(),
        "sharedWrites": shared.collect::<Value>(),
        "sweeps": sweeps.collect::<Value>(),
    })
}
