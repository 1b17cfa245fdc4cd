//! What several ecosystems use. `ecosystem` has the traits that each fills in.

pub mod additions;
pub mod braces;
pub mod caches;
pub mod command;
pub mod deferred;
pub mod depfile;
pub mod ecosystem;
pub mod globs;
pub mod injection;
pub mod markers;
pub mod outcomes;
pub mod outlook;
pub mod paths;
pub mod preload;
pub mod processor;
pub mod programs;
pub mod requests;
pub mod selection;
pub mod signs;
mod thresholds;
pub mod variables;
pub mod wrapper;
