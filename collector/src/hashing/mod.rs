//! What was there: the state of each path, proved to be the one that the test saw.

mod baseline;
mod fingerprints;
mod known;
mod outlines;

pub use self::baseline::Baseline;
pub use self::fingerprints::Fingerprints;
pub use self::known::KnownHashes;
pub use self::outlines::Outlines;
