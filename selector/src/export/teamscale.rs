//! Teamscale's testwise coverage. A file that a test used counts as covered from end to end.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_model::{Graph, Outcome, Project, Provenance, is_use, split_path};
use serde_json::{Value, json};

use crate::manifest::Manifest;

pub fn teamscale(graph: &Graph, project: &Project, mut out: impl Write) -> io::Result<()> {
    let mut lengths = HashMap::new();
    out.write_all(b"{\"tests\":[")?;
    for (position, test) in graph.tests.iter().enumerate() {
        let mut folders: BTreeMap<&[u8], Vec<Value>> = BTreeMap::new();
        for file in Manifest::of(graph, test, false).files {
            if !file
                .facts
                .iter()
                .any(|fact| is_use(fact.kind) && fact.provenance == Provenance::Given)
            {
                continue;
            }
            let length =
                lengths.entry(file.path).or_insert_with(|| lines(&project.locate(file.path)));
            let covered = match length {
                None => continue,
                Some(0 | 1) => "1".into(),
                Some(lines) => format!("1-{lines}"),
            };
            let (folder, name) = split_path(file.path);
            let file = json!({"fileName": name.to_str_lossy(), "coveredLines": covered});
            folders.entry(if folder == b"." { b"" } else { folder }).or_default().push(file);
        }
        let paths = folders
            .into_iter()
            .map(|(path, files)| json!({"path": path.to_str_lossy(), "files": files}));
        let name = match graph.suite(test) {
            suite if suite == "default" => test.name.label().to_string(),
            suite => format!("{suite}/{}", test.name.label()),
        };
        let result = match test.outcome {
            Outcome::Passed => "PASSED",
            Outcome::Skipped => "SKIPPED",
            Outcome::Failed => "FAILURE",
            _ => "ERROR",
        };
        let entry = json!({
            "uniformPath": name,
            "duration": test.duration.as_secs_f64(),
            "result": result,
            "paths": paths.collect::<Vec<_>>(),
        });
        out.write_all(if position == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut out, &entry)?;
    }
    out.write_all(b"\n]}\n")
}

/// `None` unless it is a regular file that can be read.
fn lines(path: &Path) -> Option<usize> {
    path.symlink_metadata().ok().filter(|found| found.is_file())?;
    let mut reader = BufReader::new(File::open(path).ok()?);
    let (mut breaks, mut unfinished) = (0, false);
    loop {
        let bytes = reader.fill_buf().ok()?;
        let Some(last) = bytes.last() else { return Some(breaks + usize::from(unfinished)) };
        unfinished = *last != b'\n';
        breaks += bytes.find_iter("\n").count();
        let length = bytes.len();
        reader.consume(length);
    }
}
