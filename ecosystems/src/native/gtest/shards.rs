//! GoogleTest's own sharding.

use bstr::{BString, ByteSlice};

use super::flags::is_on;
use crate::shared::preload::Caller;

pub const VARIABLES: [&str; 2] = ["GTEST_SHARD_INDEX", "GTEST_TOTAL_SHARDS"];

pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub fn of_this_process() -> Option<Self> {
        let [index, count] = VARIABLES.map(|name| std::env::var(name).ok()?.parse().ok());
        Some(Self { index: index?, count: count? }).filter(|it| it.index < it.count)
    }

    /// The cases that the program would leave to other shards.
    pub fn others(&self, program: &Caller, words: &[BString]) -> Option<Vec<BString>> {
        let mut list = program.again(words);
        list.args(["--gtest_list_tests", "--gtest_output="]).env_remove("GTEST_SHARD_STATUS_FILE");
        let listing = list.output().ok().filter(|output| output.status.success())?;
        let runs_disabled = is_on(words, "also_run_disabled_tests");
        let is_enabled = |name: &BString| {
            let mut parts = name.split(|byte| b"./".contains(byte));
            runs_disabled || !parts.any(|part| part.starts_with(b"DISABLED_"))
        };
        let dealt = cases(&listing.stdout).into_iter().filter(is_enabled).enumerate();
        Some(dealt.filter(|(at, _)| at % self.count != self.index).map(|(_, name)| name).collect())
    }
}

fn cases(listing: &[u8]) -> Vec<BString> {
    let (mut suite, mut names) = (None, Vec::new());
    for line in listing.lines() {
        let line = line.split_once_str("  # ").map_or(line, |(name, _)| name);
        match (line.strip_prefix(b"  "), suite) {
            (Some(case), Some(suite)) => names.push([suite, case].concat().into()),
            _ => suite = Some(line).filter(|line| line.ends_with(b".")),
        }
    }
    names
}
