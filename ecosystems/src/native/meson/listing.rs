//! The tests of a build folder, as Meson's introspection and its log give them.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use bstr::{BString, ByteSlice};
use rtrace_model::Outcome;
use serde::Deserialize;

use crate::shared::paths::text_of;

pub const UNIT: &str = "meson";

#[derive(Deserialize)]
pub struct Test {
    name: String,
    cmd: Vec<BString>,
    env: BTreeMap<String, String>,
    /// Each is the project's name, and perhaps `:` and that of a suite.
    suite: Vec<String>,
    workdir: Option<String>,
    #[serde(default)]
    pub protocol: String,
}

pub fn read(build: &Path) -> io::Result<Vec<Test>> {
    Ok(serde_json::from_slice(&std::fs::read(build.join("meson-info/intro-tests.json"))?)?)
}

/// A default set-up may bring a wrapper, beside which Meson takes no other.
pub fn has_setups(build: &Path) -> bool {
    let files =
        std::fs::read(build.join("meson-info/intro-buildsystem_files.json")).unwrap_or_default();
    let files: Vec<String> = serde_json::from_slice(&files).unwrap_or_default();
    files
        .iter()
        .filter_map(|it| text_of(it.as_ref()))
        .any(|it| it.contains("exe_wrapper") && it.contains("is_default"))
}

impl Test {
    /// As `meson test` takes it.
    pub fn id(&self) -> String {
        let project = self.suite.first().and_then(|it| it.split(':').next());
        format!("{}:{}", project.unwrap_or_default(), self.name)
    }

    pub fn command(&self) -> Vec<BString> {
        let report = Path::new(self.workdir.as_deref().unwrap_or_default()).join(&self.name);
        let flag = (self.protocol == "gtest")
            .then(|| format!("--gtest_output=xml:{}.xml", report.display()));
        self.cmd.iter().cloned().chain(flag.map(Into::into)).collect()
    }

    pub fn environment(&self) -> Vec<String> {
        self.env.iter().map(|(name, value)| format!("{name}={value}")).collect()
    }
}

/// `log` has a line of JSON for each run of a test.
pub fn verdicts<'a>(tests: &'a [Test], log: &[u8]) -> Vec<(&'a Test, Outcome)> {
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        result: String,
        command: Vec<BString>,
    }
    let of_entry = |entry: Entry| {
        let outcome = match entry.result.as_str() {
            "OK" | "EXPECTEDFAIL" => Outcome::Passed,
            "SKIP" => Outcome::Skipped,
            _ => Outcome::Failed,
        };
        let is_it = move |test: &&Test| {
            entry.name.ends_with(&test.name) && entry.command.ends_with(&test.cmd)
        };
        tests.iter().filter(is_it).map(move |test| (test, outcome))
    };
    log.lines().filter_map(|line| serde_json::from_slice(line).ok()).flat_map(of_entry).collect()
}
