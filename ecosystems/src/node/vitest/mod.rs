//! Vitest, with any of its pools that run on Node. The script that Node preloads loads the plugin.

pub mod command;

use super::plugin::{Served, scripts};

pub const RUNNER: Served = Served {
    name: "Vitest",
    programs: command::NAMES,
    signs: command::SIGNS,
    kept_words: command::kept_words,
    scripts: scripts!("vitest/": "server.cjs", "worker.cjs"),
};
