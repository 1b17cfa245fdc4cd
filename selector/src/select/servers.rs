//! Servers outside the run that `rtrace.toml` does not declare. Nothing says what such a server
//! has read. `docs/selection.md` states the rule.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use bstr::{BStr, BString, ByteSlice};
use hashbrown::HashSet;
use rtrace_model::*;

use super::question::Question;
use super::reason::{Reason, ReasonCode};
use super::selector::Selector;
use super::status::{PathStatus, folders};
use crate::config::{Config, Pattern, ServiceInputs};

/// The usual ports of PostgreSQL, MySQL, SQL Server, Oracle, MongoDB, Cassandra, Redis, memcached,
/// RabbitMQ, Kafka and Elasticsearch.
const STOCK_PORTS: [&str; 11] =
    ["5432", "3306", "1433", "1521", "27017", "9042", "6379", "11211", "5672", "9092", "9200"];
const STOCK_SOCKETS: &[u8] =
    b".s.PGSQL.*|mysql*.sock|mariadb*.sock|mongodb-*.sock|redis*.sock|valkey*.sock|memcached*.sock";

/// Whether a stock database or cache is at this address, which runs none of the project's code.
pub fn is_stock(address: &[u8]) -> bool {
    match address.starts_with(b"/") {
        true => name_matches(split_path(address).1, Some(STOCK_SOCKETS)),
        false => address
            .rsplit_once_str(":")
            .is_some_and(|(_, port)| STOCK_PORTS.iter().any(|it| it.as_bytes() == port)),
    }
}

/// The addresses of the undeclared servers, each with the scopes that connected to it.
pub fn undeclared<'a>(
    graph: &'a Graph,
    project: &Project,
    config: &Config,
) -> BTreeMap<&'a BStr, Vec<ScopeId>> {
    // Inputs that all lead nowhere are a slip, or have moved.
    let exists = |input: &Pattern| project.locate(input.fixed_folder().as_bytes()).exists();
    let is_sound =
        |it: &&ServiceInputs| it.inputs.is_empty() || it.inputs.patterns().iter().any(exists);
    let declared = Vec::from_iter(config.service.iter().filter(is_sound));
    let mut servers: BTreeMap<&BStr, Vec<ScopeId>> = BTreeMap::new();
    for (scope, id) in graph.scopes.iter().zip(0..) {
        let is_own = |address: &BString| {
            let mut notes =
                graph.recordings[scope.recording as usize].ending.iter().flat_map(|it| &it.notes);
            notes.any(|note| note.code == Note::SERVED && note.subject == *address)
        };
        for Note { code, subject } in &scope.contents.notes {
            if code == Note::CONNECTION
                && !is_own(subject)
                && !declared.iter().any(|service| service.addresses.matches(subject))
            {
                servers.entry(subject.as_ref()).or_default().push(id);
            }
        }
    }
    servers
}

impl Selector<'_> {
    pub(super) fn by_outside_servers(&mut self, status: &PathStatus) {
        let (graph, question) = (self.graph, self.question);
        let servers = undeclared(graph, question.project, question.config);
        if servers.is_empty() {
            return;
        }
        let used = used_paths(graph);
        let mut changes = BTreeMap::new();
        for (address, scopes) in servers {
            let hops = graph.spread(scopes, |_, _| true);
            // What tests read says nothing of a schema, which a database reads too.
            let may_matter = |path: &&BString| {
                !is_stock(address) || !used.contains(path.as_bstr()) || path.ends_with(b".sql")
            };
            let mut reasons = BTreeMap::new();
            let mut reason = |recording: RecordingId| {
                let changed = changes.entry(recording).or_insert_with(|| {
                    changed_files(question, status, &graph.recordings[recording as usize])
                });
                let server = format!("the server at {address}, which rtrace.toml does not declare");
                let Some(changed) = changed else {
                    let cause = format!(
                        "it talked to {server}, and without version control nothing says what has changed"
                    );
                    return Some(Reason::new(ReasonCode::Server, cause));
                };
                let path = changed.iter().find(may_matter)?;
                Some(
                    Reason::new(
                        ReasonCode::Server,
                        format!("{path} changed, and may be an input of {server}"),
                    )
                    .about(path.clone()),
                )
            };
            self.add(|test| {
                hops[test.scope as usize]?;
                reasons.entry(test.recording).or_insert_with(|| reason(test.recording)).clone()
            });
        }
    }
}

/// The files whose content some recorded test used.
fn used_paths(graph: &Graph) -> HashSet<&BStr> {
    let routes = graph.reach(graph.tests.iter().map(|test| test.scope));
    let sets = HashSet::<SetId>::from_iter(
        routes.iter().flat_map(|it| graph.scope(it.scope).contents.sets.iter().copied()),
    );
    let facts =
        sets.into_iter().flat_map(|set| graph.sets[set as usize].iter()).map(|id| graph.fact(id));
    facts.filter(|fact| is_use(fact.kind)).map(|fact| graph.path(fact.path)).collect()
}

/// The project's files that are not prose and have changed since a recording. `None` if that cannot be told.
fn changed_files(
    question: Question,
    status: &PathStatus,
    recording: &Recording,
) -> Option<BTreeSet<BString>> {
    let (project, changes) = (question.project, question.changes);
    let mut changed =
        BTreeSet::from_iter(changes.named.keys().chain(changes.drifted.keys()).cloned());
    if changes.compares_tree() {
        let then = recording.ending.as_ref()?.tracked.as_ref()?;
        changed.extend(then.differences(status.snapshot()?).cloned());
        let untracked = project.untracked()?;
        let is_new = |path: &BString| {
            let found = project.locate(path).symlink_metadata();
            let is_cache = || {
                [path.as_slice()]
                    .into_iter()
                    .chain(folders(path))
                    .any(|it| question.conventions.is_left_out_of_listings(&project.locate(it)))
            };
            found.is_ok_and(|it| {
                (it.ctime() as u64) * 1_000_000_000 + it.ctime_nsec() as u64 > recording.started
            }) && !status.was_written(path)
                && !is_cache()
        };
        changed.extend(untracked.into_iter().filter(is_new));
    }
    changed.retain(|path| Project::is_inside(path) && !is_prose(path) && !question.ignores(path));
    Some(changed)
}
