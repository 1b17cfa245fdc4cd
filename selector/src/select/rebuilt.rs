//! Checks inferred origins against a fresh build. `docs/origins.md` states the rule.

use std::cell::{OnceCell, RefCell};

use bstr::{BStr, BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use rtrace_model::*;

use super::compare::Comparison;
use super::question::Question;

/// A fact about a file whose origin is inferred.
struct Output {
    origins: Vec<ScopeId>,
    entries: Option<Digest>,
}

pub struct Rebuilt<'a, 'b> {
    graph: &'a Graph,
    question: Question<'a>,
    comparison: &'b Comparison<'a>,
    outputs: HashMap<FactId, Output>,
    hashes: RefCell<HashMap<BString, Option<[u8; 32]>>>,
    build_records: RefCell<HashMap<BString, Option<[u8; 32]>>>,
    archives: RefCell<HashMap<PathId, Option<Outline>>>,
    /// For each scope, whether it leads to an input that has changed.
    edited: OnceCell<Vec<Option<Hop>>>,
    /// For each recording, whether nothing has changed but sources that are judged in pieces.
    only_code: RefCell<HashMap<RecordingId, bool>>,
}

fn inferences(scope: &Scope) -> impl Iterator<Item = Inference> {
    scope.contents.notes.iter().filter_map(Inference::of)
}

fn outputs(graph: &Graph) -> HashMap<FactId, Output> {
    let mut noted = HashMap::<_, (Vec<ScopeId>, _)>::new();
    for (scope, id) in graph.scopes.iter().zip(0..) {
        for inference in inferences(scope) {
            if let Inference::Output { path, hash, part, entries } = inference {
                noted.entry((path, hash, part)).or_insert((Vec::new(), entries)).0.push(id);
            }
        }
    }
    let output = |(fact, id): (&Fact, FactId)| {
        let hash = fact.fingerprint.hash().filter(|_| fact.provenance == Provenance::Generated)?;
        let key =
            (graph.path(fact.path).to_owned(), *hash, fact.part.as_deref().map(BString::from));
        let (origins, entries) =
            noted.get(&key).filter(|_| is_use(fact.kind) && !fact.is_compiled_part())?.clone();
        Some((id, Output { origins, entries }))
    };
    graph.facts.iter().zip(0..).filter_map(output).collect()
}

impl<'a, 'b> Rebuilt<'a, 'b> {
    pub fn new(graph: &'a Graph, question: Question<'a>, comparison: &'b Comparison<'a>) -> Self {
        Self {
            graph,
            question,
            comparison,
            outputs: outputs(graph),
            hashes: RefCell::default(),
            build_records: RefCell::default(),
            archives: RefCell::default(),
            edited: OnceCell::new(),
            only_code: RefCell::default(),
        }
    }

    /// The files that tests used, and that differ in a way that their inputs do not account for.
    pub fn unexplained(&self) -> Vec<FactId> {
        let graph = self.graph;
        // An object may differ from build to build and still give the same program.
        let users = graph.scopes.iter().filter(|scope| scope.kind != ScopeKind::Origin);
        let sets =
            HashSet::<SetId>::from_iter(users.flat_map(|it| it.contents.sets.iter().copied()));
        let facts = sets.into_iter().flat_map(|set| graph.sets[set as usize].iter());
        let used = HashSet::<FactId>::from_iter(facts.filter(|it| self.outputs.contains_key(it)));
        let is_unexplained = |fact: &FactId| {
            !self.question.ignores(self.path(*fact))
                && self.differs(*fact)
                && !self.outputs[fact].origins.iter().all(|origin| self.explains(*origin))
        };
        used.into_iter().filter(is_unexplained).collect()
    }

    fn path(&self, fact: FactId) -> &'a BStr {
        self.graph.path(self.graph.fact(fact).path)
    }

    fn hash(&self, path: &BStr) -> Option<[u8; 32]> {
        let read =
            || Some(hash_file(&self.question.project.locate(path).canonicalize().ok()?).ok()?.0);
        *self.hashes.borrow_mut().entry_ref(path).or_insert_with(read)
    }

    fn build_record(&self, path: &BStr) -> Option<[u8; 32]> {
        let read =
            || Inference::digest(&self.question.project.locate(path), self.question.conventions);
        *self.build_records.borrow_mut().entry_ref(path).or_insert_with(read)
    }

    fn differs(&self, id: FactId) -> bool {
        let (fact, path) = (self.graph.fact(id), self.path(id));
        let has_same_entries = |then: Digest| {
            let conventions = self.question.conventions;
            if conventions.varying_lines(path).is_some() {
                return self.build_record(path).is_some_and(|now| now.starts_with(&then));
            }
            let read = || {
                conventions
                    .outline(path, &conventions.read_source(&self.question.project.locate(path))?)
            };
            let mut archives = self.archives.borrow_mut();
            let now = archives.entry(fact.path).or_insert_with(read).as_ref();
            now.is_some_and(|now| now.digest_of_entries(fact.part.as_deref()) == then)
        };
        self.hash(path).as_ref() != fact.fingerprint.hash()
            && !self.outputs.get(&id).and_then(|it| it.entries).is_some_and(has_same_entries)
    }

    /// An edit may select only the tests that ran one function. So it accounts for the new bytes only
    /// if nothing else can have had a hand in them.
    fn explains(&self, origin: ScopeId) -> bool {
        let graph = self.graph;
        let is_edited = |scope: &ScopeId| self.edited()[*scope as usize].is_some();
        let is_as_before = |inference| match inference {
            Inference::BuildRecord { path, hash } => {
                self.build_record(path.as_bstr()) == Some(hash)
            }
            Inference::UnknownFlags => false,
            Inference::Output { .. } | Inference::Verbatim => true,
        };
        let is_step_explained = |fact: FactId| {
            let step = self.outputs.get(&fact);
            step.is_none_or(|it| it.origins.iter().all(is_edited) || !self.differs(fact))
        };
        is_edited(&origin)
            && self.is_only_code_changed(graph.scope(origin).recording)
            && graph.reach([origin]).iter().all(|route| {
                inferences(graph.scope(route.scope)).all(is_as_before)
                    && graph.facts_of(route.scope).all(is_step_explained)
            })
    }

    fn edited(&self) -> &[Option<Hop>] {
        self.edited.get_or_init(|| {
            let graph = self.graph;
            let is_edit = |(fact, id): (&Fact, FactId)| match self.comparison.differences.get(&id) {
                Some(difference) => !difference.only_for_a_look,
                // An edit in another piece, or in a comment, moves lines.
                None => fact.code.is_some() && !fact.is_compiled_part() && self.differs(id),
            };
            let holders = graph.holders(&Vec::from_iter(graph.facts.iter().zip(0..).map(is_edit)));
            let seeds =
                (0..graph.scopes.len() as ScopeId).filter(|it| holders[*it as usize].is_some());
            graph.spread(seeds, |_, _| true)
        })
    }

    fn is_only_code_changed(&self, id: RecordingId) -> bool {
        let find = || {
            let (graph, project) = (self.graph, self.question.project);
            let recording = &graph.recordings[id as usize];
            let pieces = graph.facts.iter().filter(|fact| fact.code.is_some());
            let code = HashSet::<&BStr>::from_iter(pieces.map(|fact| graph.path(fact.path)));
            let is_edited_code = |path: &BString| {
                self.question.conventions.is_compiled_source(path)
                    && code.contains(path.as_bstr())
                    && project.locate(path).exists()
            };
            let then = recording.ending.as_ref()?.tracked.as_ref()?;
            let is_it = then.differences(self.comparison.status.snapshot()?).all(is_edited_code);
            Some(is_it && self.comparison.status.new_files(recording).is_empty())
        };
        *self.only_code.borrow_mut().entry(id).or_insert_with(|| find() == Some(true))
    }
}
