//! Manifests in forms that other tools read. Each is written as it is worked out.

use std::io::{self, Write};

use rtrace_index::internal::Graph;

use crate::manifest::Manifest;

/// One test a line. `all` adds the files outside the root.
pub fn jsonl(graph: &Graph, all: bool, mut out: impl Write) -> io::Result<()> {
    for test in &graph.tests {
        serde_json::to_writer(&mut out, &Manifest::of(graph, test, all).json())?;
        out.write_all(b"\n")?;
    }
    Ok(())
}
