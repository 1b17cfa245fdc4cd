//! The index file. `docs/index-format.md` describes it.
mod builder;
mod container;
mod format1;
mod journal;
mod load;
mod merge;
mod record;
mod rewrite;
mod sharing;
mod unpack;

pub use self::builder::Builder;
pub use self::container::Frame;
pub use self::journal::Journal;
pub use self::merge::merge;
