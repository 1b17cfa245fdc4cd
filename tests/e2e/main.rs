//! The binary, end to end. Run these with `cargo xtask test`, which builds it and installs the tools.

#[macro_use]
mod sandbox;

mod anywhere;
mod checkouts;
mod ci;
mod compatibility;
mod compiled;
mod conformance;
mod exports;
mod manuals;
mod merging;
mod narrowing;
mod ordering;
mod published;
mod reasons;
mod recording;
mod replay;
mod report;
mod safety;
mod select_hazards;
mod select_origins;
mod select_running;
mod selecting;
mod unused;
mod watch;
