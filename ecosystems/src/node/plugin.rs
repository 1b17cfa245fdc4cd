//! What the plugins of all runners on Node share.

use std::io;
use std::path::PathBuf;

use crate::shared::injection::Injection;
use crate::shared::signs::Plugin;

pub const PLUGIN: Plugin = Plugin {
    name: "node",
    signs: b"node|npm|npx|yarn|pnpm|jest|package.json|*.mjs|*.cjs|*.test.js",
};

pub const ADVICE: &str = "keep rtrace's part of NODE_OPTIONS, and set RTRACE_PLUGINS=node. \
                                 Otherwise the plugin does not know this version, or this mode";

/// Coverage tools leave out what is in a `node_modules`.
pub fn write(injection: &Injection, name: &str, source: &str) -> io::Result<PathBuf> {
    injection.write(format!("node/node_modules/rtrace/{name}"), source)
}
