//! Rules in the subset of Make's syntax that Ninja reads too.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use bstr::{BString, ByteSlice};
use rtrace_model::{
    AccessKind, Fact, FileType, Fingerprint, GitAnswer, Graph, Outcome, Project, Provenance,
    TestEntry,
};

/// No such file exists, so whatever depends on it is always out of date.
const ALWAYS: &[u8] = b"rtrace-always-run";
/// Leaves room for a hash and an extension in a file's name.
const LONGEST_STAMP: usize = 200;

/// One rule for each test, or with `target`, one for all. Returns the paths that the syntax
/// cannot hold. Their rules are always out of date, as are those of tests that cannot be skipped.
pub fn depfile(
    graph: &Graph,
    project: &Project,
    all: bool,
    target: Option<&[u8]>,
    mut out: impl Write,
) -> io::Result<BTreeSet<BString>> {
    let (mut named, mut unwritable) = (BTreeSet::new(), BTreeSet::new());
    let tests_in_rule = if target.is_some() { graph.tests.len().max(1) } else { 1 };
    for tests in graph.tests.chunks(tests_in_rule) {
        let routes = graph.reach(tests.iter().map(|test| test.scope));
        let mut always = tests
            .iter()
            .any(|test| test.outcome != Outcome::Passed || graph.recording(test).is_outdated())
            || !graph.gaps(&routes).is_empty();
        let mut words = Vec::new();
        for (fact, _) in graph.manifest(&routes).into_iter().filter(|(f, _)| is_prerequisite(f)) {
            let path = graph.path(fact.path);
            // No file's time says whether git's answer is the same.
            if path == GitAnswer::PATH {
                always = true;
                continue;
            }
            let word = match Project::is_inside(path) {
                true => word(path),
                false if all => word(project.locate(path).as_os_str().as_bytes()),
                false => continue,
            };
            always |= word.is_none();
            unwritable.extend(word.is_none().then(|| path.into()));
            words.extend(word);
        }
        words.dedup();
        words.extend(always.then(|| ALWAYS.into()));
        out.write_all(&target.and_then(word).unwrap_or_else(|| stamp(graph, &tests[0])))?;
        out.write_all(b":")?;
        for word in words {
            out.write_all(b" \\\n  ")?;
            out.write_all(&word)?;
            named.insert(word);
        }
        out.write_all(b"\n")?;
    }
    // With these empty rules, a file that is gone makes its tests run instead of stopping Make.
    for word in named {
        out.write_all(&word)?;
        out.write_all(b":\n")?;
    }
    Ok(unwritable)
}

fn is_prerequisite(fact: &Fact) -> bool {
    // A folder's time changes with its members, which only matters to one who listed it.
    let is_folder =
        matches!(fact.fingerprint, Fingerprint::Entry { file_type: FileType::Folder, .. });
    fact.provenance != Provenance::Generated
        && !matches!(fact.kind, AccessKind::Absent | AccessKind::Write)
        && !is_folder
}

pub fn is_make_word(path: &[u8]) -> bool {
    word(path).is_some()
}

/// `None` if Make or Ninja would read it as something else.
fn word(path: &[u8]) -> Option<Vec<u8>> {
    // Names such as `.IGNORE` are Make's own, and so are its directives.
    let is_special = |name: &[u8]| name.iter().all(|b| b.is_ascii_uppercase() || *b == b'_');
    let is_directive = ["define", "export", "unexport", "override", "private", "undefine"]
        .iter()
        .any(|directive| path == directive.as_bytes());
    if path.is_empty()
        || is_directive
        || path.starts_with(b"-l")
        || path.ends_with(b" ")
        || path.ends_with(b":")
        || path.strip_prefix(b".").is_some_and(|name| !name.is_empty() && is_special(name))
    {
        return None;
    }
    let mut word = Vec::with_capacity(path.len());
    for &byte in path {
        match byte {
            b' ' | b'#' | b':' => word.push(b'\\'),
            b'$' => word.push(b'$'),
            _ if byte.is_ascii_alphanumeric() || !byte.is_ascii() => {}
            _ if b"+,/_.@-!{}".contains(&byte) => {}
            _ => return None,
        }
        word.push(byte);
    }
    Some(word)
}

/// A file name that no other test has.
fn stamp(graph: &Graph, test: &TestEntry) -> Vec<u8> {
    let suite = Some(graph.suite(test).as_bytes()).filter(|suite| *suite != b"default");
    let unit = Some(test.name.unit.as_bytes()).filter(|unit| !unit.is_empty());
    let mut name = String::new();
    for (part, end) in [(suite, "@"), (unit, ","), (Some(&test.name.id), "")] {
        for &byte in part.unwrap_or_default() {
            match byte.is_ascii_alphanumeric() || b"_.-".contains(&byte) {
                true => name.push(byte.into()),
                false => name += &format!("+{byte:02X}"),
            }
        }
        name += part.map_or("", |_| end);
    }
    if name.len() > LONGEST_STAMP {
        let hash = blake3::hash(name.as_bytes()).to_hex();
        name.replace_range(LONGEST_STAMP.., &hash[..32]);
    }
    (name + ".passed").into()
}
