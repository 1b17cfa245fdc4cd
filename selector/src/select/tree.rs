//! What git and the index say of a path's standing: tracked, ignored, or made by a run.

use std::cell::OnceCell;

use bstr::{BString, ByteSlice};
use hashbrown::HashSet;
use rtrace_index::Fingerprint;
use rtrace_index::internal::{Graph, Project, Source, split_path};

pub struct Standing<'a> {
    graph: &'a Graph,
    project: &'a Project,
    tracked: OnceCell<HashSet<BString>>,
    made: OnceCell<Made<'a>>,
    oldest_test: Option<u64>,
}

#[derive(Default)]
struct Made<'a> {
    /// Names that a run created.
    created: HashSet<&'a [u8]>,
    /// Files that have an origin, and the folders that hold them.
    products: HashSet<&'a [u8]>,
}

/// The folders above a stored path, nearest first.
pub fn folders(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    let up = |path: &&'_ [u8]| !matches!(*path, b"." | b"/" | b"~");
    std::iter::successors(Some(path), move |path| up(path).then(|| split_path(path).0)).skip(1)
}

pub fn join(folder: &[u8], name: &[u8]) -> BString {
    match folder {
        b"." if name != b"~" => name.into(),
        b"/" => [b"/", name].concat().into(),
        _ => [folder, b"/", name].concat().into(),
    }
}

impl<'a> Standing<'a> {
    pub fn new(graph: &'a Graph, project: &'a Project) -> Self {
        let oldest_test = graph.tests.iter().map(|test| graph.recording(test).started).min();
        Self { graph, project, oldest_test, tracked: OnceCell::new(), made: OnceCell::new() }
    }

    /// Whether git tracks the path, or a file below it.
    pub fn is_tracked(&self, path: &[u8]) -> bool {
        let read = || {
            let files = self
                .project
                .has_git()
                .then(|| self.project.tracked().ok())
                .flatten()
                .unwrap_or_default();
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
            let created =
                graph.facts.iter().filter(|fact| fact.fingerprint == Fingerprint::written(true));
            made.created.extend(created.map(|fact| graph.path(fact.path).as_bytes()));
            let generated = graph.facts.iter().filter(|fact| fact.source == Source::Generated);
            for path in generated
                .map(|fact| fact.path)
                .chain(graph.outputs.iter().map(|output| output.path))
            {
                let path = graph.path(path).as_bytes();
                let own_and_above = [path].into_iter().chain(folders(path));
                own_and_above.take_while(|path| made.products.insert(*path)).for_each(drop);
            }
            made
        })
    }

    /// A file that a run or a build created, and that git does not track.
    pub fn was_created(&self, path: &[u8]) -> bool {
        self.made().created.contains(path) && !self.is_tracked(path)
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

    /// Which of the paths git ignores. If it cannot tell, none.
    pub fn ignored<'p>(&self, paths: impl Iterator<Item = &'p [u8]>) -> HashSet<BString> {
        let mut question = Vec::new();
        for path in paths.filter(|path| Project::is_inside(path) && *path != b".") {
            // A pattern for folders matches a missing path only if that ends in a slash.
            let missing = self.project.locate(path).symlink_metadata().is_err();
            question.extend(
                [b"./".as_slice(), path, if missing { b"/\0".as_slice() } else { b"\0" }].concat(),
            );
        }
        if question.is_empty() || !self.project.has_git() {
            return HashSet::new();
        }
        let answer =
            self.project.git(&["check-ignore", "-z", "--stdin"], &question).unwrap_or_default();
        let paths = answer.split_str(b"\0").filter_map(|path| path.strip_prefix(b"./"));
        paths.map(|path| path.strip_suffix(b"/").unwrap_or(path).into()).collect()
    }
}
