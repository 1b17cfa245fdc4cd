//! Inputs that `rtrace.toml` declares. No test was seen to touch them, so a recording's context
//! keeps one digest for the files that match each pattern.

use std::os::unix::ffi::OsStrExt;

use bstr::BString;
use rtrace_model::{AllConventions, Project, Recording, hash_file};

use super::question::Question;
use crate::config::{Config, Paths, Pattern};

fn key(pattern: &Pattern) -> String {
    format!("input {}", pattern.text)
}

fn digest(pattern: &Pattern, project: &Project, conventions: AllConventions) -> BString {
    let start = project.locate(pattern.fixed_folder().as_bytes());
    let walk = walkdir::WalkDir::new(start).sort_by_file_name().into_iter();
    let is_own =
        |name: &[u8]| rtrace_model::is_records_folder(name) || conventions.is_cache_folder(name);
    let mut digest = blake3::Hasher::new();
    for entry in walk.filter_entry(|entry| !is_own(entry.file_name().as_bytes())).flatten() {
        let stored = project.shorten(entry.path().as_os_str().as_bytes());
        if !entry.file_type().is_dir() && pattern.matches(&stored) {
            let hash = entry.path().canonicalize().and_then(|path| hash_file(&path));
            digest.update(&stored).update(b"\0").update(&hash.map_or([0; 32], |(hash, _)| hash));
        }
    }
    digest.finalize().to_hex()[..32].into()
}

/// The entries for a recording's context.
pub fn context(
    config: &Config,
    project: &Project,
    conventions: AllConventions,
) -> Vec<(String, BString)> {
    let lists =
        config.test.iter().map(|test| &test.inputs).chain(config.service.iter().map(|s| &s.inputs));
    let patterns = lists.chain([&config.select_all]).flat_map(Paths::patterns);
    patterns.map(|pattern| (key(pattern), digest(pattern, project, conventions))).collect()
}

pub(super) struct Input {
    key: String,
    pattern: BString,
    /// A path that matches, and that the user says has changed.
    named: Option<BString>,
    /// `None` if the working tree is not in question.
    digest: Option<BString>,
}

impl Input {
    pub fn all(
        paths: &Paths,
        Question { project, conventions, changes, .. }: Question,
    ) -> Vec<Self> {
        let input = |pattern: &Pattern| {
            // A changed folder, or submodule, may hold files that match.
            let touches = |path: &&BString| {
                pattern.matches(path)
                    || pattern.text.as_bytes().starts_with(&[path, b"/".as_slice()].concat())
            };
            Self {
                key: key(pattern),
                pattern: pattern.text.as_str().into(),
                named: changes.named.keys().chain(changes.drifted.keys()).find(touches).cloned(),
                digest: changes.compares_tree().then(|| digest(pattern, project, conventions)),
            }
        };
        paths.patterns().iter().map(input).collect()
    }

    /// The path or pattern that has changed, if any may have.
    pub fn change_since(&self, recording: &Recording) -> Option<BString> {
        let drifted =
            self.digest.as_ref().is_some_and(|now| recording.context_value(&self.key) != Some(now));
        self.named.clone().or_else(|| drifted.then(|| self.pattern.clone()))
    }
}
