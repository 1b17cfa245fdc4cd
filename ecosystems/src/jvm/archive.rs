//! The outline of a JAR. Its entries stand for functions, and their names for the top level.

use std::collections::BTreeMap;
use std::path::Path;

use bstr::BString;
use rtrace_model::{Form, Function, Language, Outline, Piece, short_digest};

pub struct Jar;

impl Language for Jar {
    fn files(&self) -> &'static str {
        "*.jar"
    }

    fn form(&self) -> Form {
        Form::Archive
    }

    fn outline(&self, bytes: &[u8]) -> Option<Outline> {
        outline(bytes)
    }
}

/// Times and compression do not count, so a JAR that is built again stays the same.
fn outline(bytes: &[u8]) -> Option<Outline> {
    let archive = rawzip::ZipArchive::from_slice(bytes).ok()?;
    let mut contents: BTreeMap<String, blake3::Hasher> = BTreeMap::new();
    let mut entries = archive.entries();
    while let Some(entry) = entries.next_entry().ok()? {
        let name = String::from_utf8_lossy(entry.file_path().as_bytes()).into();
        let content = contents.entry(name).or_default();
        content.update(&entry.crc32().to_le_bytes());
        content.update(&entry.uncompressed_size_hint().to_le_bytes());
    }
    let piece =
        |hasher: &blake3::Hasher| Piece { digest: short_digest(hasher), ..Piece::default() };
    let mut names = blake3::Hasher::new();
    for name in contents.keys() {
        names.update(name.as_bytes()).update(b"\0");
    }
    let entry = |(name, content)| (name, Function { body: piece(&content), ..Function::default() });
    let functions = contents.into_iter().map(entry).collect();
    Some(Outline { top: piece(&names), functions, ..Outline::default() })
}

/// The names in an archive.
pub fn entries(archive: &Path) -> Option<Vec<BString>> {
    let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
    let file = std::fs::File::open(archive).ok()?;
    let archive = rawzip::ZipArchive::from_file(file, &mut buffer).ok()?;
    let (mut entries, mut names) = (archive.entries(&mut buffer), Vec::new());
    while let Some(entry) = entries.next_entry().ok()? {
        names.push(entry.file_path().as_bytes().into());
    }
    Some(names)
}
