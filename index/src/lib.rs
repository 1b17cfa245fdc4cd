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

pub use api::{Access, Index, Test};
#[doc(inline)]
pub use rtrace_model::{AccessKind, Error, FileType, Fingerprint, Gap, Outcome};
