//! From the selection flags to a verdict on each test, for `select`, `run --affected` and `validate`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bstr::BString;
use clap::Args;
use rtrace_index::internal::{Graph, Note, Project, TestEntry, TestName, is_use};
use rtrace_runners::{Detail, Injection, NewTests, Selection};
use rtrace_selector::config::Config;
use rtrace_selector::select::{self, Changes, Code, Question, Reason, Verdicts};

use crate::context;
use crate::output::{count, near_match, say, shown};
use crate::recorder::Outside;
use crate::summary::some_of;
use crate::workspace::Workspace;

/// The flags of every command that selects.
#[derive(Args)]
#[group(id = "selecting")]
#[command(next_help_heading = "Selection")]
pub struct Selecting {
    /// Suppose that these paths changed, and no others. `-` reads a list from standard input
    #[arg(long, value_name = "PATH", num_args = 0.., conflicts_with = "diff")]
    changed: Option<Vec<OsString>>,
    /// Take the changes of A..B, of A...B, or of one commit and all since
    #[arg(long, value_name = "RANGE")]
    diff: Option<String>,
    /// The build is fresh, so judge compiled code with no origin by its bytes alone
    #[arg(long)]
    built: bool,
    /// Trust no plugin's evidence: a test depends on all that its process had touched
    #[arg(long)]
    cautious: bool,
    /// Take part K of N, split by recorded duration
    #[arg(long, value_name = "K/N", value_parser = parse_shard)]
    shard: Option<NewTests>,
}

fn parse_shard(text: &str) -> Result<NewTests, &'static str> {
    let numbers = text.split_once('/').and_then(|(k, n)| Some((k.parse().ok()?, n.parse().ok()?)));
    let shard = numbers.filter(|(shard, shards)| (1..=*shards).contains(shard));
    shard
        .map(|(shard, shards)| NewTests { shard, shards })
        .ok_or("write K/N with K from 1 to N, such as 2/4")
}

/// What is asked, beyond the flags.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub workspace: &'a Workspace,
    /// Empty for a query.
    pub command: &'a [OsString],
    pub outside: Outside,
    pub all_reasons: bool,
}

pub struct Plan {
    pub graph: Graph,
    pub verdicts: Verdicts,
    new: NewTests,
    /// How many affected tests are left to other shards.
    elsewhere: usize,
}

impl Selecting {
    pub fn plan(&self, mut graph: Graph, occasion: Occasion) -> Result<Plan> {
        if self.cautious {
            graph.distrust_evidence();
        }
        let project = &occasion.workspace.project;
        let config = Config::read(&project.root)?;
        let changes = self.changes(&graph, occasion.workspace)?;
        let context = match occasion.command {
            [] => context::variables(&config),
            command => context::of_command(project, &config, command),
        };
        let question = Question {
            project,
            config: &config,
            changes: &changes,
            context: &context,
            built: self.built,
            cautious: self.cautious,
            ignore_outside: occasion.outside == Outside::Ignore,
            is_cache: rtrace_runners::is_cache,
            all_reasons: occasion.all_reasons,
        };
        let mut verdicts = select::select(&graph, question);
        let selected =
            |verdicts: &Verdicts| verdicts.iter().filter(|reasons| !reasons.is_empty()).count();
        let affected = selected(&verdicts);
        if let Some(NewTests { shard, shards }) = self.shard {
            // Only what the checkout itself decides is the same on every machine.
            let everywhere =
                Question { context: &[], ignore_outside: true, all_reasons: false, ..question };
            let certain: Vec<bool> =
                select::select(&graph, everywhere).iter().map(|r| !r.is_empty()).collect();
            let durations: Vec<Duration> = graph.tests.iter().map(|test| test.duration).collect();
            let assigned = select::assign_shards(&durations, &certain, shards);
            verdicts
                .iter_mut()
                .zip(assigned)
                .filter(|(_, to)| *to != shard)
                .for_each(|(reasons, _)| reasons.clear());
            select::bring_writers(&graph, &mut verdicts);
        }
        let elsewhere = affected.saturating_sub(selected(&verdicts));
        Ok(Plan { graph, verdicts, new: self.shard.unwrap_or(NewTests::ALL), elsewhere })
    }

    /// A plan for a command. Whatever is wrong, it never runs too few: it runs all, and says why.
    pub fn plan_run(&self, occasion: Occasion) -> Plan {
        let workspace = occasion.workspace;
        let planned = Graph::open(&workspace.indexes).map_err(anyhow::Error::from).and_then(|mut graph| {
            let (suite, recordings) = (workspace.suite_of_run(), &graph.recordings);
            graph.tests.retain(|test| recordings[test.recording as usize].suite == suite);
            let hint = || near_match(&suite, recordings.iter().map(|known| known.suite.as_slice()).filter(|known| *known != suite));
            ensure!(!graph.tests.is_empty(), "the index has no tests in the suite {}.{} Check --suite, or record them with `rtrace run`", shown(&suite), hint());
            self.plan(graph, occasion)
        });
        match planned {
            Ok(plan) => {
                plan.summarise();
                plan
            }
            Err(why) => {
                say!("running every test, because {why:#}");
                let new = self.shard.unwrap_or(NewTests::ALL);
                Plan { graph: Graph::default(), verdicts: Vec::new(), new, elsewhere: 0 }
            }
        }
    }

    fn changes(&self, graph: &Graph, workspace: &Workspace) -> Result<Changes> {
        let project = &workspace.project;
        let Some(given) = &self.changed else {
            return Ok(self
                .diff
                .as_ref()
                .map_or(Ok(Changes::working_tree()), |range| Changes::diff(project, range))?);
        };
        let exists = |path: &[u8]| project.locate(path).symlink_metadata().is_ok();
        let used =
            graph.facts.iter().filter(|fact| is_use(fact.kind)).map(|fact| graph.path(fact.path));
        let used: Vec<_> = used.filter(|path| Project::is_inside(path)).collect();
        ensure!(
            used.len() <= given.len() || used.iter().any(|path| exists(path)),
            "none of the index's files is under {}, so it is another project's. Check --index and --root",
            project.root.display()
        );
        let mut paths = Vec::new();
        for word in given {
            let mut list = word.as_bytes().to_vec();
            if word == "-" {
                list.clear();
                std::io::stdin().read_to_end(&mut list).context("cannot read the changed paths")?;
            } else if Path::new(word).exists() {
                // This keeps a line break or a quote in the name.
                list.push(0);
            }
            for path in select::parse_path_list(&list) {
                let path = Path::new(OsStr::from_bytes(&path));
                // Git prints paths from the root, wherever it runs. A link may stand for its target.
                let mut meanings =
                    vec![workspace.stored(path), workspace.stored(&project.root.join(path))];
                meanings.extend(
                    path.canonicalize()
                        .ok()
                        .filter(|to| to.is_file())
                        .map(|to| workspace.stored(&to)),
                );
                let is_known = |path: &BString| exists(path) || graph.paths.contains(path);
                if meanings.iter().any(is_known) {
                    meanings.retain(is_known);
                } else if given.len() == 1 && word != "-" {
                    let hint = near_match(&meanings[0], used.iter().map(|path| -> &[u8] { path }));
                    say!(
                        "{} is neither on disk nor in the index, so it counts as a new file.{hint}",
                        shown(&meanings[0])
                    );
                }
                paths.extend(meanings);
            }
        }
        Ok(Changes::paths(project, paths))
    }
}

/// Such as `40 ms`, `1.4 s`, `12 min` or `6.5 h`.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds.max(0.0) * 1000.0),
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

impl Plan {
    pub fn tests(&self) -> impl Iterator<Item = (&TestEntry, &[Reason])> {
        self.graph.tests.iter().zip(self.verdicts.iter().map(Vec::as_slice))
    }

    pub fn selection(&self) -> Selection {
        let known = self.tests().map(|(test, reasons)| (test.name.clone(), !reasons.is_empty()));
        let definitions = self.graph.tests.iter().flat_map(|test| {
            let notes = self.graph.scope(test.scope).contents.notes.iter();
            notes
                .filter(|note| note.code == Note::DEFINITION)
                .map(|note| (test.name.clone(), note.subject.clone()))
        });
        Selection { known: known.collect(), new: self.new, definitions: definitions.collect() }
    }

    /// Whether the command is itself the one test, and that test can be skipped.
    pub fn skips_command(&self, id: &BString) -> bool {
        let newest = self.graph.tests.iter().map(|test| self.graph.recording(test).started).max();
        self.tests().any(|(test, reasons)| {
            let is_newest = Some(self.graph.recording(test).started) == newest;
            test.is_whole_command() && test.name.id == *id && reasons.is_empty() && is_newest
        })
    }

    /// The recorded time of all tests, and of those that are skipped.
    pub fn seconds(&self) -> (f64, f64) {
        self.tests().fold((0.0, 0.0), |(all, skipped), (test, reasons)| {
            let seconds = test.duration.as_secs_f64();
            (all + seconds, if reasons.is_empty() { skipped + seconds } else { skipped })
        })
    }

    pub fn summarise(&self) {
        let (selected, all) =
            (self.tests().filter(|(_, reasons)| !reasons.is_empty()).count(), self.verdicts.len());
        let (seconds, saved) = self.seconds();
        let elsewhere = if self.elsewhere > 0 {
            format!(" ({} more in other shards)", self.elsewhere)
        } else {
            String::new()
        };
        say!(
            "selected {selected} of {}{elsewhere}, which saves about {} of {}. New tests run too",
            count(all, "test"),
            duration(saved),
            duration(seconds),
        );
        let mut causes: BTreeMap<&str, (usize, &Reason)> = BTreeMap::new();
        for reason in self.verdicts.iter().flatten() {
            causes.entry(&reason.cause).or_insert((0, reason)).0 += 1;
        }
        // The first that applies explains the others.
        let widest = causes
            .into_values()
            .max_by_key(|(tests, reason)| (reason.code == Code::Context, *tests));
        let Some((tests, reason)) = widest.filter(|(tests, reason)| {
            reason.code == Code::Context || *tests * 2 > all && *tests > 1
        }) else {
            return;
        };
        let cure = match (reason.code, &reason.path) {
            (Code::Changed, Some(path)) if tests >= 10 || !Project::is_inside(path) => {
                let also = if Project::is_inside(path) { "" } else { ", or pass --outside ignore" };
                format!(
                    ". If no test can depend on it, put ignore = [{:?}] in rtrace.toml{also}",
                    path.to_string()
                )
            }
            (Code::NoOrigin, _) => {
                ". Record the build with `rtrace build`, or build first and pass --built".into()
            }
            _ => String::new(),
        };
        say!("one cause selects {}: {}{cure}", count(tests, "test"), shown(&reason.cause));
    }

    /// After the command: what the runners made of the selection.
    pub fn report_run(&self, injection: &Injection) {
        let Some(seen) = injection.seen() else {
            if self.selection().skips() {
                say!(
                    "no runner took the skip list, so no test was skipped. The manual lists the runners that do. With any other, start each test with `rtrace case ID -- CMD`"
                );
            }
            return;
        };
        let known = self.selection().known;
        let new = seen.iter().filter(|name| !known.contains_key(*name)).count();
        if new > 0 {
            say!("found {}", count(new, "new test"));
        }
        let is_named =
            |test: &&TestEntry| !test.is_whole_command() && test.runner != TestEntry::UNSPLIT;
        let expected = self.graph.tests.iter().filter(is_named).map(|test| &test.name);
        let vanished: Vec<BString> =
            expected.filter(|name| !seen.contains(*name)).map(TestName::label).collect();
        if !vanished.is_empty() {
            let tests = count(vanished.len(), "recorded test");
            say!(
                "{tests} vanished, or lay outside this run: {}. `rtrace run --replace` forgets them",
                some_of(vanished)
            );
        }
    }
}

/// The plugins and, if there is one, the selection for a command.
pub fn inject(
    workspace: &Workspace,
    selection: Option<&Selection>,
    detail: Option<Detail>,
) -> Result<Injection> {
    let occasion = rtrace_runners::Occasion { root: &workspace.project.root, selection, detail };
    let injection = Injection::new(occasion).context("cannot write the plugins. Check TMPDIR")?;
    injection.warnings.iter().for_each(|warning| say!("{warning}"));
    Ok(injection)
}
