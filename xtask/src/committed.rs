//! Build products that are kept in the repository.

use std::fs;

use anyhow::{Context, Result, ensure};

use crate::shell::repository;

/// Makes `file` hold what `task` built. With `check`, a difference is an error instead.
pub fn refresh(file: &str, built: &[u8], task: &str, check: bool) -> Result<()> {
    let place = repository().join(file);
    if fs::read(&place).is_ok_and(|committed| committed == built) {
        eprintln!("{file} matches its source");
        return Ok(());
    }
    ensure!(!check, "{file} does not match its source. Run `cargo xtask {task}`");
    fs::write(&place, built).with_context(|| format!("cannot write {file}"))?;
    eprintln!("Wrote {file} ({} bytes)", built.len());
    Ok(())
}
