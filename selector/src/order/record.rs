//! What the history says of each test.

use bstr::{BStr, BString, ByteSlice};
use hashbrown::{HashMap, HashSet};
use indexmap::IndexSet;
use rtrace_model::{Graph, History, PathId};

#[derive(Clone, Default)]
pub struct TestHistory {
    pub runs: u32,
    pub failures: u32,
    /// By the number of a file, the test's runs and failures when that had changed. Only the files
    /// that have changed now, or with which it has failed.
    pub by_file: HashMap<usize, (u32, u32)>,
    /// It has passed, and has also failed on a retry or with no change to what it depends on.
    pub is_flaky: bool,
    pub failed_last: bool,
}

/// One for each of the graph's tests. The files of `changed` have the first numbers.
pub fn records(graph: &Graph, history: &History, changed: &[BString]) -> Vec<TestHistory> {
    let mut records = vec![TestHistory::default(); graph.tests.len()];
    let mut files: IndexSet<&BStr> = changed.iter().map(|file| file.as_bstr()).collect();
    let numbers: HashMap<_, _> = history.names.iter().zip(0..).collect();
    let mut positions: HashMap<&[u8], Vec<Option<usize>>> = HashMap::new();
    for (position, test) in graph.tests.iter().enumerate() {
        let suite = positions.entry(graph.suite(test)).or_insert_with(|| vec![None; numbers.len()]);
        numbers
            .get(&test.name)
            .into_iter()
            .for_each(|number: &usize| suite[*number] = Some(position));
    }
    let runs = history.runs.iter().filter_map(|run| {
        let changed = run.changed.iter().flatten().map(|file| files.insert_full(file.as_bstr()).0);
        Some((run, positions.get(run.suite.as_slice())?, Vec::from_iter(changed)))
    });
    let runs = Vec::from_iter(runs);

    let mut failed_in: HashMap<usize, Vec<&[usize]>> = HashMap::new();
    for (run, tests, files) in &runs {
        for test in history.failed(run).filter_map(|number| tests[number]) {
            records[test].failures += 1;
            files.iter().for_each(|file| records[test].by_file.entry(*file).or_default().1 += 1);
            failed_in.entry(test).or_default().extend(run.changed.is_some().then_some(&files[..]));
        }
    }
    for (run, tests, files) in &runs {
        let failed: HashSet<usize> = history.failed(run).collect();
        let current = Vec::from_iter(files.iter().filter(|file| **file < changed.len()));
        let passed = history.passed(run).map(|number| (number, false));
        for (number, has_failed) in passed.chain(history.failed(run).map(|number| (number, true))) {
            let Some(record) = tests[number].map(|test| &mut records[test]) else { continue };
            if !has_failed && record.failures > 0 && failed.contains(&number) {
                record.is_flaky = true;
                continue;
            }
            (record.runs, record.failed_last) = (record.runs + 1, has_failed);
            current.iter().for_each(|file| record.by_file.entry(**file).or_default().0 += 1);
            for file in
                files.iter().filter(|_| record.failures > 0).filter(|file| **file >= changed.len())
            {
                record.by_file.entry(*file).and_modify(|counts| counts.0 += 1);
            }
        }
    }
    failed_in.retain(|test, _| records[*test].failures < records[*test].runs);
    for test in without_cause(graph, &files, failed_in) {
        records[test].is_flaky = true;
    }
    records
}

/// The tests that have failed in a run where none of the changed files was theirs.
fn without_cause(
    graph: &Graph,
    files: &IndexSet<&BStr>,
    failed_in: HashMap<usize, Vec<&[usize]>>,
) -> Vec<usize> {
    if failed_in.is_empty() {
        return Vec::new();
    }
    let numbers = Vec::from_iter(graph.paths.iter().map(|path| files.get_index_of(path)));
    let known: HashSet<usize> = numbers.iter().flatten().copied().collect();
    let mut in_set: HashMap<u32, Vec<usize>> = HashMap::new();
    let mut has_no_cause = |(test, runs): &(usize, Vec<&[usize]>)| {
        let mut own = HashSet::new();
        for route in graph.reach([graph.tests[*test].scope]) {
            for set in &graph.scope(route.scope).contents.sets {
                let paths = graph.sets[*set as usize].iter().map(|fact| graph.fact(fact).path);
                let find = || paths.filter_map(|path: PathId| numbers[path as usize]).collect();
                own.extend(in_set.entry(*set).or_insert_with(find).iter().copied());
            }
        }
        // A file that the index does not know may be a new member of a folder that the test lists.
        runs.iter()
            .any(|files| files.iter().all(|file| known.contains(file) && !own.contains(file)))
    };
    failed_in.into_iter().filter(|it| has_no_cause(it)).map(|(test, _)| test).collect()
}
