//! Manifests in forms that other tools read. Each is written as it is worked out.
//! `docs/exports.md` describes them.

mod csv;
mod depfile;
mod impact_map;
mod jsonl;
mod normalized;
mod teamscale;

pub use self::csv::csv;
pub use self::depfile::{depfile, is_make_word};
pub use self::impact_map::impact_map;
pub use self::jsonl::jsonl;
pub use self::normalized::normalized;
pub use self::teamscale::teamscale;
