//! Reads an rtrace index: which files each test touched, and in what state.
//!
//! ```no_run
//! let index = rtrace_index::Index::open(".rtrace/index")?;
//! for test in index.who("tests/rates.csv") {
//!     println!("{}", String::from_utf8_lossy(test.id()));
//! }
//! # Ok::<(), rtrace_index::Error>(())
//! ```
//!
//! Paths and IDs are bytes. A path is relative to the project's root when inside it, starts with
//! `~/` when under the home folder, and is absolute otherwise.
//!
//! A selector may skip a test only if it [passed](Test::outcome), has no [gaps](Test::gaps), and
//! nothing in its [manifest](Test::manifest) has changed. Tests that the index lacks must run, and so
//! must those whose recording [is outdated](Test::is_outdated).
#![warn(missing_docs)]

mod api;
mod error;
mod fingerprint;
mod graph;
mod history;
mod inference;
mod model;
mod parallel;
mod paths;
mod project;
mod prose;
mod repository;
#[doc(hidden)]
pub mod secrets;
mod set;
mod store;

pub use api::{Access, Index, Test};
pub use error::Error;
pub use fingerprint::{FileType, Fingerprint};
pub use model::{AccessKind, Gap, Outcome};

/// What rtrace's own crates share. Not part of the API: it may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::fingerprint::{
        files_hashed, hash_file, member_matches, members, name_matches, within_hash_limit,
    };
    pub use crate::graph::{Graph, Hop, Route};
    pub use crate::history::{History, Lesson};
    pub use crate::inference::Inference;
    pub use crate::model::*;
    pub use crate::parallel::in_parallel;
    pub use crate::project::{Project, join_path, split_path};
    pub use crate::prose::is_prose;
    pub use crate::repository::{GitAnswer, Snapshot};
    pub use crate::set::FactSet;
    pub use crate::store::{Builder, Frame, Journal, merge};

    pub fn graph(index: &crate::Index) -> &Graph {
        &index.graph
    }
}
