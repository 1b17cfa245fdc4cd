//! Events in, a recording out. This crate is internal to rtrace and has no stable API.
//!
//! It knows no language or tool. What it needs to know of them comes in through [`Ecosystems`].

mod attribution;
mod ecosystems;
mod files;
mod hashing;
mod makers;
mod marker;
mod observation;
mod origins;
mod pipeline;
mod recording;
mod roles;
mod rules;
mod settings;

pub use crate::attribution::{Actor, Charge, Moment, Observer, Process, Run};
pub use crate::ecosystems::Ecosystems;
pub use crate::files::{Access, Files, NodeId, Touch, Tree};
pub use crate::hashing::Baseline;
pub use crate::makers::{KeptProcess, Maker, ProcessId};
pub use crate::marker::{Fields, Shown, parse_report, parse_request};
pub use crate::observation::{CodePart, Observation, Seen};
pub use crate::origins::{
    Answer, Checkout, FactStore, InputKind, Inputs, Listing, Origin, OriginSource, SourceMap,
    is_own_program, modified,
};
pub use crate::pipeline::{Collector, Destination, EventStream, OnOutcome};
pub use crate::recording::ScopeEntry;
pub use crate::roles::{Role, Steps, Tool};
pub use crate::rules::{Decision, Rule};
pub use crate::settings::{Findings, Purpose, Settings};
