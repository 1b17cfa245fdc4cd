//! One row for each test and path.

use std::io::{self, Write};

use bstr::ByteSlice;
use rtrace_model::Graph;

use crate::json::exact;
use crate::manifest::{Manifest, State};

const HEADER: &str =
    "suite,unit,id,outcome,seconds,gaps,path,access,own,via,hash,id_exact,path_exact,through\n";

pub fn csv(graph: &Graph, all: bool, mut out: impl Write) -> io::Result<()> {
    out.write_all(HEADER.as_bytes())?;
    for test in &graph.tests {
        let manifest = Manifest::of(graph, test, all);
        let mut gaps: Vec<&str> = manifest.gaps.iter().map(|gap| gap.code.as_str()).collect();
        gaps.dedup();
        let start = format!(
            "{},{},{},{},{:.6},{}",
            cell(graph.suite(test)),
            cell(&test.name.unit),
            cell(&test.name.id),
            test.outcome.name(),
            test.duration.as_secs_f64(),
            cell(gaps.join(" ").as_bytes()),
        );
        let id_exact = exact_cell(&test.name.id);
        if manifest.files.is_empty() {
            writeln!(out, "{start},,,,,,{id_exact},,")?;
        }
        for file in &manifest.files {
            let access: Vec<&str> = file.access.iter().map(|kind| kind.name()).collect();
            let state = State::of(&file.facts);
            writeln!(
                out,
                "{start},{},{},{},{},{},{id_exact},{},{}",
                cell(file.path),
                access.join(" "),
                file.is_own(),
                file.route.via.map(|via| cell(graph.path(via))).unwrap_or_default(),
                state.hash.filter(|_| !state.unknown).unwrap_or_default(),
                exact_cell(file.path),
                file.through(graph).unwrap_or_default(),
            )?;
        }
    }
    Ok(())
}

/// An apostrophe keeps a spreadsheet from running a formula. Text that starts with one gets
/// another, so that removing the first always gives the text back.
fn cell(bytes: &[u8]) -> String {
    let text = bytes.to_str_lossy();
    if text.is_empty() {
        return String::new();
    }
    let needs_guard = text.starts_with(['\'', '\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@']);
    format!("\"{}{}\"", if needs_guard { "'" } else { "" }, text.replace('"', "\"\""))
}

fn exact_cell(bytes: &[u8]) -> String {
    if bytes.is_utf8() { String::new() } else { cell(exact(bytes).as_bytes()) }
}
