//! The stable view of an index.

use std::path::Path;
use std::time::Duration;

use rtrace_model::{
    AccessKind, Error, Fact, Fingerprint, Gap, Graph, Outcome, Provenance, Route, TestEntry,
};

/// An index, read whole into memory.
#[derive(Debug)]
pub struct Index {
    graph: Graph,
}

impl Index {
    /// Reads an index file and checks its checksums. A run may be writing to it at the time.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self { graph: Graph::open(&[path])? })
    }

    /// Every test, sorted by suite, unit and ID.
    pub fn tests(&self) -> impl Iterator<Item = Test<'_>> {
        self.graph.tests.iter().map(|entry| Test { graph: &self.graph, entry })
    }

    /// The tests whose manifests hold `path` with any access but a write, or a build tool's check
    /// that it exists.
    pub fn who(&self, path: impl AsRef<[u8]>) -> impl Iterator<Item = Test<'_>> {
        let graph = &self.graph;
        let path = graph.paths.find(path.as_ref());
        let wanted = |fact: &Fact| Some(fact.path) == path && fact.is_dependency();
        graph.tests_with(wanted).into_iter().map(move |entry| Test { graph, entry })
    }
}

/// One test, as its newest recording saw it. Suite, unit and ID together identify it.
#[derive(Clone, Copy)]
pub struct Test<'a> {
    graph: &'a Graph,
    entry: &'a TestEntry,
}

impl<'a> Test<'a> {
    /// The name given to `--suite`, or `default`.
    pub fn suite(&self) -> &'a [u8] {
        self.graph.suite(self.entry)
    }

    /// The package, module or binary, where the runner's IDs need one.
    pub fn unit(&self) -> Option<&'a [u8]> {
        Some(self.entry.name.unit.as_slice()).filter(|unit| !unit.is_empty())
    }

    /// The runner's own ID.
    pub fn id(&self) -> &'a [u8] {
        &self.entry.name.id
    }

    /// The worst outcome of its attempts.
    pub fn outcome(&self) -> Outcome {
        self.entry.outcome
    }

    /// The time that all its attempts took.
    pub fn duration(&self) -> Duration {
        self.entry.duration
    }

    /// Whether an older rtrace recorded it, which left out things that can change a result.
    pub fn is_outdated(&self) -> bool {
        self.graph.recording(self.entry).is_outdated()
    }

    /// What rtrace could not see. With any gap, the manifest may be incomplete.
    pub fn gaps(&self) -> impl Iterator<Item = &'a Gap> + use<'a> {
        self.graph.gaps(&self.graph.reach([self.entry.scope])).into_iter()
    }

    /// Its own accesses and those that it inherits, sorted by path. A path may come several times.
    pub fn manifest(&self) -> impl Iterator<Item = Access<'a>> + use<'a> {
        let graph = self.graph;
        let manifest = graph.manifest(&graph.reach([self.entry.scope]));
        manifest.into_iter().map(move |(fact, route)| Access { graph, fact, route })
    }
}

/// One path in a manifest, touched in one way.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    graph: &'a Graph,
    fact: &'a Fact,
    route: Route,
}

impl<'a> Access<'a> {
    /// The path, in the form that the crate's overview describes.
    pub fn path(&self) -> &'a [u8] {
        self.graph.path(self.fact.path)
    }

    /// How it was touched.
    pub fn kind(&self) -> AccessKind {
        self.fact.kind
    }

    /// The part that mattered, if not all. For a listing, a pattern such as `*.py|*.so`.
    /// For a build tool's look at a source, `existence`.
    pub fn part(&self) -> Option<&'a [u8]> {
        self.fact.part.as_deref()
    }

    /// The state that the test saw.
    pub fn fingerprint(&self) -> &'a Fingerprint {
        &self.fact.fingerprint
    }

    /// False where the test only inherits the access.
    pub fn is_own(&self) -> bool {
        self.route.relation.is_none()
    }

    /// Whether the file was generated. If so, its inputs are in the manifest too.
    pub fn is_generated(&self) -> bool {
        self.fact.provenance == Provenance::Generated
    }

    /// Whether it is compiled code from unknown sources, so that any change may outdate it.
    pub fn lacks_origin(&self) -> bool {
        self.fact.provenance == Provenance::UntrackedCode
    }

    /// The generated file through which the test depends on this path.
    pub fn via(&self) -> Option<&'a [u8]> {
        self.route.via.map(|path| self.graph.path(path).as_ref())
    }
}
