//! What a process is, going by how it was started. The ecosystems say so, and attribution acts on it.

use rtrace_model::TestName;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// One test, which ends when the process does.
    Test { runner: &'static str, name: TestName },
    /// Only asked which tests there are, so no test depends on what it touches.
    Discovery,
    /// A runner that should announce itself through a plugin. If it does not, it is one test, and
    /// `advice` says what to do. `records` is a pattern for the files and folders that only hold
    /// its own notes.
    Runner { runner: &'static str, advice: &'static str, records: &'static str },
    /// Builds and starts tests that each declare their own sources, so no test depends on what it
    /// or its helpers touch.
    TestBuilder,
    /// rtrace itself, in the place of a test that it may yet skip.
    Wrapper,
    /// Starts build steps, and reads its own records of them.
    BuildTool(Steps),
    /// What it reads matters only through the files that it writes.
    BuildStep,
}

impl Role {
    pub const fn runner(runner: &'static str, advice: &'static str) -> Self {
        Self::Runner { runner, advice, records: "" }
    }
}

/// Which children of a build tool are steps, beyond compilers and linkers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Steps {
    All,
    /// Those whose output it does not capture.
    Uncaptured,
    /// No others.
    OnlyCompilers,
    /// No others. It compiles and copies in its own process, so an observer has to tell which of
    /// its accesses only serve the build.
    InProcess,
}

/// What a program does in a build. Unlike a role, this also holds inside a test.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tool {
    /// Set for a build tool.
    pub steps: Option<Steps>,
    /// It is a compiler, a linker or the like.
    pub is_step: bool,
    /// It builds tests and runs them, and names none if the build fails.
    pub builds_tests: bool,
    /// It downloads packages, so all that it gets from a web server ends up in files.
    pub downloads: bool,
    /// Any local server that it talks to does its work.
    pub has_daemon: bool,
}

impl Tool {
    /// What either says.
    pub fn or(self, other: Self) -> Self {
        Self {
            steps: self.steps.or(other.steps),
            is_step: self.is_step || other.is_step,
            builds_tests: self.builds_tests || other.builds_tests,
            downloads: self.downloads || other.downloads,
            has_daemon: self.has_daemon || other.has_daemon,
        }
    }

    pub(crate) fn role(self) -> Option<Role> {
        self.steps.map(Role::BuildTool).or(self.is_step.then_some(Role::BuildStep))
    }
}
