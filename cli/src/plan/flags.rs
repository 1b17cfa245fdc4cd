//! From the selection flags to a verdict on each test, for `select`, `run --affected` and `validate`.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use rtrace_ecosystems::NewTests;
use rtrace_model::{Graph, Part};
use rtrace_selector::config::Config;
use rtrace_selector::order::{self, Ranked};
use rtrace_selector::select::{self, Changes, Differences, Question, Verdicts};

use super::Plan;
use super::asked::Asked;
use crate::output::{near_match, say, shown};
use crate::recorder::Outside;
use crate::workspace::Workspace;
use crate::{context, progress};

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
    /// Put the selected tests in this order, where the runner allows one
    #[arg(long, value_enum)]
    order: Option<Order>,
    /// Take only the best tests that fit in this time, such as 10m. This can miss a failure
    #[arg(long, value_name = "TIME", value_parser = parse_budget)]
    budget: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    /// By the files, classes or functions that each adds, changed ones first, for each second
    Coverage,
    /// By chance of failure for each second, from the history
    Risk,
    /// For the benchmark: as risk, but no test borrows from others
    #[value(hide = true)]
    RiskAlone,
}

fn parse_budget(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(&text.to_lowercase())
        .map_err(|_| "write a time with its unit, such as 90s, 10m or 1h30m")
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
pub struct Request<'a> {
    pub workspace: &'a Workspace,
    /// Empty for a query.
    pub command: &'a [OsString],
    pub outside: Outside,
    pub all_reasons: bool,
}

impl Selecting {
    pub fn plan(&self, mut graph: Graph, request: Request) -> Result<Plan> {
        if self.cautious {
            graph.distrust_evidence();
        }
        let project = &request.workspace.project;
        context::follow_environment(&mut graph, project);
        let config = Config::read(&project.root)?;
        let changes = self.changes(&graph, request.workspace)?;
        let context = match request.command {
            [] => Vec::new(),
            command => context::of_command(project, command),
        };
        let asked = Asked {
            time: std::time::SystemTime::now(),
            config,
            changes,
            context,
            built: self.built,
            cautious: self.cautious,
            ignore_outside: request.outside == Outside::Ignore,
        };
        let question = Question { all_reasons: request.all_reasons, ..asked.question(project) };
        let (mut verdicts, change) =
            progress::during("comparing", || select::select(&graph, question));
        let selected =
            |verdicts: &Verdicts| verdicts.iter().filter(|reasons| !reasons.is_empty()).count();
        let affected = selected(&verdicts);
        let mut of_other_shards = Vec::new();
        if let Some(NewTests { shard, shards }) = self.shard {
            // Only what the checkout itself decides is the same on every machine.
            let everywhere = Question {
                context: &[],
                environment: false,
                ignore_outside: true,
                all_reasons: false,
                ..question
            };
            let certain: Vec<bool> =
                select::select(&graph, everywhere).0.iter().map(|r| !r.is_empty()).collect();
            let durations: Vec<Duration> = graph.tests.iter().map(|test| test.duration).collect();
            let assigned = select::assign_shards(&durations, &certain, shards);
            of_other_shards.extend((0..assigned.len()).filter(|at| assigned[*at] != shard));
            of_other_shards.iter().for_each(|at| verdicts[*at].clear());
            select::bring_writers(&graph, &mut verdicts);
        }
        let elsewhere = affected.saturating_sub(selected(&verdicts));
        let mut ranked = self.rank(&graph, &verdicts, &change);
        let left_out = ranked
            .as_mut()
            .zip(self.budget)
            .map(|(ranked, budget)| order::fit(&graph, ranked, budget));
        let left_out = left_out.unwrap_or_default();
        left_out.iter().for_each(|it| verdicts[it.test].clear());
        let new = self.shard.unwrap_or_default();
        // A budget was spent on the first list.
        let may_ask = !self.cautious && self.budget.is_none();
        Ok(Plan {
            asks: may_ask && select::may_spare(&graph, &change.facts, &verdicts),
            asked: Some(asked),
            graph,
            verdicts,
            ranked,
            left_out,
            change: Some(change),
            new,
            elsewhere,
            of_other_shards,
            ..Plan::default()
        })
    }

    /// Where only existing files are named, a large index need not be read whole.
    pub fn plan_from_part(&self, request: Request) -> Option<Plan> {
        let is_plain = !self.built && self.order.is_none() && self.budget.is_none();
        let paths = super::changed::existing(
            self.changed.as_ref().filter(|_| is_plain)?,
            request.workspace,
        )?;
        let graph = request.workspace.part(Part::Near(&paths)).ok()?;
        graph.tests.iter().all(|test| !test.is_whole_command()).then_some(())?;
        self.plan(graph, request).ok()
    }

    fn rank(
        &self,
        graph: &Graph,
        verdicts: &Verdicts,
        change: &Differences,
    ) -> Option<Vec<Ranked>> {
        let order = match self.order.or(self.budget.map(|_| Order::Risk))? {
            Order::Coverage => order::Order::Coverage,
            Order::Risk => order::Order::Risk { borrows: true },
            Order::RiskAlone => order::Order::Risk { borrows: false },
        };
        let selected =
            Vec::from_iter((0..verdicts.len()).filter(|test| !verdicts[*test].is_empty()));
        Some(order::rank(graph, &selected, change, order))
    }

    /// A plan for a command. Whatever is wrong, it never runs too few: it runs all, and says why.
    pub fn plan_run(&self, request: Request) -> Plan {
        let workspace = request.workspace;
        let planned = Graph::open(&workspace.indexes).map_err(anyhow::Error::from).and_then(|mut graph| {
            let (suite, recordings) = (workspace.suite_of_run(), &graph.recordings);
            graph.tests.retain(|test| recordings[test.recording as usize].suite == suite);
            let hint = || near_match(&suite, recordings.iter().map(|known| known.suite.as_slice()).filter(|known| *known != suite));
            ensure!(!graph.tests.is_empty(), "the index has no tests in the suite {}.{} Check --suite, or record them with `rtrace run`", shown(&suite), hint());
            self.plan(graph, request)
        });
        match planned {
            Ok(plan) => {
                plan.say_causes();
                plan.summarise();
                plan
            }
            Err(why) => {
                say!("running every test, because {why:#}");
                Plan { new: self.shard.unwrap_or_default(), ..Plan::default() }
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
        Ok(Changes::paths(project, super::changed::paths(given, graph, workspace)?))
    }
}
