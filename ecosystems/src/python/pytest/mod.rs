//! pytest, with xdist and under tox. The Python start-up hook loads the plugin.

pub mod command;
pub mod settings;

use std::io;

use bstr::BString;
use rtrace_collector::Role;
use rtrace_tracer::Exec;

use super::hook;
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::paths::file_name;

pub struct Pytest;

const FILES: &[(&str, &str)] = hook::embedded![
    "pytest_blame.py",
    "pytest_cache.py",
    "pytest_catch_up.py",
    "pytest_definitions.py",
    "pytest_needs.py",
    "pytest_plugin.py",
    "pytest_reads.py",
    "pytest_whole_suite.py",
];

fn is_pytest(word: &BString) -> bool {
    matches!(file_name(word), b"pytest" | b"py.test" | b"pytest-3")
}

impl Runner for Pytest {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let (program, rest) = exec.arguments.split_first()?;
        let script = rest.iter().find(|word| !word.starts_with(b"-"))?;
        (file_name(program).starts_with(b"python") && is_pytest(script))
            .then_some(Role::runner("pytest", hook::ADVICE))
    }

    fn inject(&self, injection: &mut Injection, _: RunOptions) -> io::Result<()> {
        for (name, source) in FILES {
            injection.write(format!("python/_rtrace/{name}"), source)?;
        }
        Ok(())
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        start
            .starts(program, command::NAMES, command::SIGNS)
            .then(|| command::kept_words(words, start))
    }
}

/// Such as `tests.test_a.Cart.test_b[x]` for `tests/test_a.py::Cart::test_b[x]`.
pub fn name_in_reports(id: &str) -> Option<String> {
    let (file, rest) = id.split_once("::")?;
    let (names, parameters) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
    let module = file.strip_suffix(".py").unwrap_or(file).replace('/', ".");
    Some(format!("{module}.{}{parameters}", names.replace("::", ".")))
}
