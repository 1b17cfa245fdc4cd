//! The script that every Node of the run preloads, and `node --test`, which it serves itself.

use std::io;
use std::path::PathBuf;

use bstr::BString;
use rtrace_tracer::Exec;

use crate::{Injection, Occasion, Plugin, Role, Runner, file_name};

pub(crate) struct Node;

pub(crate) const PLUGIN: Plugin = Plugin {
    name: "node",
    signs: b"node|npm|npx|yarn|pnpm|jest|package.json|*.mjs|*.cjs|*.test.js",
};
pub(crate) const ADVICE: &str = "keep rtrace's part of NODE_OPTIONS, and set RTRACE_PLUGINS=node. \
                                 Otherwise the plugin does not know this version, or this mode";

pub(crate) fn start_of_test(command: &[BString]) -> Option<usize> {
    let node = command.iter().position(|word| file_name(word) == b"node")?;
    command[node..].iter().any(|word| word == "--test").then_some(node + 1)
}

/// Coverage tools leave out what is in a `node_modules`.
pub(crate) fn write(injection: &Injection, name: &str, source: &str) -> io::Result<PathBuf> {
    injection.write(format!("node/node_modules/rtrace/{name}"), source)
}

impl Runner for Node {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        (start_of_test(&exec.arguments)? == 1).then_some(Role::plugged("node --test", ADVICE))
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(PLUGIN)
    }

    fn inject(&self, injection: &mut Injection, occasion: Occasion) -> io::Result<()> {
        write(injection, "rtrace.cjs", include_str!("rtrace.cjs"))?;
        write(injection, "thresholds.cjs", include_str!("thresholds.cjs"))?;
        write(injection, "variables.cjs", include_str!("variables.cjs"))?;
        if occasion.detail.is_some() {
            write(injection, "recording", "")?;
        }
        let script = write(injection, "preload.cjs", include_str!("preload.cjs"))?;
        injection.prepend("NODE_OPTIONS", format!("--require={}", script.display()), " ");
        Ok(())
    }
}
