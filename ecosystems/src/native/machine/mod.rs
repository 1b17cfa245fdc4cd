//! A linked program cut into its functions and variables, each with a digest that does not depend on
//! where the linker put it. `docs/native.md` states the rules.

mod body;
mod code;
mod data;
mod exceptions;
mod image;
mod libraries;
pub mod names;
mod parts;
pub mod processors;
mod start_up;

pub use self::body::{Body, Way};
pub use self::image::{Image, Symbol, THREAD_LOCAL};
pub use self::parts::{Parts, read_program};
