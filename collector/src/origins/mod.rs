//! The second stage: gives each fact its fingerprint and its origin, and encodes the recording.
//!
//! `search` has the order in which the ways to an origin are tried.

mod checkout;
mod copies;
mod facts;
mod inferred;
mod inputs;
mod installed;
mod messages;
mod recorded;
mod search;
mod secrets_met;
mod source;
mod store;

pub use self::checkout::Checkout;
pub use self::inputs::{InputKind, Inputs, Listing, modified};
pub use self::installed::is_own_program;
pub use self::source::{Answer, OriginSource};
pub use self::store::{FactStore, Origin, SourceMap};
