//! Hands ctest a selection, as the numbers of the tests to run.
//!
//! `-E` runs everything once its pattern is long, and `--exclude-from-file` needs CMake 3.29.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;

use bstr::BString;
use rtrace_model::TestName;

use super::command;
use super::listing::{Listing, Test};
use super::names::{name_of, unit_of_cases};
use super::unbuilt::Unbuilt;
use crate::shared::preload::Caller;
use crate::shared::selection::GivenSelection;
use crate::shared::wrapper;

/// By the tests' places in a listing.
pub struct Choice {
    runs: Vec<bool>,
    pub skipped_cases: Vec<Vec<BString>>,
}

/// A command that leaves tests out, and the tests that it runs.
pub struct Narrowed {
    pub words: Vec<BString>,
    pub tests: HashSet<BString>,
}

pub fn choose(listing: &Listing, has_cases: &[bool], given: &GivenSelection) -> Choice {
    let definitions = given.definitions();
    let mut cases: HashMap<&BString, Vec<&TestName>> = HashMap::new();
    given.known().for_each(|name| cases.entry(&name.unit).or_default().push(name));
    let mut redefined = 0;
    let mut runs = |name: &TestName, test: &Test| {
        let is_same = |then: &Vec<BString>| then.iter().any(|then| test.is_defined_as(then));
        given.meet(name) || {
            let is_redefined = definitions.get(name).is_some_and(|then| !is_same(then));
            redefined += usize::from(is_redefined);
            is_redefined
        }
    };
    let mut choice = Choice { runs: Vec::new(), skipped_cases: Vec::new() };
    let unbuilt = LazyCell::new(|| Unbuilt::of(listing));
    for (test, has_cases) in listing.tests.iter().zip(has_cases) {
        if test.command.is_empty() {
            let spared = unbuilt.as_ref().and_then(|it| it.spared_by_sources(test));
            let is_idle = spared.is_some_and(|names| names.iter().all(|name| !runs(name, test)));
            choice.runs.push(!is_idle);
            choice.skipped_cases.push(Vec::new());
            continue;
        }
        let cases = cases.get(&unit_of_cases(test)).filter(|_| *has_cases);
        let skipped = cases.into_iter().flatten().filter(|case| !runs(case, test));
        choice.skipped_cases.push(skipped.map(|case| case.id.clone()).collect());
        // A program may have new cases.
        choice.runs.push(cases.is_some() || runs(&name_of(test), test));
    }
    if redefined > 0 {
        eprintln!("rtrace: {redefined} more to run, whose CTest definition or CMake cache changed");
    }
    // A clean-up that failed, or has changed, can only be judged by what its fixture's users leave.
    let chosen =
        listing.tests.iter().zip(&choice.runs).filter(|(it, runs)| **runs && !it.is_disabled());
    for at in Vec::from_iter(chosen.flat_map(|(test, _)| test.cleaned.iter().copied())) {
        choice.runs[at] = true;
        choice.skipped_cases[at].clear();
    }
    let mut queue = Vec::from_iter((0..choice.runs.len()).filter(|at| choice.runs[*at]));
    while let Some(at) = queue.pop() {
        let test = &listing.tests[at];
        let others = test.needs.iter().chain(&test.cleaners).filter(|_| !test.is_disabled());
        queue.extend(others.filter(|other| !std::mem::replace(&mut choice.runs[**other], true)));
    }
    choice
}

/// `None` if every test runs.
pub fn narrow(
    ctest: &Caller,
    words: &[BString],
    listing: &Listing,
    choice: &Choice,
) -> Option<Narrowed> {
    if !choice.runs.contains(&false) {
        return None;
    }
    let chosen = listing.tests.iter().zip(&choice.runs).filter(|(_, runs)| **runs);
    let narrowed = numbered(ctest, words, listing, &chosen.map(|(test, _)| &test.name).collect());
    if narrowed.is_none() {
        eprintln!("rtrace: ctest will run all its tests, because it did not take -I as expected");
    }
    narrowed
}

fn numbered(
    ctest: &Caller,
    words: &[BString],
    listing: &Listing,
    wanted: &HashSet<&BString>,
) -> Option<Narrowed> {
    // ctest counts the tests that pass its patterns, before any list or fixture has a say.
    let unlisted = command::without(words, "--tests-from-file --exclude-from-file");
    let counting = command::with(&unlisted, &[b"-I", b"1,,1", b"-FA", b"."]);
    let counted = Listing::names_only(ctest, &counting).ok()?.tests;
    let numbers = counted.iter().zip(1..).filter(|(test, _)| wanted.contains(&test.name));
    let numbers = String::from_iter(numbers.map(|(_, number)| format!(",{number}")));
    let file = wrapper::file(&format!("ctest-{}", parent_id()));
    // No test has the last number. An empty list would mean all.
    std::fs::write(&file, format!("0,0,0{numbers},{}", i32::MAX)).ok()?;
    let mut words = command::with(words, &[b"-I", file.as_os_str().as_bytes()]);
    if wanted.is_empty() {
        words = command::with(&words, &[b"--no-tests=ignore"]);
    }

    // Only ctest knows what its flags and presets come to.
    let tests = Listing::names_only(ctest, &words).ok()?.tests.into_iter().map(|test| test.name);
    let tests: HashSet<BString> = tests.collect();
    let all: HashSet<&BString> = listing.tests.iter().map(|test| &test.name).collect();
    let is_right =
        wanted.iter().all(|it| tests.contains(*it)) && tests.iter().all(|it| all.contains(it));
    is_right.then_some(Narrowed { words, tests })
}
