//! `pyproject.toml` as pytest loads it. Whoever else reads that file depends on all of it.

use rtrace_model::{Form, Language, Outline, Piece, short_digest};

pub struct Settings;

impl Language for Settings {
    fn files(&self) -> &'static str {
        "pyproject.toml"
    }

    fn form(&self) -> Form {
        Form::Script
    }

    fn outline(&self, bytes: &[u8]) -> Option<Outline> {
        let whole: toml::Table = toml::from_slice(bytes).ok()?;
        let own = match whole.get("tool") {
            Some(tool) => tool.as_table()?.get("pytest"),
            None => None,
        };
        let digest = short_digest(blake3::Hasher::new().update(format!("{own:?}").as_bytes()));
        Some(Outline { top: Piece { digest, ..Piece::default() }, ..Outline::default() })
    }
}
