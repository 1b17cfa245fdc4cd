//! How an ecosystem tells what a build that rtrace did not trace made a file from.

use std::path::Path;

use super::checkout::Checkout;
use super::inputs::Inputs;

pub enum Answer {
    /// No build of this kind made it.
    NotMine,
    /// One did, but its records do not cover all that went into the file.
    Incomplete,
    Complete(Box<Inputs>),
}

impl From<Option<Inputs>> for Answer {
    fn from(inputs: Option<Inputs>) -> Self {
        inputs.map_or(Self::Incomplete, |inputs| Self::Complete(inputs.into()))
    }
}

/// Reads what a build left behind. It runs no build tool, since one that only answers a question
/// may still write in the build folder.
pub trait OriginSource {
    /// By the build's own records.
    fn inputs(&mut self, checkout: &Checkout, file: &Path, is_compiled: bool) -> Answer;

    /// For a file that no build's records name. The inputs of compiled code must be complete.
    fn guess_inputs(
        &mut self,
        _checkout: &Checkout,
        _file: &Path,
        _is_compiled: bool,
    ) -> Option<Inputs> {
        None
    }

    /// For a program whose build was traced: what an incremental build did not read again.
    /// `is_fresh` says that this very run built it.
    fn untraced_inputs(
        &mut self,
        _checkout: &Checkout,
        _file: &Path,
        _is_fresh: bool,
    ) -> Option<Inputs> {
        None
    }
}
