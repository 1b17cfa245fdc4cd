//! One module for each command.

pub mod build;
pub mod case;
pub mod doctor;
pub mod export;
pub mod learn;
pub mod manuals;
pub mod merge;
pub mod replay;
pub mod report;
pub mod run;
pub mod select;
pub mod show;
pub mod unused;
pub mod validate;
pub mod watch;
pub mod who;
