//! Vitest's command line, which cac reads.

use bstr::BString;
use rtrace_model::is_named;

use crate::shared::command::KeptWords;
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{Style, Syntax, strip};

pub const NAMES: &str = "vitest|vitest.mjs";
pub const SIGNS: &[&str] = &["./dist/cli", "/vitest/vitest.mjs"];

const COMMANDS: &str = "run|watch|dev|related|bench|list|init|typecheck|complete";

pub const SYNTAX: Syntax = Syntax {
    style: Style::Yargs,
    is_greedy: false,
    flags: &[
        (Filters, One, "-t --testNamePattern --shard --project --exclude"),
        (Reports, One, "--reporter --outputFile --outputFile.* --bail"),
        (Reports, Nothing, "--passWithNoTests --hideSkippedTests --logHeapUsage"),
        (
            Stays,
            Nothing,
            "--run --coverage --coverage.enabled --globals --isolate --typecheck --dom --allowOnly
             --fileParallelism --no-*",
        ),
        (Stays, One, "-c --config -r --root --dir --pool --environment --mode --maxWorkers"),
    ],
};

pub fn kept_words(words: &[BString]) -> KeptWords {
    let parts = SYNTAX.parse(words);
    let first = parts.iter().position(|part| part.word().is_some());
    let command = first.filter(|at| is_named(&parts[*at].words()[0], COMMANDS));
    let (before, after) = parts.split_at(command.map_or(0, |at| at + 1));
    strip(before, Stays).then(strip(after, Filters))
}
