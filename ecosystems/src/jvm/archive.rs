//! The outline of a JAR. Its entries stand for functions, and their names for the top level.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use bstr::BString;
use rtrace_model::{Form, Function, Language, Outline, Piece, short_digest};

/// No class file or manifest is larger.
const LARGEST_ENTRY: u64 = 64 << 20;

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
    Some(Archive::open(archive)?.names().map(BString::from).collect())
}

/// What tells the contents of an entry, or of a file, from others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    checksum: u32,
    pub size: u64,
}

impl Stamp {
    pub fn of(bytes: &[u8]) -> Self {
        Self { checksum: crc32fast::hash(bytes), size: bytes.len() as u64 }
    }
}

/// An archive whose entries are read only when they are wanted.
#[derive(Default)]
pub struct Archive {
    file: Option<rawzip::ZipArchive<rawzip::FileReader>>,
    /// Each with whether it is compressed.
    entries: BTreeMap<String, (Stamp, rawzip::ZipArchiveEntryWayfinder, bool)>,
}

impl Archive {
    pub fn open(path: &Path) -> Option<Self> {
        let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let file =
            rawzip::ZipArchive::from_file(std::fs::File::open(path).ok()?, &mut buffer).ok()?;
        let (mut listed, mut entries) = (file.entries(&mut buffer), BTreeMap::new());
        while let Some(entry) = listed.next_entry().ok()? {
            let stamp = Stamp { checksum: entry.crc32(), size: entry.uncompressed_size_hint() };
            let is_packed = entry.compression_method() != rawzip::CompressionMethod::STORE;
            let name = String::from_utf8_lossy(entry.file_path().as_bytes()).into();
            entries.insert(name, (stamp, entry.wayfinder(), is_packed));
        }
        Some(Self { file: Some(file), entries })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn stamp(&self, name: &str) -> Option<Stamp> {
        Some(self.entries.get(name)?.0)
    }

    pub fn stamps(&self) -> impl Iterator<Item = (&str, Stamp)> {
        self.entries.iter().map(|(name, it)| (name.as_str(), it.0))
    }

    /// The copies of an entry for later releases of Java.
    pub fn versions_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Stamp> + 'a {
        let later =
            self.entries.range("META-INF/versions/".to_owned().."META-INF/versions0".to_owned());
        later.filter(move |(path, _)| path.splitn(4, '/').nth(3) == Some(name)).map(|(_, it)| it.0)
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let (stamp, place, is_packed) =
            self.entries.get(name).filter(|it| it.0.size <= LARGEST_ENTRY)?;
        let mut bytes = Vec::new();
        self.file.as_ref()?.get_entry(*place).ok()?.reader().read_to_end(&mut bytes).ok()?;
        match is_packed {
            true => {
                miniz_oxide::inflate::decompress_to_vec_with_limit(&bytes, stamp.size as usize).ok()
            }
            false => Some(bytes),
        }
    }
}
