//! What each event means for the files: which paths it depends on, and which it changes.

mod calls;
mod effects;
mod interpreters;
mod left_out;
mod looks;
mod resolve;
mod state;
mod tree;
mod writes;
mod zone;

pub use self::effects::{Access, Effect, Touch};
pub use self::state::Files;
pub use self::tree::{NodeId, Tree};
