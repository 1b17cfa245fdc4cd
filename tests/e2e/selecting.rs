//! Helpers for the tests of selection.

use std::fs;

use crate::sandbox::{Ran, Sandbox};

pub const PYTEST: [&str; 5] = ["python3", "-m", "pytest", "-q", "-pno:cacheprovider"];
pub const NONE: [&str; 0] = [];

impl Sandbox {
    /// What `rtrace select` prints at the end of a shell line, which may set variables. Nothing is undone.
    #[track_caller]
    pub fn selected_at_end_of(&self, line: &str) -> Vec<String> {
        self.sh(&format!("{line}\nrtrace select")).lines()
    }

    #[track_caller]
    pub fn selected(&self, flags: &[&str]) -> Vec<String> {
        self.rtrace(&[&["select"], flags].concat()).exits(0).lines()
    }

    /// What a shell line makes rtrace select. The tracked files are put back afterwards.
    #[track_caller]
    pub fn selected_after(&self, change: &str) -> Vec<String> {
        self.sh(change);
        let selected = self.selected(&[]);
        // Shown if the test fails.
        println!("{change}\n{}", self.rtrace(&["select", "--explain"]).stdout);
        self.sh("git reset -q --hard; git clean -fdq");
        selected
    }

    /// Nothing is selected now. Shows why, if something is.
    #[track_caller]
    pub fn selects_nothing(&self) {
        assert_eq!(self.rtrace(&["select", "--explain"]).exits(0).stdout, "");
    }

    /// Commits, and records `sh run.sh`, which must then select nothing.
    #[track_caller]
    pub fn suite(&self, script: &str) {
        self.write("run.sh", script).commit();
        self.rtrace(&["run", "--", "sh", "-e", "run.sh"]).exits(0);
        self.selects_nothing();
    }

    /// As `suite`, for pytest.
    #[track_caller]
    pub fn pytest_suite(&self) {
        self.write(".gitignore", "__pycache__/\n").commit();
        self.with_pytest(&["run"], &[]).exits(0);
        self.selects_nothing();
    }

    pub fn with_pytest(&self, before: &[&str], after: &[&str]) -> Ran {
        self.rtrace(&[before, &["--"], &PYTEST, after].concat())
    }

    /// A shallow clone at another path, with only the index copied.
    pub fn fresh_clone(&self) -> Self {
        let clone = Self::on(self.backend);
        clone.sh(&format!("git clone -q --depth 1 'file://{}' .", self.root.display()));
        clone.write(".rtrace/.gitignore", "*\n");
        fs::copy(self.root.join(".rtrace/index"), clone.root.join(".rtrace/index")).unwrap();
        clone
    }

    /// The reason codes of each selected test, as `ID: code code`.
    #[track_caller]
    pub fn reasons(&self, flags: &[&str]) -> Vec<String> {
        let answer =
            self.rtrace(&[&["select", "--format", "json"], flags].concat()).exits(0).json();
        let line = |test: &serde_json::Value| {
            let codes =
                test["reasons"].as_array().unwrap().iter().map(|r| r["code"].as_str().unwrap());
            format!("{}: {}", test["id"].as_str().unwrap(), codes.collect::<Vec<_>>().join(" "))
        };
        answer["selected"].as_array().unwrap().iter().map(line).collect()
    }
}
