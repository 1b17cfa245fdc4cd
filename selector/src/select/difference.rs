//! How a fact differs from what is there now.

use bstr::BString;
use serde::{Deserialize, Serialize};

/// The kind of piece of a source that a test depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    Function,
    AllFunctions,
    TopLevel,
    /// One that code of the test's names.
    Declaration,
    AllDeclarations,
    /// What reflection sees of a definition.
    Description,
}

#[derive(Debug, Clone)]
pub struct Difference {
    /// For a listing, the member.
    pub path: BString,
    pub what: &'static str,
    /// Where in a source, worded to follow `what`.
    pub detail: String,
    pub place: Option<Place>,
    /// Why a change there matters to the piece that the fact is about.
    pub link: Option<String>,
    /// It matters only to whoever looked, as a change in size does.
    pub only_for_a_look: bool,
    /// It is about the whole of a compiled source, whose top level is as it was.
    pub only_in_bodies: bool,
    /// The same, where all but its comments is where it was.
    pub only_in_comments: bool,
}

pub const ADDED: &str = "was added";
pub const REMOVED: &str = "was removed";
pub const CHANGED: &str = "changed";
pub const RETYPED: &str = "changed its type";
pub const LINKED: &str = "became a symlink";
pub const IN_THE_WAY: &str = "is in the way of a write";
pub const BELOW_FILE: &str = "is now below a file";
pub const MODE: &str = "changed its mode";
pub const EMPTINESS: &str = "became or ceased to be empty";
pub const DRIFTED: &str = "differs at the start of the range";

impl Difference {
    pub fn new(path: &[u8], what: &'static str) -> Self {
        Self {
            path: path.into(),
            what,
            detail: String::new(),
            place: None,
            link: None,
            only_for_a_look: false,
            only_in_bodies: false,
            only_in_comments: false,
        }
    }

    /// Whether only the size or mode differs.
    pub fn is_about_a_look(&self) -> bool {
        self.only_for_a_look || matches!(self.what, MODE | EMPTINESS)
    }

    /// Whether this file is still there, and holds something else.
    pub fn is_edit_of(&self, path: &[u8]) -> bool {
        self.path == path && matches!(self.what, CHANGED | DRIFTED)
    }
}

pub fn looks_different(path: &[u8]) -> Difference {
    Difference { only_for_a_look: true, ..Difference::new(path, "changed in size or mode") }
}
