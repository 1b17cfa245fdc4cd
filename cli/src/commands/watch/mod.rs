mod saves;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bstr::BString;
use clap::Args;
use rtrace_model::{AccessKind, Graph, Project};
use rtrace_selector::json::SCHEMA;
use rtrace_selector::left_out;
use serde_json::{Value, json};

use self::saves::Saves;
use crate::exit::Exit;
use crate::output::{self, Format, say, shown};
use crate::recorder::Tracing;
use crate::stop::Stop;
use crate::summary::some_of;
use crate::workspace::{Location, Workspace};

/// A burst of saves is over after this long a pause.
const QUIET: Duration = Duration::from_millis(30);
/// Something that never stops writing holds a run back for no longer.
const LONGEST_BURST: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(20);

/// Run the affected tests at each save, and refresh their manifests
///
/// Starts with one run, which records every test if there is no index yet. Stop it with Ctrl-C.
#[derive(Args)]
pub struct Watch {
    /// With json, each event is a line on standard output, and the command's own output goes to stderr
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The test command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    tracing: Tracing,
}

impl Watch {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let workspace = location.open()?;
        let (index, stop) = (workspace.index_to_write()?, Stop::listen()?);
        let (mut saves, mut changed) = (Saves::of(&workspace.project)?, BTreeSet::new());
        loop {
            let began = crate::history::now();
            let status = self.run(&workspace, &changed, &mut saves, &stop)?;
            // rtrace itself has failed, or the command cannot start. No save will change that.
            if stop.signal().is_some()
                || changed.is_empty() && matches!(status.code(), Some(125..=127))
            {
                return Ok(stop.exit().unwrap_or(Exit::Like(status)));
            }
            saves.listen(Duration::ZERO)?;
            forget_writes(&mut saves.paths, &workspace, index, began);
            self.tell(json!({"event": "waiting"}), "waiting for a change")?;
            changed = next_change(&mut saves, &workspace, &stop)?;
            if let Some(exit) = stop.exit() {
                return Ok(exit);
            }
        }
    }

    fn tell(&self, mut event: Value, words: &str) -> Result<()> {
        if self.format == Format::Json {
            let mut out = output::stdout();
            event["schema"] = SCHEMA.into();
            writeln!(out, "{event}")?;
            out.flush()?;
        } else if !words.is_empty() {
            say!("{words}");
        }
        Ok(())
    }

    fn start(&self, workspace: &Workspace, events: &Path) -> Result<Child> {
        let mut run = Command::new(std::env::current_exe()?);
        run.args(["run", "--affected", "--events"]).arg(events).args(self.tracing.flags());
        run.arg("--root").arg(&workspace.project.root).arg("--index").arg(&workspace.indexes[0]);
        run.arg("--suite").arg(OsStr::from_bytes(&workspace.suite_of_run()));
        if self.format == Format::Json {
            run.stdout(std::io::stderr());
        }
        run.arg("--").args(&self.command).spawn().context("cannot start a run")
    }

    fn run(
        &self,
        workspace: &Workspace,
        changed: &BTreeSet<BString>,
        saves: &mut Saves,
        stop: &Stop,
    ) -> Result<ExitStatus> {
        let file = tempfile::Builder::new().prefix(".rtrace-").tempfile()?;
        let paths = Vec::from_iter(changed.iter().map(BString::to_string));
        let why = match changed.is_empty() {
            true => "running the affected tests".into(),
            false => format!("running the affected tests, after a change to {}", some_of(changed)),
        };
        self.tell(json!({"event": "started", "changed": paths}), &why)?;
        let (mut child, mut events) = (self.start(workspace, file.path())?, BufReader::new(&file));
        let (mut failed, mut signalled) = (BTreeSet::new(), None);
        let status = loop {
            let status = child.try_wait()?;
            while let Some(event) = next_event(&mut events)? {
                if event["outcome"] == "failed" {
                    failed.extend(event["id"].as_str().map(String::from));
                }
                self.tell(event, "")?;
            }
            match status {
                Some(status) => break status,
                None => stop.pass_on(&child, &mut signalled),
            }
            // The kernel keeps only so many events.
            if saves.listen(TICK)? {
                std::thread::sleep(TICK);
            }
        };
        if self.format == Format::Text {
            failed.iter().for_each(|id| say!("failed: {}", shown(id)));
        }
        self.tell(json!({"event": "finished", "status": status.code(), "failed": failed}), "")?;
        Ok(status)
    }
}

/// `None` until another whole line has come.
fn next_event(events: &mut BufReader<&tempfile::NamedTempFile>) -> Result<Option<Value>> {
    let mut line = Vec::new();
    events.read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        events.seek_relative(-(line.len() as i64))?;
        return Ok(None);
    }
    Ok(Some(serde_json::from_slice(&line)?))
}

/// What the run itself has written is no save.
fn forget_writes(paths: &mut BTreeSet<BString>, workspace: &Workspace, index: &Path, began: u64) {
    if paths.is_empty() {
        return;
    }
    let graph = Graph::open(&[index]).unwrap_or_default();
    let endings =
        graph.recordings.iter().filter(|it| it.started >= began).flat_map(|it| &it.ending);
    let facts =
        endings.flat_map(|it| graph.sets[it.touched as usize].iter()).map(|it| graph.fact(it));
    for fact in facts.filter(|fact| fact.kind == AccessKind::Write) {
        paths.remove(graph.path(fact.path));
    }
    let is_cache = |path: &BString| {
        left_out::rules(&graph, &workspace.project, path)
            .iter()
            .any(|it| it.rule.ends_with("-cache"))
    };
    paths.retain(|path| !is_cache(path));
}

/// Waits for a save, and for the burst that it begins to end. Empty if rtrace is to stop.
fn next_change(saves: &mut Saves, workspace: &Workspace, stop: &Stop) -> Result<BTreeSet<BString>> {
    let project = &workspace.project;
    while stop.signal().is_none() {
        if saves.paths.is_empty() && !saves.listen(Duration::from_millis(200))? {
            continue;
        }
        let began = Instant::now();
        while (saves.listen(QUIET)? || is_switching(project)) && began.elapsed() < LONGEST_BURST {}
        let mut changed = saves.take();
        changed.remove(&workspace.stored(&workspace.indexes[0]));
        let ignored = project.ignored(&Vec::from_iter(changed.iter().cloned()));
        changed.retain(|path| !ignored.contains(path));
        if !changed.is_empty() {
            return Ok(changed);
        }
    }
    Ok(BTreeSet::new())
}

/// Git and Mercurial hold a lock while they change the branch.
fn is_switching(project: &Project) -> bool {
    let locks = project.git_folders().into_iter().map(|folder| folder.join("index.lock"));
    locks.chain([project.root.join(".hg/wlock")]).any(|lock| lock.symlink_metadata().is_ok())
}
