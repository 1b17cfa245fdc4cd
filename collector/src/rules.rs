//! The named rules by which an access stays out of a manifest. `rtrace who --explain` shows them.
//!
//! These are the collector's own. `files/zone.rs` has the places that some of them are about. An
//! ecosystem's rules stand beside its observer.

#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    pub name: &'static str,
    /// For users, worded to follow a colon.
    pub reason: &'static str,
}

/// What becomes of one access.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// Nothing speaks against it, so it goes to whoever is running.
    Charge,
    /// Whoever decided has kept it, and charges it later if it turns out to matter.
    Defer(&'static Rule),
    Drop(&'static Rule),
}

impl Decision {
    pub fn drop_if(applies: bool, rule: &'static Rule) -> Self {
        if applies { Self::Drop(rule) } else { Self::Charge }
    }

    /// Asks the next rule, unless this one has decided.
    pub fn or_else(self, next: impl FnOnce() -> Self) -> Self {
        if self == Self::Charge { next() } else { self }
    }
}

pub const KERNEL: Rule =
    Rule { name: "kernel", reason: "the kernel's own files differ from minute to minute" };
pub const MACHINE: Rule =
    Rule { name: "machine", reason: "it describes this machine, and differs on every other" };
pub const RTRACE: Rule = Rule { name: "rtrace", reason: "it is rtrace's own" };
pub const TEMPORARY: Rule = Rule {
    name: "temporary",
    reason: "in a temporary folder, only the use of a file from before the run counts",
};
pub const TOOL_CACHE: Rule = Rule {
    name: "tool-cache",
    reason: "a tool keeps its own notes there, and git does not track them",
};
pub const RUNNER_CACHE: Rule = Rule {
    name: "runner-cache",
    reason: "the runner said that it keeps its cache there, and git does not track it",
};
pub const OUTSIDE: Rule =
    Rule { name: "outside", reason: "it is outside the root, and the run had --outside ignore" };
pub const WAY_TO_ROOT: Rule = Rule {
    name: "way-to-root",
    reason: "it leads to the root, which is elsewhere in every checkout",
};
pub const GIT: Rule = Rule {
    name: "git",
    reason: "the files of a repository differ in every clone, so only git's answers count",
};
pub const CACHE_SEARCH: Rule =
    Rule { name: "cache-search", reason: "a tool looked for its cache there, outside any test" };
pub const TEST_SEARCH: Rule = Rule {
    name: "test-search",
    reason: "the runner touched it while it searched for tests or prepared them, outside any test",
};
pub const RUNNER_RECORD: Rule =
    Rule { name: "runner-record", reason: "the runner keeps its own records there" };
pub const SCAN: Rule = Rule {
    name: "scan",
    reason: "it was only looked at or listed, in a search for tests or modules",
};
