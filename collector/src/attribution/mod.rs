//! Who did it: charges each access to scopes, by following the process tree.
//!
//! `events` takes each event in. `accesses` holds the way from an access to a scope, with every
//! rule that can end it.

mod accesses;
mod attempts;
mod blind;
mod channels;
mod endings;
mod events;
mod expected;
mod finish;
mod freshness;
mod git;
mod helpers;
mod inheritance;
mod libraries;
mod lifecycle;
mod markers;
mod narrowing;
mod observer;
mod process;
mod processes;
mod run;
mod searches;
mod servers;
mod state;
mod threads;
mod timeline;

pub use self::observer::{Actor, Moment, Observer};
pub use self::process::{Charge, Process};
pub use self::run::Run;
pub use self::state::Attribution;
