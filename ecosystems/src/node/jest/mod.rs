//! Jest, in one process or with workers. The script that Node preloads loads the plugin.

pub mod command;

use std::io;

use bstr::BString;
use rtrace_collector::Role;
use rtrace_model::name_matches;
use rtrace_tracer::Exec;

use super::plugin;
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::paths::file_name;
use crate::shared::signs::Plugin;

pub struct Jest;

fn is_jest(word: &BString) -> bool {
    name_matches(file_name(word), Some(b"jest|jest.js"))
}

impl Runner for Jest {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let (program, rest) = exec.arguments.split_first()?;
        let script = rest.iter().find(|word| !word.starts_with(b"-"))?;
        (file_name(program) == b"node" && is_jest(script))
            .then_some(Role::runner("Jest", plugin::ADVICE))
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(plugin::PLUGIN)
    }

    fn inject(&self, injection: &mut Injection, _: RunOptions) -> io::Result<()> {
        plugin::write(injection, "transforms.cjs", include_str!("transforms.cjs"))?;
        plugin::write(injection, "jest.cjs", include_str!("jest.cjs")).map(drop)
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        start.starts(program, command::NAMES, command::SIGNS).then(|| command::kept_words(words))
    }
}
