//! The graph itself, one record a line, with nothing said twice.

use std::io::{self, Write};

use rtrace_model::{FactId, Gap, Graph, Project, Relation, ScopeId, SetId};
use serde::Serialize;

use super::jsonl::json_line;
use crate::json::{Identity, SCHEMA, Text};
use crate::manifest::State;
use crate::walks::{sets_of, users_first};

#[derive(Serialize)]
struct Line<'a> {
    schema: u32,
    #[serde(flatten)]
    record: Record<'a>,
}

#[derive(Serialize)]
#[serde(tag = "record", rename_all = "lowercase")]
enum Record<'a> {
    Access {
        number: FactId,
        #[serde(flatten)]
        path: Text<'a>,
        access: &'static str,
        #[serde(flatten)]
        state: State<'a>,
    },
    Set {
        number: SetId,
        accesses: Vec<FactId>,
    },
    Scope {
        number: ScopeId,
        kind: &'static str,
        #[serde(flatten)]
        name: Text<'a>,
        sets: &'a [SetId],
        uses: Vec<Use<'a>>,
        gaps: &'a [Gap],
    },
    Test {
        #[serde(flatten)]
        identity: Identity<'a>,
        outcome: &'static str,
        seconds: f64,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        outdated: bool,
        scope: ScopeId,
    },
}

#[derive(Serialize)]
struct Use<'a> {
    scope: ScopeId,
    relation: &'static str,
    #[serde(flatten)]
    via: Option<Text<'a>>,
}

pub fn normalized(graph: &Graph, all: bool, mut out: impl Write) -> io::Result<()> {
    let mut write = |record| json_line(&mut out, &Line { schema: SCHEMA, record });
    let mut scopes = users_first(graph);
    scopes.sort_unstable();
    let mut written = vec![false; graph.facts.len()];
    let is_wanted = |fact: &FactId| all || Project::is_inside(graph.path(graph.fact(*fact).path));
    for number in sets_of(graph, scopes.iter().copied()) {
        let accesses: Vec<FactId> = graph.sets[number as usize].iter().filter(is_wanted).collect();
        for &number in &accesses {
            if !std::mem::replace(&mut written[number as usize], true) {
                let fact = graph.fact(number);
                let (path, access) = (Text("path", graph.path(fact.path)), fact.kind.name());
                write(Record::Access { number, path, access, state: State::of(&[fact]) })?;
            }
        }
        write(Record::Set { number, accesses })?;
    }
    for number in scopes {
        let scope = graph.scope(number);
        let uses = scope.contents.uses.iter().map(|used| Use {
            scope: used.scope,
            relation: used.relation.name(),
            via: match used.relation {
                Relation::Origin(path) => Some(Text("via", graph.path(path))),
                _ => None,
            },
        });
        write(Record::Scope {
            number,
            kind: scope.kind.name(),
            name: Text("name", &scope.name),
            sets: &scope.contents.sets,
            uses: uses.collect(),
            gaps: &scope.contents.gaps,
        })?;
    }
    graph.tests.iter().try_for_each(|test| {
        write(Record::Test {
            identity: Identity::of(graph, test),
            outcome: test.outcome.name(),
            seconds: test.duration.as_secs_f64(),
            outdated: graph.recording(test).is_outdated(),
            scope: test.scope,
        })
    })
}
