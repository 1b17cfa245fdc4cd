//! Which tests a change can affect. `docs/selection.md` states the rules.

mod built;
mod changes;
mod compare;
mod environment;
mod excuses;
mod git;
pub mod inputs;
mod list;
mod needs;
mod pieces;
mod programs;
mod reason;
mod rebuilt;
pub mod servers;
mod shard;
mod state;
mod suppose;
mod tree;
mod verified;

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};
use hashbrown::HashSet;
use rtrace_model::*;

pub use self::changes::{Changes, Error};
use self::compare::{Comparison, Difference};
pub use self::list::parse_path_list;
pub use self::needs::{bring_writers, writers};
use self::reason::Trails;
pub use self::reason::{Code, Reason};
pub use self::shard::assign_shards;
use crate::config::Config;

/// With more changed paths than this, a test's reasons name only the nearest.
const EXPLAINED_PATHS: usize = 16;

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub project: &'a Project,
    pub config: &'a Config,
    pub changes: &'a Changes,
    /// The values that a recording's context must have.
    pub context: &'a [(String, BString)],
    /// Compare this process's variables with those of the recordings.
    pub environment: bool,
    /// The build is fresh, so compiled code with no origin is judged by its bytes alone.
    pub built: bool,
    pub cautious: bool,
    pub ignore_outside: bool,
    /// Whether a tool keeps its own notes at this path, so that listings leave it out.
    pub is_cache: fn(&std::path::Path) -> bool,
    /// Name each changed path that reaches a test, not only the nearest.
    pub all_reasons: bool,
}

/// The reasons to run each test of the graph. A test with none can be skipped.
pub type Verdicts = Vec<Vec<Reason>>;

/// What differs from the recordings.
#[derive(Default)]
pub struct Change {
    /// In the project, sorted.
    pub files: Vec<BString>,
    pub facts: Vec<FactId>,
}

pub fn select(graph: &Graph, question: Question) -> (Verdicts, Change) {
    let mut selection =
        Selection { graph, question, verdicts: vec![Vec::new(); graph.tests.len()] };
    selection.by_outcome();
    selection.by_gaps();
    selection.by_context();
    let comparison = Comparison::of(graph, question);
    selection.by_differences(&comparison.differences);
    selection.by_built_code(&comparison);
    selection.by_configuration();
    selection.by_empty_trace();
    selection.by_outside_servers(&comparison.standing);
    if question.environment {
        selection.by_environment(&comparison.standing);
    }
    selection.by_format();
    needs::bring_dependents(graph, &mut selection.verdicts);
    bring_writers(graph, &mut selection.verdicts);
    let paths = comparison.differences.values().map(|difference| &difference.path);
    let files = BTreeSet::from_iter(paths.filter(|path| Project::is_inside(path)));
    let facts = comparison.differences.keys().copied().collect();
    (selection.verdicts, Change { files: files.into_iter().cloned().collect(), facts })
}

/// Which of the tests that reach a difference it selects.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    All,
    /// Those that did not only inherit a look at the file.
    Lookers,
    /// Those that reach this source by another way than a program whose functions were watched.
    UnwatchedUsers(PathId),
}

struct Selection<'a> {
    graph: &'a Graph,
    question: Question<'a>,
    verdicts: Verdicts,
}

impl Selection<'_> {
    fn add(&mut self, mut reason: impl FnMut(&TestEntry) -> Option<Reason>) {
        for (test, reasons) in self.graph.tests.iter().zip(&mut self.verdicts) {
            let is_new = |new: &Reason| {
                !reasons.iter().any(|old| old.path.is_some() && old.path == new.path)
            };
            let new = reason(test).filter(is_new);
            reasons.extend(new);
        }
    }

    fn by_outcome(&mut self) {
        self.add(|test| match test.outcome {
            Outcome::Passed => None,
            Outcome::Failed => Some(Reason::failed()),
            Outcome::Skipped => {
                Some(Reason::new(Code::Skipped, "it was skipped when it was recorded"))
            }
            _ => Some(Reason::new(Code::Incomplete, "rtrace did not see how it ended")),
        });
    }

    /// Call this last: it is a reason only where there is no better one.
    fn by_format(&mut self) {
        for (test, reasons) in self.graph.tests.iter().zip(&mut self.verdicts) {
            if reasons.is_empty() && self.graph.recording(test).is_outdated() {
                let cause =
                    "an older rtrace recorded it, and left out things that can change a result";
                reasons.push(Reason::new(Code::Outdated, cause));
            }
        }
    }

    fn by_gaps(&mut self) {
        let graph = self.graph;
        let mut trails = Trails::new(graph, graph.spread_gaps());
        self.add(|test| {
            let gap = graph.scope(trails.seed(test.scope)?).contents.gaps.first()?;
            Some(Reason::new(Code::Gap, format!("its manifest has a gap: {}", gap.message)))
        });
    }

    fn by_context(&mut self) {
        let graph = self.graph;
        for (key, now) in self.question.context {
            self.add(|test| {
                if graph.recording(test).is_outdated() {
                    return None;
                }
                let then = graph.recording(test).context_value(key);
                let message = match then {
                    Some(then) if then == now => return None,
                    _ if key == Question::SECRETS => format!(
                        "a secret in the command differs, or was recorded under another {}",
                        rtrace_model::secrets::KEY_VARIABLE
                    ),
                    None => format!("its recording does not have the {key}"),
                    Some(then) => {
                        format!("the {key} is `{now}`, and was `{then}` when it was recorded")
                    }
                };
                Some(Reason::new(Code::Context, message))
            });
        }
    }

    fn by_differences(&mut self, differences: &BTreeMap<FactId, Difference>) {
        let graph = self.graph;
        let looks =
            differences.iter().filter(|(_, it)| it.only_for_a_look && it.what != compare::ADDED);
        let shared = looks_of_shared_code(graph, looks.map(|(fact, _)| *fact).collect());
        let mut groups: BTreeMap<(Reach, PathId), Vec<FactId>> = BTreeMap::new();
        for (fact, difference) in differences {
            let path = graph.fact(*fact).path;
            let reach = match difference {
                _ if self.question.cautious => Reach::All,
                Difference { only_for_a_look: true, .. } if !shared.contains(fact) => {
                    Reach::Lookers
                }
                Difference { only_in_bodies: true, .. } => Reach::UnwatchedUsers(path),
                _ => Reach::All,
            };
            groups.entry((reach, path)).or_default().push(*fact);
        }
        if !self.question.all_reasons || groups.len() > EXPLAINED_PATHS {
            for ((reach, _), facts) in std::mem::take(&mut groups) {
                groups.entry((reach, 0)).or_default().extend(facts);
            }
        }
        for ((reach, _), facts) in groups {
            self.by_facts(&facts, reach, |fact, _| {
                let Difference { path, what, detail, .. } = &differences[&fact];
                Some(
                    Reason::new(Code::Changed, format!("{path} {what}{detail}"))
                        .about(path.clone()),
                )
            });
        }
    }

    /// Gives each test that reaches one of `facts` a reason, with the way to it.
    fn by_facts(
        &mut self,
        facts: &[FactId],
        reach: Reach,
        mut reason: impl FnMut(FactId, &TestEntry) -> Option<Reason>,
    ) {
        let graph = self.graph;
        let only_a_look = reach == Reach::Lookers;
        let mut marked = vec![false; graph.facts.len()];
        facts.iter().for_each(|fact| marked[*fact as usize] = true);
        let holders = graph.holders(&marked);
        // A file's size or mode matters to the test that looked, not to all that came after it.
        let holds = |scope: &ScopeId| {
            holders[*scope as usize].is_some()
                && !(only_a_look && graph.scope(*scope).kind == ScopeKind::Process)
        };
        let seeds = Vec::from_iter((0..graph.scopes.len() as ScopeId).filter(holds));
        let shields = match reach {
            Reach::UnwatchedUsers(source) => programs::shields(graph, source, &seeds),
            _ => HashSet::new(),
        };
        let follow = |user, used: &Use| match used.relation {
            Relation::Floor | Relation::Launcher => !only_a_look,
            Relation::Origin(_) => !shields.contains(&user),
            _ => true,
        };
        let mut trails = Trails::new(graph, graph.spread(seeds, follow));
        self.add(|test| {
            let fact = holders[trails.seed(test.scope)? as usize]?;
            Some(trails.explain(reason(fact, test)?, test.scope, graph.fact(fact)))
        });
    }

    fn by_configuration(&mut self) {
        let (graph, Question { config, project, changes, .. }) = (self.graph, self.question);
        let named = |patterns: &crate::config::Tests, test: &TestEntry| {
            patterns.matches(&test.name.id) || patterns.matches(&test.name.label())
        };
        self.add(|test| {
            named(&config.always_run, test)
                .then(|| Reason::new(Code::AlwaysRun, "rtrace.toml says that it always runs"))
        });
        let mut by_inputs =
            |paths: &crate::config::Paths, code, applies: &dyn Fn(&TestEntry) -> bool| {
                for input in inputs::Input::all(paths, project, changes) {
                    self.add(|test| {
                        let path =
                            input.change_since(graph.recording(test)).filter(|_| applies(test))?;
                        let message =
                            format!("{path} may have changed, and rtrace.toml makes it an input");
                        Some(Reason::new(code, message).about(path))
                    });
                }
            };
        by_inputs(&config.select_all, Code::SelectAll, &|_| true);
        for entry in &config.test {
            by_inputs(&entry.inputs, Code::Input, &|test| named(&entry.ids, test));
        }
        for service in &config.service {
            let is_it = |note: &Note| {
                note.code == Note::CONNECTION && service.addresses.matches(&note.subject)
            };
            let connects = |scope: &ScopeId| graph.scope(*scope).contents.notes.iter().any(is_it);
            let hops =
                graph.spread((0..graph.scopes.len() as ScopeId).filter(connects), |_, _| true);
            by_inputs(&service.inputs, Code::Input, &|test| hops[test.scope as usize].is_some());
        }
    }

    /// A runner that answers from its cache touches nothing, which proves nothing.
    fn by_empty_trace(&mut self) {
        let graph = self.graph;
        let is_project_use =
            |fact: &Fact| is_use(fact.kind) && Project::is_inside(graph.path(fact.path));
        self.add(|test| {
            let empty = test.is_whole_command()
                && !graph.facts_of(test.scope).any(|f| is_project_use(graph.fact(f)));
            empty.then(|| {
                Reason::new(
                    Code::Incomplete,
                    "it used no file of the project, so it may not have run",
                )
            })
        });
    }
}

/// Those of some looks at data that a module on the floor made. It may keep the size.
fn looks_of_shared_code(graph: &Graph, mut looks: HashSet<FactId>) -> HashSet<FactId> {
    if looks.is_empty() {
        return looks;
    }
    let sources: HashSet<_> =
        graph.facts.iter().filter(|it| it.code.is_some()).map(|it| it.path).collect();
    looks.retain(|fact| !sources.contains(&graph.fact(*fact).path));
    let is_process = |scope: &&Scope| scope.kind == ScopeKind::Process;
    let timelines = graph.scopes.iter().filter(is_process).flat_map(|scope| &scope.contents.uses);
    let shared = timelines.filter(|used| {
        used.relation == Relation::Floor && graph.scope(used.scope).kind == ScopeKind::Module
    });
    shared.flat_map(|used| graph.facts_of(used.scope)).filter(|fact| looks.contains(fact)).collect()
}

impl Question<'_> {
    /// The key in a context of the digest of the command's secrets.
    pub const SECRETS: &'static str = "secrets";

    fn ignores(&self, path: &[u8]) -> bool {
        self.ignore_outside && !Project::is_inside(path)
            || self.config.ignore.matches(path.as_bytes())
    }
}
