//! Narrow selection for Python, on each Python that `cargo xtask test` installs.

use crate::sandbox::{Ran, Sandbox, tool};

/// Makes a test for each Python from each `fn NAME(suite: &Suite)`.
macro_rules! on_each_python {
    ($($(#[$doc:meta])* fn $name:ident($suite:ident) $body:block)+) => {$(
        $(#[$doc])*
        mod $name {
            use super::*;

            fn body($suite: &Suite) $body

            mod with_tools {
                use super::*;

                #[test]
                fn python_3_9() {
                    body(&Suite::new("3.9"));
                }

                #[test]
                fn python_3_11() {
                    body(&Suite::new("3.11"));
                }

                #[test]
                fn python_3_15() {
                    body(&Suite::new("3.15"));
                }
            }
        }
    )+};
}

mod caches;
mod code;
mod declarations;
mod installed;
mod installers;
mod loading;
mod state;
mod surroundings;
mod watching;

pub struct Suite {
    project: Sandbox,
    python: String,
}

impl Suite {
    fn new(version: &str) -> Self {
        let project = Sandbox::new();
        project.write(".gitignore", "__pycache__/\n.coverage\n").write("pytest.ini", "");
        Self {
            project,
            python: tool(&format!("python-{version}/bin/python")).display().to_string(),
        }
    }

    /// Writes a Python file, less the indentation of its first line.
    fn module(&self, path: &str, source: &str) -> &Self {
        let source = source.trim_start_matches('\n');
        let indent = source.len() - source.trim_start_matches(' ').len();
        let lines = source.lines().map(|line| format!("{}\n", line.get(indent..).unwrap_or("")));
        self.project.write(path, lines.collect::<String>());
        self
    }

    fn data(&self, paths: &[&str]) -> &Self {
        self.project.files(paths);
        self
    }

    /// Commits, and records `python -m WORDS` at a detail.
    #[track_caller]
    fn record_with(&self, detail: &str, words: &str) -> Ran {
        let line = format!(
            "rtrace run --strict --replace --detail {detail} -- {} -m {words}",
            self.python
        );
        let ran = self.project.commit().sh(&line);
        self.project.selects_nothing();
        ran
    }

    #[track_caller]
    fn record(&self, detail: &str) -> &Self {
        self.record_with(detail, "pytest -q -pno:cacheprovider");
        self
    }

    /// What a shell line selects, by the ends of the tests' names: `a b` for `test_a` and `test_b`.
    #[track_caller]
    fn after(&self, change: &str) -> String {
        short(self.project.selected_after(change))
    }

    /// Runs the selected tests after a change, and then takes that back.
    #[track_caller]
    fn run_after(&self, change: &str) -> Ran {
        self.project.sh(change);
        let line = format!("rtrace select -- {} -m pytest -q -pno:cacheprovider", self.python);
        let ran = self.project.try_sh(&line);
        self.project.sh("git checkout -q .; git clean -fdq -e .rtrace");
        ran
    }

    #[track_caller]
    fn after_edit_of(&self, path: &str) -> String {
        self.after(&format!("echo more >> {path}"))
    }
}

fn short(ids: Vec<String>) -> String {
    let mut names = Vec::from_iter(ids.iter().map(|id| id.rsplit_once("test_").unwrap().1));
    names.sort_unstable();
    names.join(" ")
}
