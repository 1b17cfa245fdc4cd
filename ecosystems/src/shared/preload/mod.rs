//! Plugins that are a library in `LD_PRELOAD`, for runners that nothing else reaches. The library
//! starts rtrace as a helper, which tells it what to do.

mod caller;
mod libraries;
mod reply;

pub use self::caller::{Caller, SEAL};
pub use self::libraries::*;
pub use self::reply::Reply;
