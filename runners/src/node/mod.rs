//! The script that every Node of the run preloads, and `node --test`, which it serves itself.

use std::io;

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

impl Runner for Node {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        (start_of_test(&exec.arguments)? == 1).then_some(Role::plugged("node --test", ADVICE))
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(PLUGIN)
    }

    fn inject(&self, injection: &mut Injection, _: Occasion) -> io::Result<()> {
        injection.write("node/rtrace.cjs", include_str!("rtrace.cjs"))?;
        let script = injection.write("node/preload.cjs", include_str!("preload.cjs"))?;
        injection.prepend("NODE_OPTIONS", format!("--require={}", script.display()), " ");
        Ok(())
    }
}
