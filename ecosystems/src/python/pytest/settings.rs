//! The files that pytest shares with other tools, as it loads them. Whoever else reads one depends on
//! all of it.

use rtrace_model::{Form, Language, Outline, Piece, short_digest};

pub struct Settings;

pub struct IniSettings;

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
        Some(outline_of(&format!("{own:?}")))
    }
}

impl Language for IniSettings {
    fn files(&self) -> &'static str {
        "tox.ini|setup.cfg"
    }

    fn form(&self) -> Form {
        Form::Script
    }

    /// A file that pytest cannot parse fails any run, whichever tests it has.
    fn outline(&self, bytes: &[u8]) -> Option<Outline> {
        let mut is_own = false;
        let own = str::from_utf8(bytes).ok()?.lines().filter(|line| {
            let head = line.split(['#', ';']).next().unwrap_or(line).trim_end();
            if let Some(name) =
                head.trim_start_matches('\u{feff}').strip_prefix('[').filter(|it| it.ends_with(']'))
            {
                is_own = name.ends_with("pytest]");
            }
            is_own
        });
        Some(outline_of(&Vec::from_iter(own).join("\n")))
    }
}

fn outline_of(own: &str) -> Outline {
    let digest = short_digest(blake3::Hasher::new().update(own.as_bytes()));
    Outline { top: Piece { digest, ..Piece::default() }, ..Outline::default() }
}
