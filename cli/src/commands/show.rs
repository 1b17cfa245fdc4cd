use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail};
use clap::Args;
use rtrace_model::{AccessKind, Graph, Part, Recording, TestEntry};
use rtrace_selector::json::{Identity, SCHEMA, Text, with};
use rtrace_selector::manifest::Manifest;
use rtrace_selector::writes::Writes;
use serde_json::json;

use crate::exit::{self, Exit};
use crate::output::{self, Format, count, near_match, print_json, shown};
use crate::summary;
use crate::workspace::Location;

/// Show the index, or one test's manifest
#[derive(Args)]
pub struct Show {
    /// A test's ID, as `rtrace who` prints it
    test: Option<OsString>,
    /// Add the files outside the root, and the inherited paths that were not there
    #[arg(long)]
    all: bool,
    /// The form of the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

impl Show {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let workspace = location.open()?;
        let graph = match self.test.as_deref().map(OsStrExt::as_bytes) {
            Some(id) => workspace.part(Part::Of(&|test| id.ends_with(&test.name.id)))?,
            None => workspace.graph()?,
        };
        let writes = || workspace.writes(&graph);
        match (&self.test, self.format) {
            (Some(test), format) => {
                let manifest = Manifest::of(&graph, find(&graph, test.as_bytes())?, self.all);
                match format {
                    Format::Json => print_json(&manifest.json())?,
                    Format::Text => print_manifest(&graph, &manifest, &writes()?, self.all)?,
                }
            }
            (None, Format::Json) => print_json(&index_json(&graph, &writes()?))?,
            (None, Format::Text) => print_index(&graph, &writes()?)?,
        }
        exit::leave(graph);
        Ok(Exit::Success)
    }
}

pub fn find<'a>(graph: &'a Graph, wanted: &[u8]) -> Result<&'a TestEntry> {
    let is_it = |it: &&TestEntry| wanted.ends_with(&it.name.id) && it.name.label() == wanted;
    let mut found: Vec<_> = graph.tests.iter().filter(is_it).collect();
    if found.is_empty() {
        found.extend(graph.tests.iter().filter(|test| test.name.id == wanted));
    }
    match found[..] {
        [test] => Ok(test),
        [] => {
            let labels: Vec<_> = graph.tests.iter().map(|test| test.name.label()).collect();
            let hint = near_match(wanted, labels.iter().map(|label| label.as_slice()));
            bail!("the index has no test {}.{hint} `rtrace who .` lists the tests", shown(wanted))
        }
        _ => {
            let names = found
                .iter()
                .map(|test| format!("{} in suite {}", test.name.label(), graph.suite(test)));
            bail!(
                "several tests have that ID: {}. Give the whole name, and --suite",
                summary::some_of(names)
            )
        }
    }
}

fn print_manifest(graph: &Graph, manifest: &Manifest, writes: &Writes, all: bool) -> Result<()> {
    let (mut out, test) = (output::stdout(), manifest.test);
    let (outcome, seconds) = (test.outcome.name(), test.duration.as_secs_f64());
    writeln!(out, "{}", shown(test.name.label()))?;
    writeln!(
        out,
        "  {outcome} in {seconds:.3} s, suite {}, runner {}",
        shown(graph.suite(test)),
        shown(&test.runner)
    )?;
    for gap in &manifest.gaps {
        writeln!(out, "  gap ({}): {}", shown(&gap.code), shown(&gap.message))?;
    }
    for note in &manifest.notes {
        writeln!(out, "  {}: {}", shown(&note.code), shown(&note.subject))?;
    }
    let is_among =
        |tests: &BTreeSet<usize>| tests.iter().any(|t| graph.tests[*t].scope == test.scope);
    for (path, _) in writes.tracked.iter().filter(|(_, tests)| is_among(tests)) {
        writeln!(out, "  writes the tracked file {}", shown(path))?;
    }
    for (path, shared) in writes.shared.iter().filter(|(_, shared)| is_among(&shared.readers)) {
        writeln!(out, "  reads {}, written by {}", shown(path), summary::some_of(&shared.writers))?;
    }
    let (own, inherited): (Vec<_>, Vec<_>) = manifest.files.iter().partition(|file| file.is_own());
    let (absent, inherited): (Vec<_>, Vec<_>) =
        inherited.into_iter().partition(|file| !all && file.access == [AccessKind::Absent]);
    for (heading, files) in [("Own", own), ("Inherited", inherited)] {
        if !files.is_empty() {
            writeln!(out, "\n{heading}")?;
        }
        for file in files {
            let access: Vec<&str> = file.access.iter().map(|kind| kind.name()).collect();
            let how = match (file.route.via, file.through(graph)) {
                (Some(via), _) => format!("  (via {})", shown(graph.path(via))),
                (None, through) => {
                    through.map(|through| format!("  ({through})")).unwrap_or_default()
                }
            };
            writeln!(out, "  {:<15} {}{how}", access.join(","), shown(file.path))?;
            if all && let parts @ [_, ..] = &file.parts()[..] {
                writeln!(out, "  {:<15}   {}", "", shown(parts.join(", ")))?;
            }
        }
    }
    if !all {
        writeln!(
            out,
            "\n--all adds the files outside the root, and {} looked for in vain.",
            count(absent.len(), "inherited path")
        )?;
    }
    Ok(out.flush()?)
}

/// Each recording that a test points at, oldest first, with those tests.
fn recordings(graph: &Graph) -> impl Iterator<Item = (&Recording, Vec<&TestEntry>)> {
    let with_tests = graph.live_recordings().into_iter().map(|id| {
        (
            &graph.recordings[id as usize],
            graph.tests.iter().filter(|test| test.recording == id).collect::<Vec<_>>(),
        )
    });
    with_tests.filter(|(_, tests)| !tests.is_empty())
}

fn time(recording: &Recording) -> String {
    humantime::format_rfc3339_seconds(
        std::time::UNIX_EPOCH + std::time::Duration::from_nanos(recording.started),
    )
    .to_string()
}

fn print_index(graph: &Graph, writes: &Writes) -> Result<()> {
    /// A longer list would bury the rest.
    const LISTED_TESTS: usize = 20;
    let mut out = output::stdout();
    let tests: Vec<&TestEntry> = graph.tests.iter().collect();
    let outcomes =
        if tests.is_empty() { String::new() } else { format!(" ({})", summary::outcomes(&tests)) };
    writeln!(
        out,
        "{}{outcomes}, {}",
        count(tests.len(), "test"),
        count(graph.paths.count(), "path")
    )?;
    if !graph.outputs.is_empty() {
        writeln!(out, "origins for {}", count(graph.outputs.len(), "built file"))?;
    }
    for (message, tests) in summary::gaps(graph, &tests) {
        writeln!(out, "gap in {}: {}", count(tests, "test"), shown(message))?;
    }
    let named = |tests: &BTreeSet<usize>| {
        summary::some_of(tests.iter().map(|test| graph.tests[*test].name.label()))
    };
    let tracked = writes.tracked.iter().map(|(path, tests)| {
        format!("the tracked file {} is written by {}", shown(path), named(tests))
    });
    let shared = writes.shared.iter().map(|(path, shared)| {
        let (writers, readers) = (summary::some_of(&shared.writers), named(&shared.readers));
        format!("{} is written by {writers} and read by {readers}", shown(path))
    });
    let mut lines = tracked.chain(shared);
    lines.by_ref().take(LISTED_TESTS).try_for_each(|line| writeln!(out, "{line}"))?;
    if let more @ 1.. = lines.count() {
        writeln!(out, "and {more} more written files, which --format json lists")?;
    }
    for (recording, tests) in recordings(graph) {
        let commit =
            recording.commit.as_ref().map(|commit| format!(" at {commit:.10}")).unwrap_or_default();
        let ended = if recording.ended_normally() { "" } else { ", interrupted" };
        let command =
            bstr::join(" ", recording.command.iter().map(|word| summary::shell_word(word)));
        writeln!(out, "\nSuite {}: {}", shown(&recording.suite), shown(command))?;
        let backend = shown(&recording.backend);
        writeln!(
            out,
            "  {}, recorded {}{commit} with {backend}{ended}",
            count(tests.len(), "test"),
            time(recording)
        )?;
        for test in tests.iter().take(LISTED_TESTS) {
            writeln!(out, "  {:<8} {}", test.outcome.name(), shown(test.name.label()))?;
        }
        if tests.len() > LISTED_TESTS {
            writeln!(out, "  and {} more, which --format json lists", tests.len() - LISTED_TESTS)?;
        }
    }
    Ok(out.flush()?)
}

fn index_json(graph: &Graph, writes: &Writes) -> serde_json::Value {
    let gaps = graph.spread_gaps();
    let test = |test: &TestEntry| {
        let mut entry = json!(Identity::of(graph, test));
        entry["outcome"] = test.outcome.name().into();
        entry["seconds"] = test.duration.as_secs_f64().into();
        entry["has_gap"] = gaps[test.scope as usize].is_some().into();
        entry
    };
    let recording = |(recording, tests): (&Recording, Vec<&TestEntry>)| {
        json!({
            "suite": recording.suite.to_string(),
            "command": recording.command.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "time": time(recording),
            "commit": recording.commit,
            "backend": recording.backend,
            "ended_normally": recording.ended_normally(),
            "tests": tests.len(),
        })
    };
    let identities = |tests: &BTreeSet<usize>| -> Vec<Identity> {
        tests.iter().map(|test| Identity::of(graph, &graph.tests[*test])).collect()
    };
    let tracked = writes
        .tracked
        .iter()
        .map(|(path, tests)| with(Text("path", path), json!({"tests": identities(tests)})));
    let shared = writes.shared.iter().map(|(path, shared)| {
        let writers: Vec<_> = shared.writers.iter().map(|label| Text("name", label)).collect();
        with(
            Text("path", path),
            json!({"writers": writers, "readers": identities(&shared.readers)}),
        )
    });
    json!({
        "schema": SCHEMA,
        "tracked_writes": tracked.collect::<Vec<_>>(),
        "shared_writes": shared.collect::<Vec<_>>(),
        "recordings": recordings(graph).map(recording).collect::<Vec<_>>(),
        "tests": graph.tests.iter().map(test).collect::<Vec<_>>(),
    })
}
