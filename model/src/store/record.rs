//! The records that a frame holds.

use bstr::{BStr, BString};
use serde::{Deserialize, Serialize};

use crate::records::*;

/// The first five each add a row to a table of their stream. IDs count those rows from zero.
#[derive(Serialize, Deserialize)]
pub enum Record<'a> {
    #[serde(borrow)]
    Path(&'a BStr),
    Fact(Fact),
    Set(&'a BStr),
    Scope(Scope),
    Recording(Recording),
    Extend(ScopeId, Contents),
    Test(TestEntry),
    Output(Output),
    End(RecordingId, Ending),
    /// Encoded apart, since few commands read it.
    History(BString),
}
