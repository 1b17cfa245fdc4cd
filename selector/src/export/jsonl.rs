//! One JSON value a line.

use std::io::{self, Write};

use rtrace_model::Graph;
use serde::Serialize;

use crate::manifest::Manifest;

/// One test a line. `all` adds the files outside the root.
pub fn jsonl(graph: &Graph, all: bool, mut out: impl Write) -> io::Result<()> {
    let mut manifests = graph.tests.iter().map(|test| Manifest::of(graph, test, all));
    manifests.try_for_each(|manifest| json_line(&mut out, &manifest.json()))
}

pub fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
