//! Manifests in forms that other tools read. Each is written as it is worked out.
//! `docs/exports.md` describes them.

mod csv;
mod depfile;
mod impact_map;
mod normalized;
mod teamscale;

use std::io::{self, Write};

use rtrace_model::Graph;
use serde::Serialize;

pub use self::csv::csv;
pub use self::depfile::{depfile, is_make_word};
pub use self::impact_map::impact_map;
pub use self::normalized::normalized;
pub use self::teamscale::teamscale;
use crate::manifest::Manifest;

/// One test a line. `all` adds the files outside the root.
pub fn jsonl(graph: &Graph, all: bool, mut out: impl Write) -> io::Result<()> {
    let mut manifests = graph.tests.iter().map(|test| Manifest::of(graph, test, all));
    manifests.try_for_each(|manifest| json_line(&mut out, &manifest.json()))
}

fn json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}
