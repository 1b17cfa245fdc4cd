//! The start-up hook that every Python of the run loads, as `sitecustomize`.
//!
//! `PYTEST_PLUGINS` would abort pytest wherever a script replaces `PYTHONPATH`. This hook is
//! simply not loaded there.

use std::io;

use crate::{Injection, Runner};

pub(crate) struct Python;

const FILES: [(&str, &str); 6] = [
    ("sitecustomize.py", include_str!("sitecustomize.py")),
    ("_rtrace/__init__.py", include_str!("_rtrace/__init__.py")),
    ("_rtrace/hooks.py", include_str!("_rtrace/hooks.py")),
    ("_rtrace/importer.py", include_str!("_rtrace/importer.py")),
    ("_rtrace/markers.py", include_str!("_rtrace/markers.py")),
    ("_rtrace/selection.py", include_str!("_rtrace/selection.py")),
];

impl Runner for Python {
    fn inject(&self, injection: &mut Injection) -> io::Result<()> {
        for (name, source) in FILES {
            injection.write(&format!("python/{name}"), source)?;
        }
        injection.prepend("PYTHONPATH", injection.folder().join("python"), ":");
        Ok(())
    }

    fn caches(&self) -> &'static [&'static str] {
        &["__pycache__", ".mypy_cache", ".ruff_cache", ".coverage", ".coverage.*"]
    }
}
