//! What `rtrace unused` found, for both forms of its output.

use bstr::{BStr, BString};
use rtrace_model::Graph;
use rtrace_selector::unused::Audit;

use crate::workspace::Workspace;

/// An audit, with what it was made from.
pub struct Findings<'a> {
    pub workspace: &'a Workspace,
    pub graph: &'a Graph,
    pub audit: &'a Audit<'a>,
    /// The paths that the user gave, or else the folders where fixtures were found.
    pub places: Vec<BString>,
    pub by_default: bool,
    pub wholly_unused: Vec<&'a BStr>,
}
