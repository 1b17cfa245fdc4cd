//! The files in which tools keep notes for themselves. `docs/recording.md` lists them.
//!
//! A name alone proves nothing, so each rule also says where the tool puts such a file.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rtrace_model::name_matches;

use self::Place::{Beside, In, Python, Tagged, Temporary};

#[derive(Clone, Copy)]
enum Place {
    /// In a folder that holds a name that matches.
    Beside(&'static str),
    /// In a folder whose own name matches.
    In(&'static str),
    /// In the folder where Python's tools start, or where they find their settings.
    Python,
    /// Anywhere, as a folder that is tagged as a cache, or is about to be made.
    Tagged,
    /// Directly in the temporary folder.
    Temporary,
}

const PYTHON_PROJECT: &str =
    "rtrace.toml|pyproject.toml|setup.py|setup.cfg|pytest.ini|pytest.toml|tox.ini|.coveragerc|.git";

const RULES: [(&str, Place); 12] = [
    ("*.pyc|*.pyo", In("__pycache__")),
    (
        ".pytest_cache|pytest-cache-files-*|.hypothesis|.testmondata*|.mypy_cache|.ruff_cache\
         |.coverage|.coverage.*|.coverage-*",
        Python,
    ),
    (".pytest_cache|pytest-cache-files-*|.mypy_cache|.ruff_cache", Tagged),
    ("hsperfdata_*|.attach_pid*|.java_pid*|.rtrace-*|.rtrace.*", Temporary),
    (".surefire-*|.attach_pid*", Beside("pom.xml")),
    ("maven-status", In("target")),
    ("_remote.repositories", Beside("*.pom|*.jar")),
    ("resolver-status.properties", Beside("maven-metadata*")),
    (".global-cache*|.package-cache*", In(".cargo|cargo")),
    (".global-cache*|.package-cache*", Beside("registry")),
    (".rustc_info.json", Beside("CACHEDIR.TAG|debug|release")),
    (".ninja_deps|.ninja_log|.ninja_lock", Beside("*.ninja")),
];

/// Whether any rule is about this name. It is quick, and looks at no file.
pub fn has_cache_name(name: &[u8]) -> bool {
    is_bytecode_folder(name)
        || is_bytecode(name)
        || RULES.iter().any(|(names, _)| name_matches(name, Some(names.as_bytes())))
}

/// Python writes `m.cpython-313.pyc.1234`, and then renames it.
fn is_bytecode(name: &[u8]) -> bool {
    bstr::ByteSlice::contains_str(name, ".pyc.")
}

/// Whether a tool keeps its own notes at this absolute path. One that git tracks is the project's
/// all the same, which is for the caller to check.
pub fn is_cache(path: &Path) -> bool {
    let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return false };
    let name = if is_bytecode(name.as_bytes()) { b".pyc" } else { name.as_bytes() };
    let fits = |(names, place): &(&str, Place)| {
        name_matches(name, Some(names.as_bytes())) && place.is(folder, path)
    };
    RULES.iter().any(fits)
}

/// Whether this is a folder for bytecode. Only the bytecode in it is a cache, but it comes and goes
/// with that.
pub fn is_bytecode_folder(name: &[u8]) -> bool {
    name == b"__pycache__"
}

/// Whether this member of a folder comes and goes with the tools, unless git tracks it.
pub fn is_left_out_of_listings(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let is_own = matches!(name, b".git" | b".rtrace");
    is_own || is_bytecode_folder(name) || has_cache_name(name) && is_cache(path)
}

impl Place {
    fn is(self, folder: &Path, path: &Path) -> bool {
        let is_same = |other: &Path| other.canonicalize().is_ok_and(|other| other == folder);
        match self {
            Beside(names) => holds(folder, names),
            In(names) => folder
                .file_name()
                .is_some_and(|name| name_matches(name.as_bytes(), Some(names.as_bytes()))),
            Python => is_same(".".as_ref()) || holds(folder, PYTHON_PROJECT),
            Tagged => !path.exists() || path.join("CACHEDIR.TAG").exists(),
            Temporary => is_same(&std::env::temp_dir()) || is_same("/tmp".as_ref()),
        }
    }
}

fn holds(folder: &Path, names: &str) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| name_matches(entry.file_name().as_bytes(), Some(names.as_bytes())))
}
