//! Jest, in one process or with workers. The script that Node preloads loads the plugin.

pub mod command;

use super::plugin::{Served, scripts};

pub const RUNNER: Served = Served {
    name: "Jest",
    programs: command::NAMES,
    signs: command::SIGNS,
    kept_words: command::kept_words,
    scripts: scripts!("jest/": "children.cjs", "jest.cjs", "sources.cjs", "transforms.cjs", "types.cjs"),
};
