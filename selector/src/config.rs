//! `rtrace.toml`, the optional file of exceptions. `docs/configuration.md` describes it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;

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
            let Some((start, rest)) = pattern.split_once('*') else {
                return text == pattern.as_bytes();
            };
            let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
            let inner =
                text.strip_prefix(start.as_bytes()).and_then(|t| t.strip_suffix(end.as_bytes()));
            let after = |text: &'_ [u8], piece: &str| {
                bstr::ByteSlice::find(text, piece).map(|at| at + piece.len())
            };
            inner.is_some_and(|inner| {
                middle
                    .split('*')
                    .try_fold(0, |at, piece| Some(at + after(&inner[at..], piece)?))
                    .is_some()
            })
        })
    }
}
