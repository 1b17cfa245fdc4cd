//! What must stay the same in a command for a recording to speak for it.

mod cargo;
pub(crate) mod flags;
mod go;
mod java;
mod jest;
pub(crate) mod nextest;
mod node;
mod pytest;
mod unittest;

use bstr::BString;

pub use self::flags::Essence;
use crate::{ctest, gtest};

/// The command less its runner's filter, shard and reporting flags.
pub fn essence(command: &[BString]) -> Essence {
    let runners = [
        ctest::essence,
        gtest::essence,
        java::of,
        go::essence,
        jest::essence,
        node::essence,
        nextest::essence,
        cargo::essence,
        pytest::essence,
        unittest::essence,
    ];
    let known = runners.iter().find_map(|essence| essence(command));
    known.unwrap_or_else(|| Essence { words: command.to_vec(), filtered: false })
}
