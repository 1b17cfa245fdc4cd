//! Which native functions each test runs. It serves C, C++ and Rust alike.

mod calls;
mod compiled;
mod debug;
mod map;
mod plugin;
mod programs;
mod sources;
mod state;
mod table;

pub use self::calls::Calls;
pub use self::compiled::Compiled;
pub use self::plugin::Functions;
