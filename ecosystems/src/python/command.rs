//! Finds pytest or unittest behind the interpreter, and behind coverage.

use bstr::BString;
use rtrace_model::is_named;

use super::pytest::command as pytest;
use super::unittest::command as unittest;
use crate::shared::command::flags::Syntax;
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::Stays;
use crate::shared::command::launchers::{end_of, leading, letters};
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::paths::file_name;

pub struct Interpreter;

impl Runner for Interpreter {
    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        if start.starts(program, "python|python2*|python3*|pypy|pypy3*", &[]) {
            return python(words, start);
        }
        start
            .starts(program, "coverage|coverage3|coverage-3*", &["coverage.cmdline"])
            .then(|| coverage(words, start))?
    }
}

const PYTHON: Syntax =
    letters(&[(Stays, Nothing, "-b -B -d -E -I -O -P -q -s -S -u -v"), (Stays, One, "-W -X -m")]);

/// Here `-m` is a switch, which says that the first other word is a module.
const COVERAGE: Syntax = letters(&[
    (Stays, Nothing, "-a --append --branch -p --parallel-mode -L --pylib --timid -m --module"),
    (Stays, One, "--concurrency --context --data-file --include --omit --source --rcfile --debug"),
]);

fn python(words: &[BString], start: &StartingPoint) -> Option<KeptWords> {
    let flags = leading(&PYTHON, words);
    let Some((module, end)) = flags.iter().find(|(flag, _)| flag.is("-m")) else {
        return script(words, end_of(&flags), start);
    };
    let name = module.words().get(1).map_or(&module.words()[0][2..], |name| name.as_slice());
    Some(KeptWords::whole(&words[..*end]).then(python_module(name, &words[*end..], start)?))
}

fn script(words: &[BString], at: usize, start: &StartingPoint) -> Option<KeptWords> {
    let script = words.get(at)?;
    let is_pytest = is_named(file_name(script), pytest::NAMES)
        && start.is_tool(&start.file(script), pytest::SIGNS);
    is_pytest.then(|| KeptWords::after(words, at + 1, |rest| pytest::kept_words(rest, start)))
}

fn python_module(name: &[u8], words: &[BString], start: &StartingPoint) -> Option<KeptWords> {
    // The working folder comes first on Python's path.
    let hides = |end: &[u8]| start.file(&[name, end].concat()).exists();
    match name {
        _ if hides(b".py") || hides(b"/__init__.py") => None,
        b"pytest" => Some(pytest::kept_words(words, start)),
        b"unittest" => Some(unittest::kept_words(words)),
        b"coverage" => coverage(words, start),
        _ => None,
    }
}

fn coverage(words: &[BString], start: &StartingPoint) -> Option<KeptWords> {
    let flags = leading(&COVERAGE, words.strip_prefix(&["run".into()])?);
    let at = 1 + end_of(&flags);
    if !flags.iter().any(|(flag, _)| flag.is("-m --module")) {
        return script(words, at, start);
    }
    let rest = python_module(words.get(at)?, &words[at + 1..], start)?;
    Some(KeptWords::whole(&words[..=at]).then(rest))
}
