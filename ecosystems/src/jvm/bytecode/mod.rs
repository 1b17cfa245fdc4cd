//! What a test has used of its class path, in terms of the compiled code. `docs/java.md` has the rule.

mod class;
mod class_path;
mod code;
mod question;

pub use self::class::Class;
pub use self::class_path::ClassPath;
pub use self::question::{Part, Question};
