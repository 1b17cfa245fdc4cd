//! The binary, end to end. Run these with `cargo xtask test`, which builds it and installs the tools.

#[macro_use]
mod sandbox;

mod anywhere;
mod exports;
mod manual;
mod manuals;
mod merging;
mod recording;
mod report;
mod unused;
