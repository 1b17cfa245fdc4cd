use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use bstr::{BStr, BString, ByteSlice};
use clap::Args;
use rtrace_model::{LeftOut, Part, TestEntry};
use rtrace_selector::json::{Identity, SCHEMA};
use rtrace_selector::left_out;
use rtrace_selector::manifest::ways;
use serde_json::json;

use crate::exit::{self, Exit};
use crate::output::{Format, ListStyle, near_match, print_json, say, shown};
use crate::workspace::Location;

/// List the tests that depend on a path, one ID a line
#[derive(Args)]
pub struct Who {
    /// Files, or folders for everything in them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Keep only the tests that touched the path themselves
    #[arg(long)]
    own: bool,
    /// Say how each test came by it, such as through a fixture, and which rules left it out
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    style: ListStyle,
}

impl Who {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let workspace = location.open()?;
        let paths = Vec::from_iter(self.paths.iter().map(|path| workspace.stored(path)));
        // Only the whole index can say what a path that does not exist may have meant.
        let exists = |path: &BString| workspace.project.locate(path).exists();
        let graph = match paths.iter().all(exists) {
            true => workspace.part(Part::Near(&paths))?,
            false => workspace.graph()?,
        };
        let mut wanted = vec![false; graph.paths.count()];
        let mut explained = Vec::new();
        for path in paths {
            let is_at = |known: &BStr| match known.strip_prefix(path.as_slice()) {
                _ if path == "." => rtrace_model::Project::is_inside(known),
                rest => matches!(rest, Some([] | [b'/', ..])),
            };
            let mut found = false;
            let marks = wanted.iter_mut().zip(graph.paths.iter());
            for (mark, _) in marks.filter(|(_, known)| is_at(known)) {
                (*mark, found) = (true, true);
            }
            let rules = if self.explain {
                left_out::rules(&graph, &workspace.project, &path)
            } else {
                Vec::new()
            };
            if !found && rules.is_empty() {
                let exists = workspace.project.locate(&path).symlink_metadata().is_ok();
                let candidates =
                    graph.paths.iter().filter(|_| !exists).map(|known| known.as_bytes());
                say!("no test touched {}.{}", shown(&path), near_match(&path, candidates));
            }
            for LeftOut { rule, reason, .. } in rules {
                let some = if found { "some accesses to " } else { "" };
                say!("the rule {} left out {some}{}: {}", shown(rule), shown(&path), shown(reason));
                explained.push(json!({"path": path.to_string(), "rule": rule, "reason": reason}));
            }
        }
        let mut tests = ways(&graph, |fact| wanted[fact.path as usize] && fact.is_dependency());
        tests.retain(|(_, through)| !self.own || through.is_none());
        if self.style.format == Format::Json {
            let entry = |(test, through): &(&TestEntry, Option<&str>)| {
                let mut entry = json!(Identity::of(&graph, test));
                entry["own"] = through.is_none().into();
                through.iter().for_each(|through| entry["through"] = (*through).into());
                entry
            };
            let tests = Vec::from_iter(tests.iter().map(entry));
            let mut answer = json!({"schema": SCHEMA, "tests": tests});
            if self.explain {
                answer["left_out"] = explained.into();
            }
            print_json(&answer)?;
        } else {
            let line = |(test, through): &(&TestEntry, Option<&str>)| {
                let mut line = test.name.label();
                if self.explain {
                    line.extend(format!("  ({})", through.unwrap_or("own")).bytes());
                }
                line
            };
            self.style.print(tests.iter().map(line).collect::<BTreeSet<_>>())?;
        }
        exit::leave(graph);
        Ok(Exit::Success)
    }
}
