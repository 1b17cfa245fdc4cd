//! What the plugins of all runners on Node share.

use std::io;
use std::path::PathBuf;

use bstr::BString;
use rtrace_collector::Role;
use rtrace_model::is_named;
use rtrace_tracer::Exec;

use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::paths::file_name;
use crate::shared::signs::Plugin;

pub const PLUGIN: Plugin = Plugin {
    name: "node",
    signs: b"node|npm|npx|yarn|pnpm|jest|vitest|mocha|package.json|*.mjs|*.cjs|*.test.js",
};

pub const ADVICE: &str = "keep rtrace's part of NODE_OPTIONS, and set RTRACE_PLUGINS=node. \
                                 Otherwise the plugin does not know this version, or this mode";

/// Each script's path in the plugin's folder, and its text.
pub type Scripts = &'static [(&'static str, &'static str)];

/// The [`Scripts`] of these names beside the calling file.
macro_rules! scripts {
    ($folder:literal: $($name:literal),*) => {
        &[$((concat!($folder, $name), include_str!($name))),*]
    };
}
pub(super) use scripts;

/// Coverage tools leave out what is in a `node_modules`.
pub fn write(injection: &Injection, name: &str, source: &str) -> io::Result<PathBuf> {
    injection.write(format!("node/node_modules/rtrace/{name}"), source)
}

/// The words after a program of one of these names, which Node may be running.
pub fn words_after<'a>(exec: &'a Exec, names: &str) -> Option<&'a [BString]> {
    let is_node = is_named(file_name(exec.arguments.first()?), "node|nodejs");
    let mut words = exec.arguments.iter().enumerate().skip(usize::from(is_node));
    let (at, program) = words.find(|(_, word)| !word.starts_with(b"-"))?;
    is_named(file_name(program), names).then(|| &exec.arguments[at + 1..])
}

/// A runner that is a package, and that the preloaded script serves.
pub struct Served {
    pub name: &'static str,
    pub programs: &'static str,
    /// One of these is in the script that starts it.
    pub signs: &'static [&'static str],
    pub kept_words: fn(&[BString]) -> KeptWords,
    pub scripts: Scripts,
}

impl Runner for Served {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let is_node = file_name(exec.arguments.first()?) == b"node";
        words_after(exec, self.programs)
            .filter(|_| is_node)
            .map(|_| Role::runner(self.name, ADVICE))
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(PLUGIN)
    }

    fn inject(&self, injection: &mut Injection, _: RunOptions) -> io::Result<()> {
        self.scripts.iter().try_for_each(|(name, text)| write(injection, name, text).map(drop))
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        start.starts(program, self.programs, self.signs).then(|| (self.kept_words)(words))
    }
}
