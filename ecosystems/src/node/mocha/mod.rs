//! Mocha, in series or in parallel. The script that Node preloads loads the plugin.

pub mod command;

use super::plugin::{Served, scripts};

pub const RUNNER: Served = Served {
    name: "Mocha",
    programs: command::NAMES,
    signs: command::SIGNS,
    kept_words: command::kept_words,
    scripts: scripts!("mocha/": "mocha.cjs"),
};
