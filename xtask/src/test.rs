//! `cargo xtask test`.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell::{Run, build_rtrace, cargo, is_root};
use crate::tools;

/// The tests that only root can run, as a nextest filter.
const PRIVILEGED: &str = "package(rtrace-tests) & test(/(^|::)(ebpf|as_root)(::|$)/)";

/// Install the test tools and run every test.
#[derive(clap::Args)]
pub struct Test {
    /// Run only the tests whose names contain one of these, and no doctests.
    filters: Vec<String>,
}

impl Test {
    pub fn execute(self) -> Result<()> {
        tools::debian(tools::TEST_PACKAGES)?;
        tools::python()?;
        tools::runners()?;
        tools::NEXTEST.install_if_missing()?;
        build_rtrace()?;
        if self.filters.is_empty() {
            cargo().args(["test", "--locked", "--workspace", "--doc", "--quiet"]).run()?;
        }

        let mut nextest = cargo();
        nextest.args(["nextest", "run", "--locked", "--workspace", "--no-fail-fast"]);
        nextest.args(&self.filters);
        if is_root() {
            let ignored = self.list(&["--run-ignored", "only"])?;
            ensure!(ignored.is_empty(), "no test may be ignored:\n  {}", ignored.join("\n  "));
            return nextest.run();
        }
        let skipped = self.list(&["--filterset", PRIVILEGED])?;
        eprintln!("Skipping {} tests that need root:\n  {}", skipped.len(), skipped.join("\n  "));
        nextest.args(["--filterset", &format!("not ({PRIVILEGED})")]).run()?;
        eprintln!("Skipped {} tests that need root. They are named above the run.", skipped.len());
        Ok(())
    }

    fn list(&self, choice: &[&str]) -> Result<Vec<String>> {
        let list = ["nextest", "list", "--locked", "--workspace", "--message-format", "json"];
        let listing = cargo().args(list).args(choice).args(&self.filters).read()?;
        let listing: Value = serde_json::from_str(&listing)?;
        let suites = listing["rust-suites"].as_object().context("nextest listed no suites")?;
        let cases = suites.values().filter_map(|suite| suite["testcases"].as_object()).flatten();
        let chosen = cases.filter(|(_, case)| case["filter-match"]["status"] == "matches");
        Ok(chosen.map(|(name, _)| name.clone()).collect())
    }
}
