//! The script that every Node of the run preloads, and `node --test`, which it serves itself.

use std::io;

use bstr::BString;
use rtrace_collector::Role;
use rtrace_tracer::Exec;

use super::command;
use super::plugin::{ADVICE, PLUGIN, Scripts, scripts, write};
use crate::shared::additions::Addition;
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::paths::file_name;
use crate::shared::signs::Plugin;

const SCRIPTS: Scripts = scripts!("": "code.cjs", "coverage.cjs", "files.cjs", "loads.cjs", "maps.cjs",
    "native.cjs", "node-test.cjs", "rtrace.cjs", "thresholds.cjs", "variables.cjs");

pub struct Node;

fn start_of_test(command: &[BString]) -> Option<usize> {
    let node = command.iter().position(|word| file_name(word) == b"node")?;
    command[node..].iter().any(|word| word == "--test").then_some(node + 1)
}

impl Runner for Node {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        (start_of_test(&exec.arguments)? == 1).then_some(Role::runner("node --test", ADVICE))
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(PLUGIN)
    }

    fn inject(&self, injection: &mut Injection, options: RunOptions) -> io::Result<()> {
        for (name, text) in SCRIPTS {
            write(injection, name, text)?;
        }
        if options.detail.is_some() {
            write(injection, "recording", "")?;
        }
        let script = write(injection, "preload.cjs", include_str!("preload.cjs"))?;
        injection.prepend("NODE_OPTIONS", format!("--require={}", script.display()), " ");
        Ok(())
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        start.starts(program, "node|nodejs", &[]).then(|| command::kept_words(words, start))?
    }

    fn additions(&self) -> &'static [Addition] {
        const ALL: &[Addition] = &[Addition::beside("NODE_OPTIONS", " ")];
        ALL
    }
}
