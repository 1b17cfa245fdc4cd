//! pytest, with xdist and under tox. The Python start-up hook loads the plugin.

use std::io;

use bstr::BString;
use rtrace_tracer::Exec;

use crate::{Injection, Occasion, Role, Runner, file_name, python};

pub(crate) struct Pytest;

const FILES: &[(&str, &str)] = python::embedded![
    "pytest_blame.py",
    "pytest_cache.py",
    "pytest_catch_up.py",
    "pytest_needs.py",
    "pytest_plugin.py",
    "pytest_whole_suite.py",
];

pub(crate) fn is_pytest(word: &BString) -> bool {
    matches!(file_name(word), b"pytest" | b"py.test" | b"pytest-3")
}

impl Runner for Pytest {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let (program, rest) = exec.arguments.split_first()?;
        let script = rest.iter().find(|word| !word.starts_with(b"-"))?;
        (file_name(program).starts_with(b"python") && is_pytest(script))
            .then_some(Role::plugged("pytest", python::ADVICE))
    }

    fn inject(&self, injection: &mut Injection, _: Occasion) -> io::Result<()> {
        for (name, source) in FILES {
            injection.write(format!("python/_rtrace/{name}"), source)?;
        }
        Ok(())
    }
}
