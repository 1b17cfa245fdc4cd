//! The outline of a JAR. Its entries stand for functions, and their names for the top level.

use std::collections::BTreeMap;

use crate::{Function, Outline, Piece, digest};

/// Times and compression do not count, so a JAR that is built again stays the same.
pub fn outline(bytes: &[u8]) -> Option<Outline> {
    let archive = rawzip::ZipArchive::from_slice(bytes).ok()?;
    let mut contents: BTreeMap<String, blake3::Hasher> = BTreeMap::new();
    let mut entries = archive.entries();
    while let Some(entry) = entries.next_entry().ok()? {
        let name = String::from_utf8_lossy(entry.file_path().as_bytes()).into();
        let content = contents.entry(name).or_default();
        content.update(&entry.crc32().to_le_bytes());
        content.update(&entry.uncompressed_size_hint().to_le_bytes());
    }
    let piece = |hasher: &blake3::Hasher| Piece { digest: digest(hasher), ..Piece::default() };
    let mut names = blake3::Hasher::new();
    for name in contents.keys() {
        names.update(name.as_bytes()).update(b"\0");
    }
    let entry = |(name, content)| (name, Function { body: piece(&content), ..Function::default() });
    let functions = contents.into_iter().map(entry).collect();
    Some(Outline { top: piece(&names), functions, ..Outline::default() })
}
