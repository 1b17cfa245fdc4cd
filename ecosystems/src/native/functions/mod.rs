//! Which functions of a native program each test runs. `docs/narrowing.md` states the rule.

mod calls;
mod debug;
mod map;
mod plugin;
mod sources;
mod table;

pub use self::calls::Calls;
pub use self::plugin::Functions;
pub use self::sources::Sources;
