//! Why a test was selected, down the chain from the change to the test.

use bstr::BString;
use rtrace_model::{AccessKind, Code, Fact, Graph, Hop, Relation, ScopeId, ScopeKind};
use serde::Serialize;

use super::difference::Place;
use crate::json::Text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReasonCode {
    Changed,
    Failed,
    Skipped,
    Incomplete,
    Gap,
    Context,
    NoOrigin,
    AlwaysRun,
    SelectAll,
    Input,
    Needed,
    Environment,
    Server,
    Outdated,
    State,
}

#[derive(Debug, Clone)]
pub struct Reason {
    pub code: ReasonCode,
    pub path: Option<BString>,
    /// What happened, in the same words for every test that it selects.
    pub cause: String,
    pub place: Option<Place>,
    /// How that reaches this test.
    way: String,
    /// The generated files from `path` to the test.
    pub via: Vec<BString>,
}

impl Reason {
    pub(super) fn new(code: ReasonCode, cause: impl Into<String>) -> Self {
        Self {
            code,
            path: None,
            cause: cause.into(),
            place: None,
            way: String::new(),
            via: Vec::new(),
        }
    }

    pub fn failed() -> Self {
        Self::new(ReasonCode::Failed, "it failed when it was recorded")
    }

    pub fn unsettled() -> Self {
        Self::new(
            ReasonCode::State,
            "the selected tests keep changing more state than was recorded",
        )
    }

    pub(super) fn about(self, path: BString) -> Self {
        Self { path: Some(path), ..self }
    }

    pub(super) fn at(self, place: Option<Place>) -> Self {
        Self { place, ..self }
    }

    /// Says how the cause reaches the test.
    pub(super) fn by(self, way: impl Into<String>) -> Self {
        Self { way: way.into(), ..self }
    }

    pub fn message(&self) -> String {
        format!("{}{}", self.cause, self.way)
    }

    pub fn json(&self) -> impl Serialize + '_ {
        #[derive(Serialize)]
        struct Json<'a> {
            code: ReasonCode,
            #[serde(flatten)]
            path: Option<Text<'a>>,
            cause: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            piece: Option<Place>,
            message: String,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            via: Vec<String>,
        }
        let path = self.path.as_ref().map(|path| Text("path", path));
        Json {
            code: self.code,
            path,
            cause: &self.cause,
            piece: self.place,
            message: self.message(),
            via: self.via.iter().map(BString::to_string).collect(),
        }
    }
}

/// Where a scope's way to a seed ends, and the next generated file on it.
#[derive(Clone, Copy)]
struct Trail {
    seed: ScopeId,
    /// The next scope whose hop is an origin, or else the seed.
    stop: ScopeId,
    /// The least direct relation before `stop`.
    relation: Option<Relation>,
}

/// Follows hops, each only once: in a shared process the way can be as long as the suite.
pub struct Trails<'a> {
    graph: &'a Graph,
    hops: Vec<Option<Hop>>,
    known: Vec<Option<Trail>>,
}

impl<'a> Trails<'a> {
    pub fn new(graph: &'a Graph, hops: Vec<Option<Hop>>) -> Self {
        Self { graph, known: vec![None; hops.len()], hops }
    }

    fn trail(&mut self, start: ScopeId) -> Option<Trail> {
        let (mut scope, mut way) = (start, Vec::new());
        let mut trail = loop {
            match (self.known[scope as usize], self.hops[scope as usize]?) {
                (Some(trail), _) => break trail,
                (None, Hop::Seed) => break Trail { seed: scope, stop: scope, relation: None },
                (None, Hop::Through(used)) => {
                    way.push((std::mem::replace(&mut scope, used.scope), used.relation))
                }
            }
        };
        for (scope, relation) in way.into_iter().rev() {
            trail = match relation {
                Relation::Origin(_) => Trail { stop: scope, relation: None, ..trail },
                _ => Trail { relation: trail.relation.max(Some(relation)), ..trail },
            };
            self.known[scope as usize] = Some(trail);
        }
        Some(trail)
    }

    pub fn seed(&mut self, scope: ScopeId) -> Option<ScopeId> {
        Some(self.trail(scope)?.seed)
    }

    /// The first holder of state on a scope's way.
    fn holder(&self, scope: ScopeId) -> Option<&'a BString> {
        let next = |scope: &ScopeId| match self.hops[*scope as usize]? {
            Hop::Through(used) => Some(used.scope),
            Hop::Seed => None,
        };
        let mut way = std::iter::successors(Some(scope), next).map(|it| self.graph.scope(it));
        way.find(|it| it.kind == ScopeKind::Cache).map(|it| &it.name)
    }

    /// Adds to `reason` how `fact` reaches the test whose scope this is.
    pub fn explain(&mut self, mut reason: Reason, test: ScopeId, fact: &Fact) -> Reason {
        let Some(first) = self.trail(test) else { return reason };
        let mut stop = first.stop;
        while let Some(Hop::Through(used)) = self.hops[stop as usize]
            && let (Relation::Origin(path), Some(next)) = (used.relation, self.trail(used.scope))
        {
            reason.via.insert(0, self.graph.path(path).into());
            stop = next.stop;
        }
        // A compiler's temporary files would only be noise.
        let last = reason.via.pop();
        reason.via.retain(|path| !path.starts_with(b"/tmp/"));
        reason.via.extend(last);
        let scope = self.graph.scope(first.stop);
        let is_the_file = scope.name == self.graph.path(fact.path);
        let who = match (first.relation, scope.kind) {
            (None, _) => "this test".into(),
            (Some(Relation::Declared), ScopeKind::Class | ScopeKind::Program) => "this test".into(),
            (Some(Relation::Declared), ScopeKind::Module) if is_the_file => {
                "this test, which imports that module or runs its code".into()
            }
            (Some(Relation::Declared), ScopeKind::Collector) => {
                format!("the runner, as it collected the tests of {}", scope.name)
            }
            (Some(Relation::Declared), kind) => {
                format!("the {} {}, which this test uses", kind.name(), scope.name)
            }
            (Some(Relation::Cache), ScopeKind::Cache) => {
                format!("{}, which may have answered it from a cache", scope.name)
            }
            (Some(Relation::Cache), kind) => {
                let holder = self.holder(test).map_or("something".into(), BString::to_string);
                format!(
                    "the {} {}, and this test can reach {holder}, which carries that",
                    kind.name(),
                    scope.name
                )
            }
            (Some(Relation::Floor), ScopeKind::Process) => {
                "the process that this test ran in, which may remember it".into()
            }
            (Some(Relation::Floor), ScopeKind::Module) if reason.place.is_some() => {
                format!("the import of {}, which came before this test in its process", scope.name)
            }
            (Some(Relation::Floor), kind) => {
                format!("the {} {}, earlier in its process", kind.name(), scope.name)
            }
            (Some(Relation::Service), _) => {
                format!("the server {}, to which it connected", scope.name)
            }
            (Some(_), _) => format!("{}, which started it or ran beside it", scope.name),
        };
        let chain: String = reason.via.iter().map(|path| format!(" -> {path}")).collect();
        let access = match fact.code.as_deref() {
            _ if !reason.via.is_empty() => "used",
            None if reason.place == Some(Place::Declaration) => "used",
            None => verb(fact.kind),
            Some(Code::Function { .. }) if reason.place.is_some() && fact.part.is_none() => "run",
            Some(_) => "used",
        };
        reason.way += &format!("{chain} -> {access} by {who}");
        reason
    }
}

fn verb(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Exec => "run",
        AccessKind::Load => "loaded",
        AccessKind::Stat => "looked at",
        AccessKind::List => "listed",
        AccessKind::Absent => "looked for",
        AccessKind::Link => "followed",
        AccessKind::Write => "written",
        _ => "read",
    }
}
