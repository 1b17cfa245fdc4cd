//! What an index holds. The newest format is these types as they stand, until it is released. Then
//! a frozen copy of them goes into `store/`, as for format 1.
mod facts;
mod ids;
mod recordings;
mod scopes;

pub use self::facts::*;
pub use self::ids::*;
pub use self::recordings::*;
pub use self::scopes::*;
