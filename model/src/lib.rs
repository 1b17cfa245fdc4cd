//! What an index holds, and how it is stored. This crate is internal to rtrace. `rtrace-index` is
//! the stable view of it, and the types which that crate exports may only grow.

mod checkout;
mod compiled;
mod control;
mod conventions;
mod effect;
mod error;
mod fingerprint;
mod git_answer;
mod graph;
mod history;
mod inference;
mod language;
mod launch;
mod loaded;
mod names;
mod outline;
mod parallel;
mod paths;
mod project;
mod prose;
mod records;
mod repository;
pub mod secrets;
mod set;
mod store;
mod verified;

pub use crate::compiled::{CompiledProgram, ProgramReader};
pub use crate::control::{Control, is_records_folder};
pub use crate::conventions::{AllConventions, Cache, Conventions};
pub use crate::effect::{Effect, Report, Reported};
pub use crate::error::Error;
pub use crate::fingerprint::{
    FileType, Fingerprint, files_hashed, hash_file, is_named, member_matches, members,
    name_matches, within_hash_limit,
};
pub use crate::git_answer::GitAnswer;
pub use crate::graph::{Graph, Hop, Route};
pub use crate::history::{History, RunOutcomes};
pub use crate::inference::Inference;
pub use crate::language::{Form, Language};
pub use crate::launch::{Answer, BuiltCode, Launch, OpenBuiltCode};
pub use crate::loaded::{Loaded, Value, Values};
pub use crate::names::Names;
pub use crate::outline::{Function, Import, Outline, Piece, short_digest};
pub use crate::parallel::{both, each_in_parallel, in_parallel};
pub use crate::project::{Project, join_path, split_path};
pub use crate::prose::is_prose;
pub use crate::records::*;
pub use crate::repository::Snapshot;
pub use crate::set::FactSet;
pub use crate::store::{Builder, Frame, Journal, Part, merge};
pub use crate::verified::{Proof, Verified};
