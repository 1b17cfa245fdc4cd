//! The audit as `docs/schemas/unused.json` describes it.

use std::os::unix::ffi::OsStrExt;

use bstr::BStr;
use rtrace_selector::json::{Identity, SCHEMA, Text, with};
use rtrace_selector::unused::{File, Status};
use serde_json::{Value, json};

use super::findings::Findings;

fn path(path: &[u8]) -> Value {
    json!(Text("path", path))
}

fn sized(file: &File) -> Value {
    with(path(&file.path), json!({"bytes": file.bytes}))
}

pub fn of(Findings { workspace, graph, audit, places, wholly_unused, .. }: &Findings) -> Value {
    let unused = audit.with_status(Status::Unused).map(|file| {
        let skipped =
            file.skipped_tests.iter().map(|test| Identity::of(graph, &graph.tests[*test]));
        let skipped: Vec<_> = skipped.collect();
        let why =
            json!({"looked_at": file.looked_at, "newer": file.newer, "skipped_tests": skipped});
        with(sized(file), why)
    });
    let suites = audit.suites.iter().map(|(suite, tests)| {
        let counts = json!({"tests": tests, "exclusive_files": audit.used_only_by(suite).count()});
        with(Text("suite", suite), counts)
    });
    let sweeps = audit.sweeps.iter().map(|sweep| {
        let by = with(Text("name", &sweep.by.name), json!({"kind": sweep.by.kind.name()}));
        let files: Value = sweep.files.iter().map(|file| path(file)).collect();
        with(path(sweep.folder), json!({"by": by, "files": files}))
    });
    let folders = audit.folders().into_iter().map(|(folder, totals)| with(path(folder), totals));
    let indexes = workspace.indexes.iter().map(|index| path(index.as_os_str().as_bytes()));
    json!({
        "schema": SCHEMA,
        "looked_in": places.iter().map(|place| path(place)).collect::<Value>(),
        "indexes": indexes.collect::<Value>(),
        "suites": suites.collect::<Value>(),
        "evidence": with(&audit.evidence, json!({"partial": !audit.evidence.doubts().is_empty()})),
        "totals": audit.totals(),
        "unused": unused.collect::<Value>(),
        "kept": audit.with_status(Status::Kept).map(sized).collect::<Value>(),
        "outside_tests": audit.with_status(Status::OutsideTests).map(sized).collect::<Value>(),
        "folders": folders.collect::<Value>(),
        "wholly_unused": wholly_unused.iter().map(|folder| path(folder)).collect::<Value>(),
        "sweeps": sweeps.collect::<Value>(),
    })
}

pub fn exclusive(suite: &BStr, files: &[&File]) -> Value {
    let files: Value = files.iter().map(|file| sized(file)).collect();
    with(Text("suite", suite), json!({"schema": SCHEMA, "files": files}))
}
