//! What must stay the same in a command for a recording to speak for it.
//!
//! Every word does, but for the filter, shard and reporting flags of the runner that receives them.

pub mod flags;
mod kept;
pub mod launchers;
mod start;

pub use self::kept::KeptWords;
pub use self::launchers::Launcher;
pub use self::start::StartingPoint;
