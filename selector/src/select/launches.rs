//! Judges the tests of one launch by the code that the build has made, and no longer by what it was
//! made from. The manual has the rule for each language.

use bstr::BString;
use hashbrown::HashMap;
use rtrace_model::*;

use super::question::Question;

/// The recorded launches, each with the positions of its tests.
pub fn launches(graph: &Graph) -> Vec<(Launch, Vec<usize>)> {
    let mut holders: HashMap<Launch, Vec<ScopeId>> = HashMap::new();
    for (scope, id) in graph.scopes.iter().zip(0..) {
        for launch in scope.contents.notes.iter().filter_map(Launch::of) {
            holders.entry(launch).or_default().push(id);
        }
    }
    let with_tests = |(launch, scopes): (Launch, Vec<ScopeId>)| {
        let hops = graph.spread(scopes, |_, used| used.relation == Relation::Floor);
        let is_its = |at: &usize| {
            graph.tests[*at].name.unit == launch.unit
                && hops[graph.tests[*at].scope as usize].is_some()
        };
        let tests = Vec::from_iter((0..graph.tests.len()).filter(is_its));
        (!tests.is_empty()).then_some((launch, tests))
    };
    let mut all = Vec::from_iter(holders.into_iter().filter_map(with_tests));
    all.sort_by(|one, other| one.1.cmp(&other.1));
    all
}

/// The ways through the graph that the built code has made needless.
#[derive(Default)]
pub struct Cut {
    /// The scopes whose answers speak for them.
    answered: Vec<bool>,
    /// Those of a build tool whose whole effect is in the launch, and those that it has launched.
    builders: Vec<bool>,
    launched: Vec<bool>,
}

impl Cut {
    pub fn of(answered: Vec<bool>) -> Self {
        Self { answered, ..Self::default() }
    }

    pub fn is_answered(&self, scope: ScopeId) -> bool {
        self.answered.get(scope as usize) == Some(&true)
    }

    pub fn stops(&self, user: ScopeId, used: &Use) -> bool {
        self.is_answered(user)
            || used.relation == Relation::Launcher
                && self.builders.get(used.scope as usize) == Some(&true)
                && self.launched[user as usize]
    }
}

pub struct Judged {
    pub cut: Cut,
    /// The scopes whose answers differ, by what to say of that.
    pub differing: HashMap<String, Vec<ScopeId>>,
}

/// With `is_seen`, the places are those of a launch that has really happened.
pub fn judge(
    graph: &Graph,
    question: Question,
    tests: &[usize],
    places: &[BString],
    is_seen: bool,
) -> Option<Judged> {
    let open = question.conventions.each().find_map(|it| it.open_built_code)?;
    let mut code = open(
        question.project,
        &Vec::from_iter(places.iter().map(|it| question.project.locate(it))),
    );
    let (mut cut, mut differing) = (Cut::default(), HashMap::<_, Vec<_>>::new());
    cut.answered = vec![false; graph.scopes.len()];
    let starts = || tests.iter().map(|at| graph.tests[*at].scope);
    for Route { scope, .. } in graph.reach(starts()) {
        for answer in graph.scope(scope).contents.notes.iter().filter_map(Answer::of) {
            cut.answered[scope as usize] = true;
            if let Some(cause) = code.difference(&answer.question, &answer.digest) {
                differing.entry(cause).or_default().push(scope);
            }
        }
    }
    if is_seen {
        cut.builders = builders(graph);
        cut.launched = launched(graph, starts(), &cut.builders);
    }
    Some(Judged { cut, differing })
}

fn builders(graph: &Graph) -> Vec<bool> {
    let [builds, talks] = [Note::BUILDS, Note::TALKS].map(|code| {
        let has_it =
            |(scope, _): &(&Scope, ScopeId)| scope.contents.notes.iter().any(|it| it.code == code);
        let holders = graph.scopes.iter().zip(0..).filter(has_it).map(|it| it.1);
        graph.spread(holders, |user, it| {
            it.relation == Relation::Floor && graph.scope(user).kind == ScopeKind::Process
        })
    });
    builds.iter().zip(talks).map(|(builds, talks)| builds.is_some() && talks.is_none()).collect()
}

/// The tests and their own processes. A server or a step of the build may have been given anything.
fn launched(graph: &Graph, tests: impl Iterator<Item = ScopeId>, builders: &[bool]) -> Vec<bool> {
    let walk = |mut pending: Vec<ScopeId>, follows: &dyn Fn(&Use) -> bool| {
        let mut seen = vec![false; graph.scopes.len()];
        while let Some(scope) = pending.pop() {
            if !std::mem::replace(&mut seen[scope as usize], true) {
                pending.extend(
                    graph
                        .scope(scope)
                        .contents
                        .uses
                        .iter()
                        .filter(|it| follows(it))
                        .map(|it| it.scope),
                );
            }
        }
        seen
    };
    let uses = graph.scopes.iter().flat_map(|it| &it.contents.uses);
    let servers = uses.filter(|it| it.relation == Relation::Service).map(|it| it.scope).collect();
    let servers = walk(servers, &|used| used.relation == Relation::Floor);
    let own = walk(tests.collect(), &|used| {
        !matches!(used.relation, Relation::Origin(_) | Relation::Service)
            && !builders[used.scope as usize]
    });
    let is_launched = |(at, scope): (usize, &Scope)| {
        // A test may serve another, and its process may serve its own tests.
        own[at]
            && (!servers[at]
                || scope.kind != ScopeKind::Process
                || has_launch_below(graph, at as ScopeId))
    };
    graph.scopes.iter().enumerate().map(is_launched).collect()
}

/// Whether a stretch of a process is the first of one that runs tests. That one alone has its launcher.
fn has_launch_below(graph: &Graph, scope: ScopeId) -> bool {
    graph.scope(scope).has_note(Note::LAUNCH)
}
