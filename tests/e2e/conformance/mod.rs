//! One scenario for every runner: record, then edit a fixture, edit a source, add a test and break
//! one. Each step checks what is selected, and what then really runs.

use std::collections::BTreeSet;
use std::fs;

use crate::sandbox::{Ran, Sandbox};

mod compiled;
mod depot;
pub mod java;
mod mixed;
mod native;
mod node;
mod python;
mod shell;

/// Makes the test `with_tools::NAME` for each row.
macro_rules! rows {
    ($($name:ident: $row:path,)+) => {
        mod with_tools {$(
            #[test]
            fn $name() {
                use super::*;
                $row.check();
            }
        )+}
    };
}

rows! {
    pytest: python::PYTEST,
    pytest_xdist: python::XDIST,
    unittest: python::UNITTEST,
    maven_surefire: java::SUREFIRE,
    gradle: java::GRADLE,
    junit_console: java::CONSOLE,
    ctest: native::CTEST,
    googletest: native::GOOGLETEST,
    googletest_under_ctest: native::GOOGLETEST_UNDER_CTEST,
    cargo_test: compiled::CARGO,
    cargo_test_with_one_thread: compiled::CARGO_WITH_ONE_THREAD,
    nextest: compiled::NEXTEST,
    go_test: compiled::GO,
    jest: node::JEST,
    jest_with_workers: node::JEST_WITH_WORKERS,
    node_test: node::NODE,
    vitest: node::VITEST,
    mocha_in_parallel: node::MOCHA,
    bats: shell::BATS,
    newest_bats: shell::NEWEST_BATS,
}

/// Only the runs of the tests have this variable, and the questions between them do not.
const SETTINGS: &str = "ignore-environment = ['RAN']\n";

/// Each test of a row's project has a token, and creates the file `$RAN/TOKEN` when it runs.
pub struct Row {
    /// Writes the project.
    pub create: fn(&Sandbox),
    /// A shell line that runs untraced before each run of the tests. May be empty.
    pub build: &'static str,
    /// The test command, as shell words.
    pub command: &'static str,
    /// Each test's token, and its ID as `select` prints it.
    pub tests: &'static [(&'static str, &'static str)],
    /// A data file whose first line is `ok`. The test with the token `reader` fails if it is not.
    pub fixture: &'static str,
    pub fixture_selects: &'static [&'static str],
    /// A shell line that changes what a source file does, and breaks no test.
    pub edit_source: &'static str,
    /// Here and below, one with `?` before it is listed, but spared once the build is done.
    pub source_selects: &'static [&'static str],
    /// A shell line that adds a test with the token `added`.
    pub add_test: &'static str,
    /// The known tests that `add_test` selects.
    pub addition_selects: &'static [&'static str],
    /// A shell line that runs the tests and leaves JUnit XML in `../reports`, if the runner can.
    pub reports: &'static str,
}

impl Row {
    fn check(&self) {
        let project = Sandbox::new();
        (self.create)(&project);
        project.write("rtrace.toml", SETTINGS).write("README.md", "A project.\n").commit();

        let (recorded, ran) = self.run(&project, "run --strict");
        recorded.exits(0);
        assert_eq!(ran, self.tests.iter().map(|(token, _)| token.to_string()).collect());
        for (_, id) in self.tests {
            let manifest = project.manifest(id);
            assert_eq!(manifest["outcome"], "passed", "{id}");
            assert!(manifest["seconds"].as_f64().unwrap() > 0.0, "{id}");
        }
        assert_eq!(project.export().len(), self.tests.len());
        project.selects_nothing();

        self.step(&project, "echo more >> README.md", &[], None);
        self.step(&project, &format!("echo more >> {}", self.fixture), self.fixture_selects, None);
        self.step(&project, self.edit_source, self.source_selects, None);
        self.step(&project, self.add_test, self.addition_selects, Some("added"));

        project.write(self.fixture, "bad\n");
        self.learn(&project);
        let (broken, _) = self.run(&project, "run --affected");
        assert!(!broken.status.success(), "{}\n{}", broken.stdout, broken.stderr);
        assert_eq!(project.manifest(self.id("reader"))["outcome"], "failed");
    }

    /// The failure of `reader` reaches the alarm and the history.
    fn learn(&self, project: &Sandbox) {
        let alarm = "--on-first-failure 'echo \"$RTRACE_FAILED_TEST\" >> ../alarm'";
        let (run, _) = self.run(project, &format!("select {alarm}"));
        assert_eq!(project.sh("cat ../alarm").lines(), [self.id("reader")], "{}", run.stderr);
        let failures = || {
            let answer = project.sh("rtrace select --order risk --format json").json();
            answer["selected"][0]["grounds"]["failures"].clone()
        };
        assert_eq!(failures(), 1);
        if !self.reports.is_empty() {
            project.try_sh(&format!("export RAN=$PWD/../ran; mkdir ../reports; {}", self.reports));
            let learned =
                project.sh(&format!("rtrace learn ../reports/*.xml --changed {}", self.fixture));
            assert!(!learned.says(", 1 failed").stderr.contains("left out"));
            assert_eq!(failures(), 2);
        }
    }

    fn id(&self, token: &str) -> &'static str {
        self.tests.iter().find(|(known, _)| *known == token).unwrap().1
    }

    fn step(&self, project: &Sandbox, change: &str, expected: &[&str], new: Option<&str>) {
        project.sh(change);
        let why = project.rtrace(&["select", "--explain"]).stdout;
        let ids: BTreeSet<String> =
            expected.iter().map(|token| self.id(token.trim_start_matches('?')).into()).collect();
        assert_eq!(BTreeSet::from_iter(project.selected(&[])), ids, "after `{change}`\n{why}");
        let (run, ran) = self.run(project, "select");
        let run = run.exits(0);
        let tokens = expected
            .iter()
            .copied()
            .filter(|it| !it.starts_with('?'))
            .chain(new)
            .map(String::from)
            .collect();
        assert_eq!(ran, tokens, "after `{change}`\n{}\n{}", run.stdout, run.stderr);
        project.sh("git reset -q --hard; git clean -fdq");
    }

    /// Builds, and runs the tests under an rtrace command. Also gives the tokens of those that ran.
    fn run(&self, project: &Sandbox, rtrace: &str) -> (Ran, BTreeSet<String>) {
        let folder = project.folder.path().join("ran");
        let start = format!("export RAN='{}'; mkdir -p \"$RAN\"", folder.display());
        project.sh(&format!("{start}\n{}\nrm -f \"$RAN\"/*", self.build));
        let run = project.try_sh(&format!("{start}\nexec rtrace {rtrace} -- {}", self.command));
        let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
        (run, names.map(|name| name.into_string().unwrap()).collect())
    }
}
