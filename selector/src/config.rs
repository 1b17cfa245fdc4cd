//! `rtrace.toml`, the optional file of exceptions. `docs/configuration.md` describes it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Deserializer};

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
    /// The variables that are part of a recording's context.
    pub environment: Vec<String>,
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
        match std::fs::read_to_string(&path) {
            Ok(text) => toml::from_str(&text).map_err(|error| Error::Mistake(path, error)),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(Error::Read(path, error)),
        }
    }
}

/// Globs for stored paths. `*` stays within a name, `**` does not, and a folder covers its files.
#[derive(Debug, Default)]
pub struct Paths(GlobSet);

impl Paths {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, stored: &[u8]) -> bool {
        !self.is_empty() && self.0.is_match(OsStr::from_bytes(stored))
    }
}

impl<'de> Deserialize<'de> for Paths {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut set = GlobSet::builder();
        for pattern in Vec::<String>::deserialize(from)? {
            let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
            // A path that is spelled out matches itself, whatever it holds.
            for glob in [pattern.into(), format!("{pattern}/**"), globset::escape(pattern)] {
                let glob = GlobBuilder::new(&glob).literal_separator(true).build();
                set.add(glob.map_err(serde::de::Error::custom)?);
            }
        }
        set.build().map(Self).map_err(serde::de::Error::custom)
    }
}

/// Patterns for IDs and addresses. Only `*` is special, since IDs often hold brackets.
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
