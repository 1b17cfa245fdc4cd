//! The command to run, traced or not.

use std::ffi::OsString;

#[derive(Debug, Clone)]
pub struct Command {
    /// The program, and then its arguments.
    pub arguments: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
}
