//! What rtrace knows of each language, test runner and build tool. This crate is internal to rtrace
//! and has no stable API.
//!
//! Each ecosystem has a folder, and imports only from `shared`. `list` hands them to the rest of
//! rtrace.

#[cfg(test)]
mod command_tests;
mod go;
mod jvm;
mod list;
mod native;
mod node;
mod other;
mod outcomes;
mod python;
mod rust;
mod shared;
mod shell;

pub use rtrace_collector::Shown;

pub use crate::jvm::modules::Modules;
pub use crate::list::{
    FOR_COLLECTOR, conventions, inject, kept_words, outlooks, run_case, wrapper_of_this_process,
};
pub use crate::native::requests::requests_after_building;
pub use crate::native::targets::cmake_targets;
pub use crate::outcomes::Outcomes;
pub use crate::shared::command::KeptWords;
pub use crate::shared::injection::{Detail, Injection, RunOptions};
pub use crate::shared::outlook::{Outlook, Survey};
pub use crate::shared::selection::{NewTests, Selection};
