//! The index file. `docs/index-format.md` describes it.
mod builder;
mod container;
mod directory;
mod format1;
mod journal;
mod layout;
mod load;
mod merge;
mod part;
mod record;
mod rewrite;
mod sharing;
mod unpack;

pub use self::builder::Builder;
pub use self::container::Frame;
pub use self::journal::Journal;
pub use self::merge::merge;
pub use self::part::Part;
