//! CTest, which names a test in neither its arguments nor its environment.
//!
//! As ctest starts, the preloaded library has this module list the tests and announce their
//! commands. When ctest has written its log, it has this module read the verdicts.

mod command;
pub mod flags;
mod listing;
mod log;
mod names;
mod skipping;
mod unbuilt;

use std::collections::HashMap;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;

use bstr::{BString, ByteSlice};
use rtrace_collector::Role;
use rtrace_model::{Outcome, TestName};
use rtrace_tracer::Exec;

use self::command::{Purpose, only_tests};
use self::listing::{Listing, Test};
pub use self::names::UNIT;
use self::names::unit_of_cases;
use super::gtest;
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::outcomes;
use crate::shared::paths::file_name;
use crate::shared::preload::{Caller, Reply};
use crate::shared::selection::GivenSelection;
use crate::shared::wrapper::{self, Wrapper};

pub struct CTest;

/// Tells ctest's library to stay in the tests' environment.
const CASES_VARIABLE: &str = "RTRACE_CTEST_CASES";
const ADVICE: &str = "ctest ran a dashboard, or scripts that write or start programs each time, \
                      or did not load rtrace's library. Run plain ctest, keep LD_PRELOAD, and set \
                      RTRACE_PLUGINS=native";
/// `gtest_discover_tests` and its like write their files from a program, which only its own tests depend on. What
/// they say is part of each test's definition.
const RECORDS: &str =
    "Testing|*_tests.cmake|*_include.cmake|*_discovery.cmake|*_tests-*.cmake|*_include-*.cmake";

fn is_ctest(word: &[u8]) -> bool {
    matches!(file_name(word), b"ctest" | b"ctest3")
}

impl Runner for CTest {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        exec.arguments.first().filter(|program| is_ctest(program))?;
        Some(match command::purpose(&exec.arguments) {
            Purpose::Asks => Role::Discovery,
            _ => Role::Runner { runner: UNIT, advice: ADVICE, records: RECORDS },
        })
    }

    fn wrappers(&self) -> &'static [Wrapper] {
        &[
            Wrapper { name: "ctest", serve: |call| Caller::serve(call, plan) },
            Wrapper { name: "ctest-log", serve: |call| Caller::serve(call, report) },
        ]
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        start
            .starts(program, "ctest|ctest3", &["from cmake import"])
            .then(|| flags::kept_words(words))
    }
}

fn plan(ctest: &Caller, reply: &mut Reply) -> io::Result<()> {
    let words = &ctest.words;
    if words.is_empty() || !only_tests(words) {
        return Ok(());
    }
    let is_late = std::env::var_os(gtest::CTEST_VARIABLE).is_some();
    reply.set_variable(gtest::CTEST_VARIABLE, &parent_id().to_string());
    let Ok(listing) = Listing::ask(ctest, words) else {
        if is_late {
            reply.withdraw_others()
        } else {
            reply.defer()
        }
        return Ok(());
    };
    let has_cases = with_cases(&listing);
    let given = GivenSelection::after_building(UNIT.as_bytes(), true);
    let choice = given.map(|given| skipping::choose(&listing, &has_cases, &given));
    let narrowed = choice.as_ref().and_then(|it| skipping::narrow(ctest, words, &listing, it));

    reply.marker("runner", &[("name", UNIT.as_bytes())]);
    if narrowed.is_some() || flags::kept_words(&words[1..]).filtered {
        reply.marker("deselected", &[("name", UNIT.as_bytes())]);
    }
    for (at, test) in listing.tests.iter().enumerate() {
        if narrowed.as_ref().is_some_and(|narrowed| !narrowed.tests.contains(&test.name)) {
            continue;
        }
        announce(&listing, test, has_cases[at], reply);
        if has_cases[at] {
            let skipped = choice.as_ref().map(|choice| choice.skipped_cases[at].as_slice());
            gtest::leave_order(&test.command, &unit_of_cases(test), skipped)?;
        }
    }
    let folder = words
        .windows(2)
        .find(|pair| pair[0] == "--test-dir")
        .map(|pair| pair[1].to_path_lossy().into_owned());
    let log =
        std::path::absolute(folder.unwrap_or_default().join("Testing/Temporary/LastTest.log.tmp"))?;
    outcomes::report(&wrapper::file(""), "log", &[("file", log.as_os_str().as_bytes())]);
    reply.withdraw_others();
    if has_cases.contains(&true) {
        reply.set_variable(CASES_VARIABLE, "1");
    }
    reply.restart(narrowed.iter().flat_map(|it| &it.words).map(|word| word.as_slice()));
    Ok(())
}

/// Which tests are a whole GoogleTest program, whose cases can stand in for them.
fn with_cases(listing: &Listing) -> Vec<bool> {
    let mut uses: HashMap<&[BString], usize> = HashMap::new();
    listing.tests.iter().for_each(|test| *uses.entry(&test.command).or_default() += 1);
    let mut is_needed = vec![false; listing.tests.len()];
    listing.tests.iter().flat_map(|test| &test.needs).for_each(|at| is_needed[*at] = true);
    let mut programs = HashMap::new();
    let has_cases = |(test, is_needed): (&Test, bool)| {
        let Some(program) = test.command.first() else { return false };
        test.goes_by_status()
            && !(is_needed || test.is_fixture() || uses[test.command.as_slice()] > 1)
            && !gtest::names_one_case(&test.command)
            && *programs.entry(program.clone()).or_insert_with(|| gtest::is_linked_into(program))
    };
    listing.tests.iter().zip(is_needed).map(has_cases).collect()
}

fn announce(listing: &Listing, test: &Test, has_cases: bool, reply: &mut Reply) {
    let judge = match test.goes_by_status() {
        _ if test.is_disabled() => "disabled",
        true if has_cases => "cases",
        true => "status",
        false => "runner",
    };
    let needs = test.needs.iter().map(|at| &listing.tests[*at].name);
    reply.marker(
        "expect",
        &[
            ("unit", UNIT.as_bytes()),
            ("id", &test.name),
            ("command", &bstr::join("\0", &test.command)),
            ("folder", test.true_folder().unwrap_or_default().as_os_str().as_bytes()),
            ("environment", &bstr::join("\0", test.environment())),
            ("needs", &bstr::join("\0", needs)),
            ("definition", test.definition.as_bytes()),
            ("judge", judge.as_bytes()),
            ("skip-status", test.skip_status().unwrap_or_default().as_bytes()),
        ],
    );
}

/// The tests that have failed in a part of ctest's log.
pub fn failures(log: &[u8]) -> impl Iterator<Item = TestName> {
    let failed = log::verdicts(log).into_iter().filter(|(_, outcome)| *outcome == Outcome::Failed);
    failed.map(|(name, _)| TestName { unit: UNIT.into(), id: name.into() })
}

fn report(ctest: &Caller, reply: &mut Reply) -> io::Result<()> {
    let path = ctest.words.first().ok_or(io::ErrorKind::InvalidInput)?;
    for (name, outcome) in log::verdicts(&std::fs::read(path.to_path_lossy())?) {
        let outcome = outcome.name().as_bytes();
        reply.marker("verdict", &[("unit", UNIT.as_bytes()), ("id", name), ("outcome", outcome)]);
    }
    Ok(())
}
