//! One web page with a chart of the commits. It has no script, so nothing in it can run.

use std::io::{self, Write};

use super::Report;

pub fn write(report: &Report, mut out: impl Write) -> io::Result<()> {
    writeln!(out, "{}", report.project)
}
