//! Which tests of a recording themselves ran changed code or used a changed file.
//!
//! This checks selection, so it shares no rule with it: it reads the recording that was made after
//! the change, where selection reads the one from before, and no configuration applies.

use std::collections::BTreeMap;

use bstr::{BStr, BString};
use hashbrown::{HashMap, HashSet};
use rtrace_model::*;
use rtrace_model::{AccessKind, Fingerprint};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    Added,
    Removed,
    Changed,
    /// A source, in nothing but its comments and layout.
    Reformatted,
}

/// What lies between two commits.
pub trait Diff {
    fn files(&self) -> &BTreeMap<BString, Edit>;

    /// If the change reaches this piece of a source, what to say of a test that ran it.
    fn changed_code(&self, path: &BStr, code: &Code) -> Option<String>;
}

/// How a fact shows a change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    /// A piece of a source.
    Code,
    /// A whole file.
    File,
    /// A whole source in which only comments differ, which is nothing to a compiler.
    Text,
    /// A name that came or went.
    Name,
}

/// One entry for each scope.
pub(super) struct Needs {
    /// Why it is needed, if it is.
    pub own: Vec<Option<String>>,
    /// Its process met the change, and the recording cannot tell whether that mattered to it.
    pub inherits: Vec<bool>,
}

pub(super) fn scopes(before: &Graph, after: &Graph, diff: &dyn Diff) -> Needs {
    let contents = Contents::of(before, after);
    let mut signs: BTreeMap<Sign, HashMap<FactId, String>> = BTreeMap::new();
    for (fact, id) in after.facts.iter().zip(0..) {
        if let Some((sign, why)) = sign(after, fact, diff, &contents) {
            signs.entry(sign).or_default().insert(id, why);
        }
    }
    let (mut own, mut inherits) = (vec![None; after.scopes.len()], vec![false; after.scopes.len()]);
    let in_pieces = HashSet::<_>::from_iter(
        after
            .facts
            .iter()
            .filter(|it| it.code.is_some() && !it.is_compiled_part())
            .map(|it| it.path),
    );
    for (sign, facts) in signs {
        // A program whose functions were watched has better evidence of such a source.
        let (cut, whole): (Vec<FactId>, Vec<FactId>) =
            facts.keys().partition(|id| in_pieces.contains(&after.fact(**id).path));
        for (ids, is_cut) in [(cut, true), (whole, false)] {
            let walk = Walk { graph: after, contents: &contents, sign, is_cut };
            let (met, inherited) = walk.from(&ids);
            inherits.iter_mut().zip(inherited).for_each(|(known, fact)| *known |= fact.is_some());
            for (known, fact) in own.iter_mut().zip(met) {
                if known.is_none() {
                    *known = fact.map(|fact| facts[&fact].clone());
                }
            }
        }
    }
    Needs { own, inherits }
}

fn sign(graph: &Graph, fact: &Fact, diff: &dyn Diff, known: &Contents) -> Option<(Sign, String)> {
    let (path, files) = (graph.path(fact.path), diff.files());
    if let Some(Code::Compiled { name, digest, .. }) = fact.code.as_deref() {
        let differs = known.parts.get(&(path, name.as_str())).is_some_and(|then| *then != digest);
        return (differs && !known.has_sources)
            .then(|| (Sign::Code, format!("it used {name} of {path}, which changed")));
    }
    if let Some(code) = &fact.code {
        return Some((Sign::Code, diff.changed_code(path, code)?));
    }
    let used = |sign, what| Some((sign, format!("it used {path}, which {what}")));
    match (fact.kind, files.get(path)) {
        (kind, Some(Edit::Added)) if is_use(kind) => used(Sign::File, "is new"),
        (kind, Some(Edit::Reformatted)) if is_use(kind) => used(Sign::Text, "changed"),
        (kind, Some(_)) if is_use(kind) => used(Sign::File, "changed"),
        (kind, None) if is_use(kind) && known.differs_unseen_by_git(graph, fact) => {
            used(Sign::File, "has other contents")
        }
        (AccessKind::Stat, Some(Edit::Added)) => {
            Some((Sign::Name, format!("it looked at {path}, which is new")))
        }
        (AccessKind::Absent, Some(Edit::Removed)) => {
            Some((Sign::Name, format!("it looked for {path}, which was removed")))
        }
        (AccessKind::List, _) if matches!(fact.fingerprint, Fingerprint::Members(_)) => {
            let is_member = |(file, edit): &(&BString, &Edit)| {
                let (folder, name) = split_path(file);
                matches!(edit, Edit::Added | Edit::Removed)
                    && folder == path
                    && name_matches(name, fact.part.as_deref())
            };
            let (file, _) = files.iter().find(is_member)?;
            Some((Sign::Name, format!("it listed {path}, where {file} came or went")))
        }
        _ => None,
    }
}

/// What the files held in the earlier recording.
struct Contents<'a> {
    before: HashMap<&'a BStr, Vec<&'a [u8; 32]>>,
    /// The generated files of the later one that came out as they had before.
    same_output: HashSet<PathId>,
    /// For each scope of the later one, whether it stands for compiled code or a resource that is as before.
    same_answer: Vec<bool>,
    /// Those that were run or loaded as code.
    programs: HashSet<PathId>,
    /// The digests of the parts of programs.
    parts: HashMap<(&'a BStr, &'a str), &'a Digest>,
    /// The later one has the functions of its programs' sources, which tell more than their parts.
    has_sources: bool,
}

impl<'a> Contents<'a> {
    fn of(earlier: &'a Graph, after: &Graph) -> Self {
        let mut before: HashMap<_, Vec<_>> = HashMap::new();
        for fact in &earlier.facts {
            if let Some(hash) = fact.fingerprint.hash() {
                before.entry(earlier.path(fact.path)).or_default().push(hash);
            }
        }
        let mut same: HashMap<PathId, bool> = HashMap::new();
        for fact in after.facts.iter().filter(|fact| is_use(fact.kind)) {
            let hashes = before.get(after.path(fact.path)).zip(fact.fingerprint.hash());
            *same.entry(fact.path).or_insert(true) &=
                hashes.is_some_and(|(then, now)| then.contains(&now));
        }
        // A folder, or a name that is missing, may have an origin too.
        after.facts.iter().for_each(|fact| _ = same.entry(fact.path).or_insert(true));
        let is_run = |fact: &&Fact| matches!(fact.kind, AccessKind::Exec | AccessKind::Load);
        let part = |fact: &'a Fact| match fact.code.as_deref()? {
            Code::Compiled { name, digest, .. } => {
                Some(((earlier.path(fact.path), name.as_str()), digest))
            }
            _ => None,
        };
        let programs = (0..after.scopes.len() as ScopeId)
            .filter(|it| after.scope(*it).kind == ScopeKind::Program);
        let mut of_programs = programs.flat_map(|it| after.facts_of(it)).map(|it| after.fact(it));
        let answers = |scope: &Scope| {
            let all = scope.contents.notes.iter().filter_map(Answer::of);
            Vec::from_iter(all.map(|it| (it.question, it.digest)))
        };
        let known = HashSet::<_>::from_iter(earlier.scopes.iter().flat_map(answers));
        let is_known = |all: Vec<_>| !all.is_empty() && all.iter().all(|it| known.contains(it));
        Self {
            same_answer: after.scopes.iter().map(answers).map(is_known).collect(),
            parts: earlier.facts.iter().filter_map(part).collect(),
            has_sources: of_programs.any(|it| it.code.is_some() && !it.is_compiled_part()),
            before,
            same_output: same.into_iter().filter(|it| it.1).map(|it| it.0).collect(),
            programs: after.facts.iter().filter(is_run).map(|fact| fact.path).collect(),
        }
    }

    /// As a submodule's file does, or a package that the setup installs in the project.
    fn differs_unseen_by_git(&self, graph: &Graph, fact: &Fact) -> bool {
        let path = graph.path(fact.path);
        let hashes = self.before.get(path).zip(fact.fingerprint.hash());
        fact.provenance != Provenance::Generated
            && Project::is_inside(path)
            && hashes.is_some_and(|(then, now)| !then.contains(&now))
    }
}

struct Walk<'a> {
    graph: &'a Graph,
    contents: &'a Contents<'a>,
    sign: Sign,
    /// The recording also has pieces of these files.
    is_cut: bool,
}

impl Walk<'_> {
    /// For each scope, one of `facts` that is its own doing, and one that it has in any way from its process.
    fn from(&self, facts: &[FactId]) -> (Vec<Option<FactId>>, Vec<Option<FactId>>) {
        let graph = self.graph;
        let mut marked = vec![false; graph.facts.len()];
        facts.iter().for_each(|fact| marked[*fact as usize] = true);
        let mut held = graph.holders(&marked);
        let kind = |scope: ScopeId| graph.scope(scope).kind;
        let mut programs = vec![None; held.len()];
        if self.sign == Sign::Name {
            // Runners and importers list folders all the time.
            let is_own = |scope| matches!(kind(scope), ScopeKind::Test | ScopeKind::Fixture);
            held.iter_mut().zip(0..).filter(|it| !is_own(it.1)).for_each(|it| *it.0 = None);
        } else if self.sign != Sign::Text {
            let made = self.spread(&held, |user, used| match used.relation {
                Relation::Origin(_) => self.changes_output(user, used),
                relation => relation != Relation::Launcher,
            });
            for (scope, user) in graph.scopes.iter().zip(0..) {
                let at = user as usize;
                programs[at] = held[at].filter(|_| scope.kind == ScopeKind::Program);
                for used in scope.contents.uses.iter().filter(|it| self.changes_output(user, it)) {
                    let fact = made[used.scope as usize];
                    held[at] = held[at].or(fact);
                    if matches!(used.relation, Relation::Origin(it) if self.contents.programs.contains(&it))
                    {
                        programs[at] = programs[at].or(fact);
                    }
                }
            }
        }
        let own = self.spread(&held, |_, used| match used.relation {
            Relation::Declared | Relation::Service => true,
            // A cache holds all the code that ran as it was filled, whether or not that mattered.
            Relation::Cache => self.sign != Sign::Code,
            _ => false,
        });
        // A test that is a part of a program runs it, though its process loaded it.
        let within = self.spread(&programs, |_, used| {
            matches!(used.relation, Relation::Declared | Relation::Service | Relation::Floor)
        });
        let inherited = self.spread(&held, |_, used| {
            !matches!(used.relation, Relation::Origin(_) | Relation::Launcher)
        });
        (own.into_iter().zip(within).map(|(own, within)| own.or(within)).collect(), inherited)
    }

    /// Whether this is the use of a generated file through which the change may come.
    fn changes_output(&self, user: ScopeId, used: &Use) -> bool {
        let scope = self.graph.scope(user);
        let has_parts = !self.contents.has_sources && scope.has_note(Note::COMPILED);
        let is_watched = (self.is_cut || has_parts) && scope.kind == ScopeKind::Program;
        matches!(used.relation, Relation::Origin(path) if !self.contents.same_output.contains(&path))
            && !is_watched
            && !self.contents.same_answer[user as usize]
    }

    /// Hands each scope's fact on to its users.
    fn spread(
        &self,
        held: &[Option<FactId>],
        follow: impl Fn(ScopeId, &Use) -> bool,
    ) -> Vec<Option<FactId>> {
        let seeds = held.iter().zip(0..).filter_map(|(fact, scope)| fact.and(Some(scope)));
        let (hops, mut facts) = (self.graph.spread(seeds, follow), held.to_vec());
        for start in 0..facts.len() {
            let (mut at, mut way) = (start, Vec::new());
            while let (None, Some(Hop::Through(used))) = (facts[at], hops[at]) {
                way.push(std::mem::replace(&mut at, used.scope as usize));
            }
            way.into_iter().for_each(|passed| facts[passed] = facts[at]);
        }
        facts
    }
}
