//! What git and the index say of a path: tracked, ignored, or made by a run.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_model::*;

pub struct PathStatus<'a> {
    graph: &'a Graph,
    project: &'a Project,
    conventions: AllConventions,
    snapshot: OnceCell<Option<Snapshot>>,
    tracked: OnceCell<HashSet<BString>>,
    made: OnceCell<Made<'a>>,
    oldest_test: Option<u64>,
}

#[derive(Default)]
struct Made<'a> {
    written: HashSet<&'a [u8]>,
    /// Names that a run created and left behind.
    left: HashSet<&'a [u8]>,
    /// Names that a run made where nothing was, and did not leave behind.
    passing: HashSet<&'a [u8]>,
    /// Lasting files that have an origin, and the folders that hold them.
    products: HashSet<&'a [u8]>,
    /// Those of the products that come from a build, rather than from a test.
    built: HashSet<&'a [u8]>,
}

/// The folders above a stored path, nearest first.
pub fn folders(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let up = |path: &&'_ [u8]| !matches!(*path, b"." | b"/" | b"~");
    std::iter::successors(Some(path), move |path| up(path).then(|| split_path(path).0)).skip(1)
}

impl<'a> PathStatus<'a> {
    pub fn new(graph: &'a Graph, project: &'a Project, conventions: AllConventions) -> Self {
        let oldest_test = graph.tests.iter().map(|test| graph.recording(test).started).min();
        Self {
            graph,
            project,
            conventions,
            snapshot: OnceCell::new(),
            oldest_test,
            tracked: OnceCell::new(),
            made: OnceCell::new(),
        }
    }

    /// Whether git tracks the path, or a file below it.
    pub fn is_tracked(&self, path: &[u8]) -> bool {
        let read = || {
            let files = self.project.tracked().and_then(Result::ok).unwrap_or_default();
            let above: HashSet<&[u8]> = files.iter().flat_map(|file| folders(file)).collect();
            let above: Vec<BString> = above.into_iter().map(BString::from).collect();
            files.into_iter().chain(above).collect()
        };
        path == b"."
            || Project::is_inside(path) && self.tracked.get_or_init(read).contains(path.as_bstr())
    }

    fn made(&self) -> &Made<'a> {
        self.made.get_or_init(|| {
            let (graph, mut made) = (self.graph, Made::default());
            let path = |fact: &Fact| graph.path(fact.path).as_bytes();
            let writes = || graph.facts.iter().filter(|fact| fact.kind == AccessKind::Write);
            let scratch: HashSet<_> =
                writes().filter(|it| it.part.as_deref() == Some(Fact::SCRATCH)).map(path).collect();
            let created = writes().filter(|fact| fact.fingerprint == Fingerprint::written(true));
            made.left.extend(created.map(path).filter(|it| !scratch.contains(it)));
            let free = graph.facts.iter().filter(|fact| fact.need == Some(Need::Free)).map(path);
            made.passing.extend(free.filter(|it| scratch.contains(it)));
            made.written.extend(writes().map(path));
            let generated = graph
                .facts
                .iter()
                .filter(|fact| fact.provenance == Provenance::Generated)
                .map(path);
            let outputs =
                graph.outputs.iter().map(|output| (graph.path(output.path).as_bytes(), true));
            let generated = generated
                .filter(|it| !scratch.contains(it))
                .map(|it| (it, !made.written.contains(it)));
            for (path, is_built) in generated.chain(outputs) {
                let own_and_above = || [path].into_iter().chain(folders(path));
                own_and_above().take_while(|path| made.products.insert(*path)).for_each(drop);
                own_and_above()
                    .take_while(|path| is_built && made.built.insert(*path))
                    .for_each(drop);
            }
            made
        })
    }

    pub fn was_written(&self, path: &[u8]) -> bool {
        self.made().written.contains(path)
    }

    /// A name that a run or a build created and left behind, and that git does not track.
    pub fn was_left(&self, path: &[u8]) -> bool {
        self.made().left.contains(path) && !self.is_tracked(path)
    }

    /// Whether it lies in a folder that a run made and removed again.
    pub fn is_in_scratch(&self, path: &[u8]) -> bool {
        folders(path).any(|it| self.made().passing.contains(it) && !self.is_tracked(it))
    }

    /// A build's output, or a folder of them.
    pub fn is_built(&self, path: &[u8]) -> bool {
        self.made().built.contains(path) && !self.is_tracked(path)
    }

    /// Whether it is or lies in a folder of the project that a build fills.
    pub fn is_in_build(&self, path: &[u8]) -> bool {
        self.is_built(path) || Project::is_inside(path) && folders(path).any(|it| self.is_built(it))
    }

    /// Whether the file is the project's own, rather than an installed package's or the machine's.
    pub fn is_own(&self, path: &[u8]) -> bool {
        let is_installed = || {
            path.split_str("/").any(|name| self.conventions.is_package_folder(name))
                || folders(path)
                    .any(|folder| self.conventions.is_environment(&self.project.locate(folder)))
        };
        let may_be_own = || !is_installed() && !self.is_product(path) && !self.is_in_build(path);
        Project::is_inside(path) && (self.is_tracked(path) || may_be_own())
    }

    /// A generated file or a folder of them, which a fresh checkout lacks.
    pub fn is_product(&self, path: &[u8]) -> bool {
        self.made().products.contains(path) && !self.is_tracked(path)
    }

    /// Whether a traced build wrote the file after some test was recorded.
    pub fn was_built_since(&self, path: &[u8]) -> bool {
        let graph = self.graph;
        let found =
            graph.outputs.binary_search_by_key(&path.as_bstr(), |output| graph.path(output.path));
        found.is_ok_and(|found| {
            let built = graph.recordings[graph.outputs[found].recording as usize].started;
            self.oldest_test.is_some_and(|oldest| oldest < built)
        })
    }

    /// The tracked files as they are now. `None` without git.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.get_or_init(|| Snapshot::of(self.project)).as_ref()
    }

    /// The files that git neither tracks nor ignores, that no run wrote, and that are younger than a
    /// recording.
    pub fn new_files(&self, recording: &Recording) -> Vec<BString> {
        let (graph, project) = (self.graph, self.project);
        let mut files = project.untracked().unwrap_or_default();
        let is_made =
            |it: &&Fact| it.kind == AccessKind::Write || it.provenance != Provenance::Given;
        let made = graph.facts.iter().filter(is_made).map(|fact| graph.path(fact.path));
        let made = HashSet::<_>::from_iter(made);
        files.retain(|file| {
            let changed = project
                .locate(file)
                .symlink_metadata()
                .map(|it| it.ctime() * 1_000_000_000 + it.ctime_nsec());
            !made.contains(file.as_bstr())
                && changed.is_ok_and(|time| time > recording.started as i64)
        });
        files
    }

    /// Which of the paths git ignores. If it cannot tell, none.
    pub fn ignored<'p>(&self, paths: impl Iterator<Item = &'p [u8]>) -> HashSet<BString> {
        let paths = paths.filter(|path| Project::is_inside(path) && *path != b".");
        if !self.project.has_git() {
            let mut ignored = self.project.ignored(&Vec::from_iter(paths.map(BString::from)));
            ignored.retain(|path| !self.is_tracked(path));
            return ignored;
        }
        // Git answers only for its own repository, and for no path beyond a symlink.
        let mut questions: BTreeMap<&[u8], Vec<u8>> = BTreeMap::new();
        let mut repositories: HashMap<&[u8], Option<&[u8]>> = HashMap::new();
        for path in paths {
            let find = || {
                let is_link = |folder: &[u8]| self.project.locate(folder).is_symlink();
                let is_submodule = |folder: &&[u8]| {
                    *folder == b"."
                        || self.project.locate(folder).join(".git").exists()
                            && self.is_tracked(folder)
                };
                folders(path).find(is_submodule).filter(|_| !folders(path).any(is_link))
            };
            let Some(repository) = *repositories.entry(split_path(path).0).or_insert_with(find)
            else {
                continue;
            };
            let inner = if repository == b"." { path } else { &path[repository.len() + 1..] };
            // A pattern for folders matches a missing path only if that ends in a slash.
            let end: &[u8] =
                if self.project.locate(path).symlink_metadata().is_err() { b"/\0" } else { b"\0" };
            questions.entry(repository).or_default().extend([b"./", inner, end].concat());
        }
        let mut ignored = HashSet::new();
        for (repository, question) in questions {
            let project = Project::bare(self.project.locate(repository));
            // With the index, git stops at a path in a submodule that is not checked out.
            let answer = project
                .git(&["check-ignore", "-z", "--stdin", "--no-index"], &question)
                .unwrap_or_default();
            let paths = answer.split_str(b"\0").filter_map(|path| path.strip_prefix(b"./"));
            let paths = paths.map(|path| path.strip_suffix(b"/").unwrap_or(path));
            let paths = paths.map(|path| {
                if repository == b"." { path.into() } else { join_path(repository, path) }
            });
            ignored.extend(paths.filter(|path: &BString| !self.is_tracked(path)));
        }
        ignored
    }
}
