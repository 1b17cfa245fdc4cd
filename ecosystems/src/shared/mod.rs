//! What several ecosystems use. `ecosystem` has the traits that each fills in.

pub mod additions;
pub mod braces;
pub mod caches;
pub mod command;
pub mod depfile;
pub mod ecosystem;
pub mod globs;
pub mod held;
pub mod injection;
pub mod markers;
pub mod outcomes;
pub mod paths;
pub mod preload;
pub mod selection;
pub mod signs;
mod thresholds;
pub mod variables;
pub mod wrapper;
