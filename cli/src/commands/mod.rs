//! One module for each command.

pub mod case;
pub mod doctor;
pub mod export;
pub mod run;
pub mod show;
pub mod who;
