//! Node's command line. Its flags end at the first other word, which is a script unless `--test`
//! came before.

use bstr::BString;
use rtrace_model::is_named;

use super::plugin::Served;
use super::{jest, mocha, vitest};
use crate::shared::command::KeptWords;
use crate::shared::command::StartingPoint;
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{Part, Style, Syntax, strip};
use crate::shared::paths::file_name;

const SERVED: &[Served] = &[jest::RUNNER, mocha::RUNNER, vitest::RUNNER];

pub const SYNTAX: Syntax = Syntax {
    style: Style::Words,
    is_greedy: false,
    flags: &[
        (Filters, One, "--test-name-pattern --test-skip-pattern --test-shard"),
        (Reports, One, "--test-reporter --test-reporter-destination --test-concurrency"),
        (
            Stays,
            Nothing,
            "--test --test-only --test-force-exit --test-update-snapshots --no-* --expose-gc
             --enable-source-maps --trace-warnings --experimental-vm-modules
             --experimental-test-coverage --experimental-test-module-mocks
             --experimental-strip-types --experimental-transform-types",
        ),
        (Stays, One, "-r --require --import --loader -C --conditions --env-file --test-timeout"),
    ],
};

pub fn kept_words(words: &[BString], start: &StartingPoint) -> Option<KeptWords> {
    let parts = SYNTAX.parse(words);
    // After an unknown flag, a word may be its value or the script.
    let may_end_flags = |part: &Part| match part {
        Part::Flag { .. } => false,
        Part::Unknown(words) => words.len() > 1,
        Part::Word(_) | Part::Rest(_) => true,
    };
    let (flags, rest) = parts.split_at(parts.iter().position(may_end_flags).unwrap_or(parts.len()));
    if flags.iter().any(|flag| flag.words() == ["--test"]) {
        let are_files = rest.iter().all(|part| part.word().is_some());
        let rest = match are_files {
            true => KeptWords::default(),
            false => KeptWords::whole(&Vec::from_iter(rest.iter().flat_map(Part::words).cloned())),
        };
        return Some(strip(flags, Stays).then(rest));
    }
    let script = rest.first()?.word()?;
    let is_it = |it: &&Served| {
        is_named(file_name(script), it.programs) && start.is_tool(&start.file(script), it.signs)
    };
    let first = 1 + flags.iter().map(|flag| flag.words().len()).sum::<usize>();
    Some(KeptWords::after(words, first, SERVED.iter().find(is_it)?.kept_words))
}

/// For a command in a package's script, where the packages' programs come first.
pub fn of_any_runner(
    program: &BString,
    words: &[BString],
    start: &StartingPoint,
) -> Option<KeptWords> {
    match SERVED.iter().find(|it| is_named(program, it.programs)) {
        Some(runner) => Some((runner.kept_words)(words)),
        None => kept_words(words, start).filter(|_| program == "node"),
    }
}
