//! Learns on one part of the safety trial's real outcomes, and scores each order on the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result};
use serde_json::Value;

use super::rig::{Rig, median};
use super::table::{heading, three_digits};
use crate::safety::{Change, Name, Safety, Subject, Truth};
use crate::suites::{self, quietly};

/// The changes before this one are learned.
const LEARNED: usize = 66;
const SHUFFLES: u64 = 51;
const ORDERS: [&str; 8] = [
    "Random",
    "The runner's",
    "Last failed first",
    "`coverage`",
    "`risk`",
    "Hidden tests: random",
    "Hidden tests: `risk` without borrowing",
    "Hidden tests: `risk`",
];

/// Half of the tests, by a fixed choice.
fn is_hidden(test: &str) -> bool {
    test.bytes()
        .fold(0_u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()) % 65_521)
        .is_multiple_of(2)
}

/// The APFD, with each failing test as one fault, and the seconds until the first has ended.
fn score(
    order: &[String],
    failing: &BTreeSet<&String>,
    seconds: &BTreeMap<String, f64>,
) -> Option<(f64, f64)> {
    let places = Vec::from_iter((0..order.len()).filter(|at| failing.contains(&order[*at])));
    let time = order[..=*places.first()?].iter().map(|test| seconds[test]).sum();
    let mean = places.iter().map(|at| *at as f64 + 0.5).sum::<f64>() / places.len() as f64;
    Some((1.0 - mean / order.len() as f64, time))
}

pub fn measure(rig: &Rig) -> Result<()> {
    let mut scores = ORDERS.map(|_| Vec::new());
    for name in [Name::Tomlkit, Name::Sqlparse, Name::Jinja] {
        let (subject, _, changes) = Safety::truth(name)?;
        add_scores(rig, &subject, &changes, &mut scores)?;
    }
    heading(&[
        "Order",
        "Changes",
        "Mean APFD",
        "Median time to first failure",
        "Median of that over random's",
    ]);
    for (order, (title, scores_here)) in ORDERS.iter().zip(&scores).enumerate() {
        let random = &scores[if order < 5 { 0 } else { 5 }];
        let apfd = scores_here.iter().map(|it| it.0).sum::<f64>() / scores_here.len() as f64;
        let time = median(scores_here.iter().map(|it| it.1 * 1e3).collect());
        let ratio =
            median(scores_here.iter().zip(random).map(|(it, random)| it.1 / random.1).collect());
        println!(
            "| {title} | {} | {apfd:.2} | {} ms | {ratio:.2} |",
            scores_here.len(),
            three_digits(time)
        );
    }
    Ok(())
}

fn add_scores(
    rig: &Rig,
    subject: &Subject,
    changes: &[(Change, Truth)],
    scores: &mut [Vec<(f64, f64)>],
) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let rtrace = |index: &str| {
        let mut command = rig.rtrace(&subject.root);
        command.env("RTRACE_INDEX", scratch.path().join(index));
        command
    };
    let output =
        quietly(rtrace("all").args(["run", "--detail", "functions", "--"]).args(&subject.command))?;
    suites::reset(&subject.root)?;
    fs::copy(scratch.path().join("all"), scratch.path().join("half"))?;
    let index: Value =
        serde_json::from_str(&quietly(rtrace("all").args(["show", "--format", "json"]))?)?;
    let tests = index["tests"].as_array().context("the index has no tests")?.iter();
    let seconds: BTreeMap<String, f64> =
        tests.filter_map(|it| Some((it["id"].as_str()?.into(), it["seconds"].as_f64()?))).collect();

    let mut last_failed = BTreeMap::new();
    for (number, (change, truth)) in changes.iter().take(LEARNED).enumerate() {
        let ran = Vec::from_iter(
            truth.full.failed.iter().filter(|(test, _)| seconds.contains_key(*test)),
        );
        last_failed
            .extend(ran.iter().filter(|(_, failed)| **failed).map(|(test, _)| (*test, number)));
        for index in ["all", "half"].into_iter().filter(|_| !ran.is_empty()) {
            let cases = ran.iter().filter(|(test, _)| index == "all" || !is_hidden(test)).map(
                |(test, failed)| {
                    let name =
                        test.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
                    format!(
                        "<testcase name=\"{name}\">{}</testcase>",
                        if **failed { "<failure/>" } else { "" }
                    )
                },
            );
            let report = scratch.path().join("run.xml");
            fs::write(
                &report,
                format!("<testsuite name='{number}'>{}</testsuite>", String::from_iter(cases)),
            )?;
            quietly(rtrace(index).arg("learn").arg(report).args(["--changed", &change.path]))?;
        }
    }

    for (change, truth) in changes.iter().skip(LEARNED) {
        let failing =
            BTreeSet::from_iter(truth.full.failed.iter().filter(|it| *it.1).map(|it| it.0));
        change.apply(&subject.root)?;
        let ask = |index, order| -> Result<Vec<String>> {
            let listed = quietly(rtrace(index).args(["select", "-z", "--order", order]))?;
            Ok(listed.split_terminator('\0').map(String::from).collect())
        };
        let hidden = |order| {
            Ok::<_, anyhow::Error>(Vec::from_iter(
                ask("half", order)?.into_iter().filter(|it| is_hidden(it)),
            ))
        };
        let (coverage, risk, alone, borrowing) =
            (ask("all", "coverage")?, ask("all", "risk")?, hidden("risk-alone")?, hidden("risk")?);
        suites::reset(&subject.root)?;
        let mut runners = risk.clone();
        runners.sort_by_cached_key(|test| output.find(&format!("{test} ")));
        let mut failed_first = runners.clone();
        failed_first.sort_by_key(|test| std::cmp::Reverse(last_failed.get(test)));
        let random = |tests: &[String]| {
            let shuffled = (0..SHUFFLES).map(|seed| {
                let mut order = tests.to_vec();
                fastrand::Rng::with_seed(seed).shuffle(&mut order);
                score(&order, &failing, &seconds)
            });
            let (apfds, times): (Vec<_>, Vec<_>) =
                shuffled.collect::<Option<Vec<_>>>()?.into_iter().unzip();
            Some((apfds.iter().sum::<f64>() / SHUFFLES as f64, median(times)))
        };
        let of = |order: &[String]| score(order, &failing, &seconds);
        let all = [
            random(&risk),
            of(&runners),
            of(&failed_first),
            of(&coverage),
            of(&risk),
            random(&alone),
            of(&alone),
            of(&borrowing),
        ];
        scores.iter_mut().zip(all).for_each(|(scores, score)| scores.extend(score));
    }
    Ok(())
}
