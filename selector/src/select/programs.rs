//! Where a change inside a function's body need not reach a program's users, because the tests that
//! ran the function have facts of their own. `docs/narrowing.md` states the rule.

use bstr::ByteSlice;
use hashbrown::HashSet;
use rtrace_model::*;

pub fn is_library(path: &[u8]) -> bool {
    path.ends_with(b".so") || split_path(path).1.contains_str(".so.")
}

/// The scopes of the programs that a change to bodies in `source` does not pass through.
/// With no source, the change is to no code at all.
/// `holders` are the scopes that hold the whole source.
pub fn unaffected_programs(
    graph: &Graph,
    conventions: AllConventions,
    source: Option<PathId>,
    holders: &[ScopeId],
) -> HashSet<ScopeId> {
    let is_compiled = |path| conventions.each().any(|it| (it.is_intermediate)(graph.path(path)));
    let holds = |scope, path, wanted: fn(&Fact) -> bool| {
        graph.facts_of(scope).map(|id| graph.fact(id)).any(|fact| fact.path == path && wanted(fact))
    };
    // A linker takes only names from a shared library.
    let is_linked_to = |user, path| {
        is_library(graph.path(path)) && !holds(user, path, |fact| fact.kind == AccessKind::Load)
    };
    let spread = |follows: &dyn Fn(ScopeId, PathId) -> bool| {
        graph.spread(holders.iter().copied(), |user, used| match used.relation {
            Relation::Origin(path) => follows(user, path),
            _ => true,
        })
    };
    let is_building = |user, path| is_compiled(path) || is_linked_to(user, path);
    let (compiled_in, built_with) = (spread(&|_, path| is_compiled(path)), spread(&is_building));

    let origins = |scope: ScopeId| {
        graph.scope(scope).contents.uses.iter().filter_map(|used| match used.relation {
            Relation::Origin(path) => Some((used.scope as usize, path)),
            _ => None,
        })
    };
    let all = || 0..graph.scopes.len() as ScopeId;
    let is_watched = |scope: &ScopeId| {
        graph.scope(*scope).kind == ScopeKind::Program
            && (origins(*scope).all(|(origin, _)| compiled_in[origin].is_none())
                || source.is_none_or(|it| holds(*scope, it, |fact| fact.code.is_some())))
    };
    let mut unaffected_programs: HashSet<ScopeId> = all().filter(is_watched).collect();
    // The source may also have gone into a generator, whose output is then compiled.
    let generates = |user: &ScopeId| {
        let mut inferences = graph.scope(*user).contents.notes.iter().filter_map(Inference::of);
        origins(*user)
            .any(|(origin, path)| built_with[origin].is_some() && !is_building(*user, path))
            || built_with[*user as usize].is_some()
                && inferences.any(|it| it == Inference::Verbatim)
    };
    let generators = Vec::from_iter(all().filter(generates));
    loop {
        let affected =
            generators.iter().copied().filter(|scope| !unaffected_programs.contains(scope));
        let generated = graph.spread(affected, |_, _| true);
        let before = unaffected_programs.len();
        unaffected_programs
            .retain(|program| origins(*program).all(|(origin, _)| generated[origin].is_none()));
        if unaffected_programs.len() == before {
            return unaffected_programs;
        }
    }
}
