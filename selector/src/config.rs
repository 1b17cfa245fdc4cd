//! `rtrace.toml`, the optional file of exceptions. `docs/configuration.md` describes it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;
use wildcard::WildcardBuilder;

const SIZE_LIMIT: u64 = 1 << 20;
pub const FILE: &str = "rtrace.toml";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {0}: {1}. It must be a UTF-8 text file")]
    Read(PathBuf, std::io::Error),
    #[error("{0} has a mistake: {1}")]
    Mistake(PathBuf, toml::de::Error),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Paths on which no test depends.
    pub ignore: Paths,
    /// Paths on which every test depends.
    pub select_all: Paths,
    pub always_run: Tests,
    /// The variables on which every test depends.
    pub environment: Vec<String>,
    /// The variables on which no test depends.
    pub ignore_environment: Tests,
    pub test: Vec<TestInputs>,
    pub service: Vec<ServiceInputs>,
    pub unused: Unused,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestInputs {
    pub ids: Tests,
    pub inputs: Paths,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServiceInputs {
    pub addresses: Tests,
    pub inputs: Paths,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Unused {
    pub keep: Paths,
}

impl Config {
    pub fn read(root: &Path) -> Result<Self, Error> {
        let path = root.join(FILE);
        if path.metadata().is_ok_and(|found| found.len() > SIZE_LIMIT) {
            return Err(Error::Read(path, std::io::Error::other("it is larger than 1 MiB")));
        }
        match std::fs::read_to_string(&path) {
            Ok(text) => toml::from_str(&text).map_err(|error| Error::Mistake(path, error)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(Error::Read(path, error)),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
pub struct Paths(Vec<Pattern>);

impl Paths {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, stored: &[u8]) -> bool {
        self.0.iter().any(|pattern| pattern.matches(stored))
    }

    pub fn patterns(&self) -> &[Pattern] {
        &self.0
    }
}

/// A glob for stored paths. `*` stays within a name, `**` does not, and a folder covers its files.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    pub text: String,
    globs: GlobSet,
}

impl TryFrom<String> for Pattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim_start_matches("./").trim_end_matches('/');
        let mut globs = GlobSet::builder();
        // A path that is spelled out matches itself, whatever it holds.
        for glob in [text.into(), format!("{text}/**"), globset::escape(text)] {
            globs.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
        }
        Ok(Self { text: text.into(), globs: globs.build()? })
    }
}

impl Pattern {
    pub fn matches(&self, stored: &[u8]) -> bool {
        self.globs.is_match(OsStr::from_bytes(stored))
    }

    /// The part before the first name that holds a wildcard.
    pub fn fixed_folder(&self) -> &str {
        let Some(wildcard) = self.text.find(['*', '?', '[', '{', '\\']) else { return &self.text };
        self.text[..wildcard].rfind('/').map_or(".", |slash| &self.text[..slash.max(1)])
    }
}

/// Patterns for IDs, addresses and variables. Only `*` is special, since IDs often hold brackets.
#[derive(Debug, Default, Deserialize)]
pub struct Tests(Vec<String>);

impl Tests {
    pub fn matches(&self, text: &[u8]) -> bool {
        self.0.iter().any(|pattern| {
            let pattern = WildcardBuilder::new(pattern.as_bytes());
            let pattern = pattern.without_one_metasymbol().without_escape().build();
            pattern.is_ok_and(|pattern| pattern.is_match(text))
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::Tests;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() })]

        #[test]
        fn only_a_star_is_special_in_a_pattern_for_ids(
            pattern in r"[a*?\\\[/]{0,4}\*?",
            id in r"[a*?\\\[/\n]{0,4}",
        ) {
            let pieces = Vec::from_iter(pattern.split('*').map(regex::escape));
            let model = regex::Regex::new(&format!("(?s)^{}$", pieces.join(".*"))).unwrap();
            let tests = Tests(vec![pattern.clone()]);
            prop_assert_eq!(tests.matches(id.as_bytes()), model.is_match(&id));
            prop_assert!(tests.matches(pattern.replace('*', &id).as_bytes()));
        }
    }
}
