mod explanation;
mod findings;
mod json;

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use bstr::{BStr, BString, ByteSlice};
use clap::Args;
use rtrace_ecosystems::conventions;
use rtrace_model::{Graph, Project, Recording};
use rtrace_selector::config::Config;
use rtrace_selector::unused::candidates::{Candidate, fixture_folder};
use rtrace_selector::unused::{Audit, Status, folders_of, recordings_of_tests};

use self::findings::Findings;
use crate::exit::Exit;
use crate::output::{Format, ListStyle, count, near_match, print_json, say, shown};
use crate::progress;
use crate::workspace::{Location, Workspace};

/// List the files that no test used, one a line
#[derive(Args)]
pub struct Unused {
    /// Files or folders to look at [default: the tracked fixture and data files]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Exit 1 if a file outside the keep list in rtrace.toml is unused
    #[arg(long)]
    check: bool,
    /// List instead the files that this suite uses and no other does
    #[arg(long, value_name = "SUITE", conflicts_with = "check")]
    only_used_by: Option<OsString>,
    #[command(flatten)]
    style: ListStyle,
}

impl Unused {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let workspace = location.open()?;
        let graph = workspace.graph()?;
        if graph.tests.is_empty() {
            bail!("the index has no tests. Record them with `rtrace run -- <test command>`");
        }
        let keep = Config::read(&workspace.project.root)?.unused.keep;
        let by_default = self.paths.is_empty();
        let mut files = workspace.files(!by_default)?;
        let all: Vec<BString> = files.iter().map(|file| file.path.clone()).collect();
        let places = self.narrow(&workspace, &mut files)?;
        let runs = runs(&workspace, &graph)?;
        let audit = progress::during("auditing", || {
            Audit::new(&graph, &runs, &workspace.project, files, &keep)
        });
        let wholly_unused = audit.wholly_unused(&all);
        let (workspace, graph, audit) = (&workspace, &graph, &audit);
        let findings = Findings { workspace, graph, audit, places, by_default, wholly_unused };
        if let Some(suite) = &self.only_used_by {
            self.list_exclusive(audit, suite.as_bytes().as_bstr())?;
            return Ok(Exit::Success);
        }
        let unused: Vec<_> = audit.with_status(Status::Unused).map(|file| &file.path).collect();
        let printed = match self.style.format {
            Format::Json => print_json(&json::of(&findings)),
            Format::Text => self.style.print(&unused).map(|()| explanation::tell(&findings)),
        };
        match printed {
            // A reader that stops early must not turn a failed check into a pass.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ if !self.check || unused.is_empty() => Ok(Exit::Success),
            _ => {
                say!(
                    "the check failed on {}. To accept one, add it to `keep` under [unused] in rtrace.toml",
                    count(unused.len(), "file")
                );
                Ok(Exit::CheckFailed)
            }
        }
    }

    /// Keeps the files that were asked about, and returns where they are.
    fn narrow(&self, workspace: &Workspace, files: &mut Vec<Candidate>) -> Result<Vec<BString>> {
        if self.paths.is_empty() {
            files.retain(|file| fixture_folder(&file.path, conventions()).is_some());
            let found: BTreeSet<_> =
                files.iter().filter_map(|f| fixture_folder(&f.path, conventions())).collect();
            if found.is_empty() {
                bail!(
                    "found no tracked fixture or data files in folders such as tests, fixtures or \
                     testdata. Name where to look: `rtrace unused PATH...`"
                );
            }
            let is_outermost = |place: &&&[u8]| !folders_of(place).any(|up| found.contains(up));
            return Ok(found.iter().filter(is_outermost).map(|place| (*place).into()).collect());
        }
        let project = &workspace.project;
        let is_in = |path: &[u8], place: &BString| {
            place == "." || matches!(path.strip_prefix(place.as_slice()), Some([] | [b'/', ..]))
        };
        let mut places = Vec::new();
        for path in &self.paths {
            let mut place = workspace.stored(path);
            if let Some(real) = project.locate(&place).canonicalize().ok().filter(|p| p.is_dir()) {
                place = project.shorten(real.as_os_str().as_bytes());
            }
            if !Project::is_inside(&place) {
                bail!(
                    "{} is outside the root, {}. Check --root",
                    shown(&place),
                    project.root.display()
                );
            }
            if project.locate(&place).symlink_metadata().is_err() {
                let known =
                    files.iter().flat_map(|f| folders_of(&f.path).chain([f.path.as_slice()]));
                let hint = near_match(&place, known.collect::<BTreeSet<_>>().into_iter());
                bail!("there is no file or folder {}.{hint}", shown(&place));
            }
            if !files.iter().any(|file| is_in(&file.path, &place)) {
                say!("nothing to judge in {}: it is empty, or git ignores it", shown(&place));
            }
            places.push(place);
        }
        files.retain(|file| places.iter().any(|place| is_in(&file.path, place)));
        Ok(places)
    }

    fn list_exclusive(&self, audit: &Audit, suite: &BStr) -> Result<()> {
        if !audit.suites.contains_key(suite) {
            let hint = near_match(suite, audit.suites.keys().map(|known| known.as_bytes()));
            bail!("the index has no suite {}.{hint} `rtrace show` lists the suites", shown(suite));
        }
        let files: Vec<_> = audit.used_only_by(suite).collect();
        match self.style.format {
            Format::Json => print_json(&json::exclusive(suite, &files))?,
            Format::Text => self.style.print(files.iter().map(|file| &file.path))?,
        }
        say!(
            "only suite {} uses {} of {}",
            shown(suite),
            files.len(),
            count(audit.files.len(), "file")
        );
        explanation::tell_doubts(audit);
        Ok(())
    }
}

/// The recordings that are current in any one of the indexes, oldest first. Two harnesses may give
/// their tests the same names, and the newer must not hide what the older used.
fn runs<'a>(workspace: &Workspace, graph: &'a Graph) -> Result<Vec<&'a Recording>> {
    if workspace.indexes.len() == 1 {
        return Ok(recordings_of_tests(graph));
    }
    let mut ids = HashSet::new();
    for index in &workspace.indexes {
        ids.extend(recordings_of_tests(&Graph::open(&[index])?).iter().map(|run| run.id));
    }
    let in_suite = |run: &Recording| workspace.suite.as_ref().is_none_or(|name| *name == run.suite);
    let mut runs: Vec<_> =
        graph.recordings.iter().filter(|run| ids.contains(&run.id) && in_suite(run)).collect();
    runs.sort_by_key(|run| run.started);
    Ok(runs)
}
