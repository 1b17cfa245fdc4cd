//! The index file. `docs/index-format.md` describes it.
mod builder;
mod container;
mod format1;
mod journal;
mod load;
mod rewrite;
mod sharing;
mod unpack;

use bstr::{BStr, BString};
use serde::{Deserialize, Serialize};

pub use self::builder::Builder;
pub use self::container::Frame;
pub use self::journal::Journal;
pub use self::rewrite::merge;
use crate::records::*;

/// The first five each add a row to a table of their stream. IDs count those rows from zero.
#[derive(Serialize, Deserialize)]
enum Record<'a> {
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
