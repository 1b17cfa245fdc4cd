//! The package managers, which run a package's program or one of the project's scripts.

use bstr::{BString, ByteSlice};
use rtrace_collector::Role;
use rtrace_model::is_named;
use rtrace_tracer::Exec;

use super::plugin::words_after;
use super::{command, package};
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::Stays;
use crate::shared::command::launchers::{Flags, Launcher, SearchPlace, launcher};
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::paths::file_name;

pub const MANAGERS: &str = "npm|npx|npm-cli.js|npx-cli.js|pnpm*|pnpx*|yarn*|corepack";
/// They go on to no test, and tell it nothing but through the files that they write.
const CHECKERS: &str = "eslint|eslint.js|prettier|prettier.cjs|tsc|tsgo|vue-tsc|biome|oxlint|oxfmt|\
    xo|standard|tslint|stylelint|tsd|knip|publint|attw";
const INSTALLS: &str = "i|install|install-*|ic|it|ci|cit|clean-install*|add|up|update|upgrade|dedupe|\
    rebuild|link|remove|rm|uninstall|pack|publish|version|pkg|list|ls|info|view|dlx|deploy|focus";

const NPX: Flags = &[
    (Stays, Nothing, "-y --yes --no --no-install --offline --prefer-offline -q --quiet"),
    (Stays, One, "-p --package"),
];

pub const LAUNCHERS: &[Launcher] = &[
    launcher("npx", SearchPlace::InPackages, NPX),
    launcher("pnpm exec", SearchPlace::InPackages, &[]),
    launcher("pnpm", SearchPlace::InScripts(has_script), &[]),
    launcher("yarn run", SearchPlace::InScripts(has_script), &[]),
    launcher("yarn", SearchPlace::InScripts(has_script), &[]),
];

fn script(name: &[u8], start: &StartingPoint) -> Option<serde_json::Value> {
    let package: serde_json::Value = serde_json::from_slice(&start.nearest(package::FILE)?).ok()?;
    Some(package["scripts"][&*name.to_str_lossy()].clone())
}

fn has_script(name: &[u8], start: &StartingPoint) -> bool {
    script(name, start).is_none_or(|it| !it.is_null())
}

pub fn words_of_manager(exec: &Exec) -> Option<&[BString]> {
    let is_run = exec.arguments.get(1).is_some_and(|word| is_named(word, "--run|--run=*"));
    let of_node =
        (is_run && file_name(&exec.arguments[0]) == b"node").then(|| &exec.arguments[1..]);
    // With a pattern, pnpm runs every script that matches.
    let is_pattern = |word: &BString| word.starts_with(b"/") && word.ends_with(b"/");
    of_node.or_else(|| words_after(exec, MANAGERS)).filter(|words| !words.iter().any(is_pattern))
}

/// Then every field of `package.json` and all of the lock file may count.
pub fn installs(words: &[BString]) -> bool {
    let own = words.iter().take_while(|word| !is_named(word, "run|run-script|exec|test|--"));
    words.iter().all(|word| word.starts_with(b"-"))
        || own.into_iter().any(|it| is_named(it, INSTALLS))
}

/// A script whose last command is a runner, which gets the words after the script's name.
pub struct Scripts;

impl Runner for Scripts {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        words_after(exec, CHECKERS).map(|_| Role::Discovery)
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        start.starts(program, "npm|pnpm|yarn", &["#!"]).then_some(())?;
        let is_npm = file_name(program) == b"npm";
        let at = usize::from(words.first()? == "run");
        let name = words.get(at).filter(|name| at == 1 || !is_npm || *name == "test")?;
        let given = match &words[at + 1..] {
            [dashes, rest @ ..] if dashes == "--" => rest.get(..).filter(|_| is_npm)?,
            rest => rest.get(..).filter(|_| !is_npm || rest.is_empty())?,
        };
        let script = script(name, start)?;
        let last = script.as_str()?.rsplit("&&").next()?;
        last.bytes().all(|it| !b"|;&<>$`#()\\".contains(&it)).then_some(())?;
        let is_prefix =
            |word: &&str| word.contains('=') || is_named(word.as_bytes(), "cross-env|c8|nyc");
        let own = Vec::from_iter(last.split_whitespace().skip_while(is_prefix).map(BString::from));
        let kept = |words: &[BString]| command::of_any_runner(own.first()?, &words[1..], start);
        let (alone, both) = (kept(&own)?, kept(&[&own, given].concat())?);
        let more = both.words.strip_prefix(&alone.words[..])?;
        let dashes = Vec::from_iter((is_npm && !more.is_empty()).then(|| "--".into()));
        let words = [&words[..=at], &dashes, more].concat();
        Some(KeptWords { words, filtered: both.filtered && more.len() < given.len() })
    }
}
