//! Version 1 of the marker protocol, for the plugins that are rtrace itself.

use std::path::Path;

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

const PIECE: usize = 3800;

pub type Fields<'a> = &'a [(&'a str, &'a [u8])];

pub fn escape(value: &[u8]) -> String {
    const RESERVED: &AsciiSet = &CONTROLS.add(b'%').add(b'/');
    percent_encode(value, RESERVED).collect()
}

/// A marker, less its prefix. It is all ASCII.
pub fn text(verb: &str, fields: Fields) -> String {
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    given.fold(verb.into(), |text, (key, value)| format!("{text}/{key}={}", escape(value)))
}

pub fn send(verb: &str, fields: Fields) {
    let text = text(verb, fields);
    for start in (0..text.len()).step_by(PIECE) {
        let (piece, more) = match text.get(start..start + PIECE) {
            Some(piece) if start + PIECE < text.len() => (piece, "more/"),
            _ => (&text[start..], ""),
        };
        let _ = Path::new(&format!("/dev/null/rtrace/1/{more}{piece}")).exists();
    }
}
