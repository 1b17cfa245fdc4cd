//! What holds for every test binary that the target runner starts.

use std::path::Path;
use std::process::Command;

use crate::shared::additions::Additions;
use crate::shared::{preload, wrapper};

pub fn has_standard_harness(program: &Path) -> bool {
    preload::holds(program, ".rodata", "Run ignored and not ignored tests")
}

/// Lets nextest pass with every test skipped. A file of this name says that rtrace has set it.
pub const NO_TESTS: &str = "NEXTEST_NO_TESTS";

pub fn withdraw(additions: Additions, command: &mut Command) -> &mut Command {
    if wrapper::file(NO_TESTS).exists() {
        command.env_remove(NO_TESTS);
    }
    additions.withdraw(command)
}
