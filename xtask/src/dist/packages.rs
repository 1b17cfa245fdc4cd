//! What `cargo xtask dist` makes.

use std::path::PathBuf;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Packages {
    pub tarball: PathBuf,
    pub deb: PathBuf,
}
