//! The flags that every command takes, and the project and index that they name.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use bstr::BString;
use clap::Args;
use rtrace_ecosystems::conventions;
use rtrace_model::{Graph, Part, Project};
use rtrace_selector::unused::candidates::{self, Candidate};
use rtrace_selector::writes::Writes;

use crate::output::{near_match, shown};

const CANNOT_LIST: &str =
    "cannot list the project's files. Check --root, and that git, hg or svn works there";

#[derive(Args)]
#[command(next_help_heading = "Location")]
pub struct Location {
    /// The index. Queries take several, and join them [default: .rtrace/index under the root]
    #[arg(long, global = true, value_name = "FILE", env = "RTRACE_INDEX")]
    index: Vec<PathBuf>,
    /// The project's root [default: the top of the checkout, else the working folder]
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    /// The suite to record or ask about [default: `default` for a run, all for a query]
    #[arg(long, global = true, value_name = "NAME")]
    suite: Option<OsString>,
}

pub struct Workspace {
    pub project: Project,
    /// At least one.
    pub indexes: Vec<PathBuf>,
    pub suite: Option<BString>,
}

impl Location {
    pub fn open(&self) -> Result<Workspace> {
        let project = match &self.root {
            Some(root) if !root.is_dir() => {
                bail!("the root {} is not a folder. Check --root", root.display())
            }
            Some(root) => Project::at(root),
            None => Project::discover(),
        };
        let mut project = project.context("cannot find the project's root")?;
        let environment = conventions().active_environment();
        project.environment = environment.filter(|it| !it.starts_with(&project.root));
        let default = || vec![project.root.join(".rtrace/index")];
        let indexes = if self.index.is_empty() { default() } else { self.index.clone() };
        Ok(Workspace { project, indexes, suite: self.suite.as_ref().map(|s| s.as_bytes().into()) })
    }
}

impl Workspace {
    /// The index, with only the tests of `--suite` if that was given.
    pub fn graph(&self) -> Result<Graph> {
        self.in_suite(Graph::open(&self.indexes)?)
    }

    /// As `graph`, but a large index may leave out the facts that are not of this part.
    pub fn part(&self, part: Part) -> Result<Graph> {
        self.in_suite(Graph::open_part(&self.indexes, part)?)
    }

    fn in_suite(&self, mut graph: Graph) -> Result<Graph> {
        if let Some(suite) = &self.suite {
            let recordings = &graph.recordings;
            graph.tests.retain(|test| recordings[test.recording as usize].suite == *suite);
            if graph.tests.is_empty() {
                let hint = near_match(suite, recordings.iter().map(|known| known.suite.as_slice()));
                bail!(
                    "the index has no suite {}.{hint} `rtrace show` lists the suites",
                    shown(suite)
                );
            }
        }
        Ok(graph)
    }

    /// The suite that a run belongs to.
    pub fn suite_of_run(&self) -> BString {
        self.suite.clone().unwrap_or_else(|| "default".into())
    }

    /// `.rtrace` under the root, which hides itself from git.
    pub fn own_folder(&self) -> PathBuf {
        let folder = self.project.root.join(".rtrace");
        if !folder.join(".gitignore").exists() {
            // If this fails, so does opening a file there, which has the better message.
            let _ = std::fs::create_dir_all(&folder)
                .and_then(|()| std::fs::write(folder.join(".gitignore"), "*\n"));
        }
        folder
    }

    /// The one index that a run writes.
    pub fn index_to_write(&self) -> Result<&Path> {
        let [index] = self.indexes.as_slice() else {
            bail!("a run writes one index. Give --index once")
        };
        self.prepare_folder_for(index);
        Ok(index)
    }

    /// Makes rtrace's own folder, if `file` is to go there.
    pub fn prepare_folder_for(&self, file: &Path) {
        let folder = self.project.root.join(".rtrace");
        if std::path::absolute(file).is_ok_and(|file| file.starts_with(folder)) {
            self.own_folder();
        }
    }

    /// The project's files, less the indexes. `untracked` adds new ones that git does not ignore.
    pub fn files(&self, untracked: bool) -> Result<Vec<Candidate>> {
        let mut files =
            candidates::list(&self.project, conventions(), untracked).context(CANNOT_LIST)?;
        let indexes: Vec<_> = self.indexes.iter().map(|index| self.stored(index)).collect();
        files.retain(|file| !indexes.contains(&file.path));
        Ok(files)
    }

    pub fn writes<'a>(&self, graph: &'a Graph) -> Result<Writes<'a>> {
        let tracked = Writes::needs_tracked(graph).then(|| self.project.tracked()).flatten();
        let tracked = tracked.transpose().context(CANNOT_LIST)?;
        Ok(Writes::of(graph, &tracked.unwrap_or_default(), conventions()))
    }

    /// The stored form of a path that the user gave. It need not exist. A relative one starts at the
    /// working folder, or at the root if the working folder is outside it.
    pub fn stored(&self, path: &Path) -> BString {
        let here = std::env::current_dir().ok().filter(|here| here.starts_with(&self.project.root));
        let path = match path.strip_prefix("~") {
            Ok(_) if !path.exists() => self.project.locate(path.as_os_str().as_bytes()),
            _ => here.as_ref().unwrap_or(&self.project.root).join(path),
        };
        // Links are followed in the folders, but a link in the last place is itself what is meant.
        let mut plain = PathBuf::new();
        for component in path.components() {
            plain = plain.canonicalize().unwrap_or(plain);
            match component {
                Component::ParentDir => _ = plain.pop(),
                name => plain.push(name),
            }
        }
        if plain.canonicalize().is_ok_and(|real| real == self.project.root) {
            return ".".into();
        }
        self.project.shorten(plain.as_os_str().as_bytes())
    }
}
