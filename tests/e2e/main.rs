//! The binary, end to end. Run these with `cargo xtask test`, which builds it and installs the tools.

#[macro_use]
mod sandbox;

mod anywhere;
mod exports;
mod manuals;
mod merging;
mod published;
mod recording;
mod report;
mod unused;
