//! The suites that can be tried, by name.

use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;

use super::subject::Subject;
use super::{cmake, commons_csv, own, python, zod};
use crate::suites;

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    Tomlkit,
    Sqlparse,
    Jinja,
    CommonsCsv,
    CjsonO0,
    CjsonO2,
    CpputestO0,
    CpputestO2,
    GflagsO0,
    GflagsO2,
    Zod,
    Rtrace,
}

impl Name {
    /// Gets the suite into `parent`. `revision` is for rtrace's own.
    pub fn fetch(self, revision: &str, parent: &Path) -> Result<Subject> {
        match self {
            Self::Tomlkit => python::fetch(&suites::TOMLKIT, parent),
            Self::Sqlparse => python::fetch(&suites::SQLPARSE, parent),
            Self::Jinja => python::fetch(&suites::JINJA, parent),
            Self::CommonsCsv => commons_csv::fetch(parent),
            Self::CjsonO0 => cmake::fetch(cmake::CJSON, "O0", parent),
            Self::CjsonO2 => cmake::fetch(cmake::CJSON, "O2", parent),
            Self::CpputestO0 => cmake::fetch(cmake::CPPUTEST, "O0", parent),
            Self::CpputestO2 => cmake::fetch(cmake::CPPUTEST, "O2", parent),
            Self::GflagsO0 => cmake::fetch(cmake::GFLAGS, "O0", parent),
            Self::GflagsO2 => cmake::fetch(cmake::GFLAGS, "O2", parent),
            Self::Zod => zod::fetch(parent),
            Self::Rtrace => own::fetch(revision, parent),
        }
    }
}
