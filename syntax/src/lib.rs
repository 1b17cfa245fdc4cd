//! Cuts a source file into pieces, each with a digest of its syntax. This crate is internal to
//! rtrace and has no stable API.
//!
//! Digests are stored. A change to how they are made selects the tests of every edited file until
//! they are recorded again, which is wide but safe.

mod archive;
mod braces;
mod python;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;

use rtrace_model::{Code, Digest};

use crate::braces::Language;

#[derive(Clone, Copy)]
enum Kind {
    Python,
    Braces(Language),
    Archive,
}

impl Kind {
    fn of(name: &[u8]) -> Option<Self> {
        Some(match name.rsplit(|byte| *byte == b'.').next()? {
            b"py" => Self::Python,
            b"c" | b"cc" | b"cpp" | b"cxx" | b"h" | b"hh" | b"hpp" | b"hxx" | b"inl" | b"ipp" => {
                Self::Braces(Language::Cpp)
            }
            b"java" => Self::Braces(Language::Java),
            b"rs" => Self::Braces(Language::Rust),
            b"jar" => Self::Archive,
            _ => return None,
        })
    }

    /// A larger file is judged as a whole.
    fn size_limit(self) -> u64 {
        if matches!(self, Self::Archive) { 64 << 20 } else { 4 << 20 }
    }
}

#[derive(Debug, Default)]
pub struct Outline {
    /// All that runs as the file is loaded, less the declarations.
    pub top: Piece,
    /// By the name that they bind. To load one can have no other effect, and cannot fail.
    pub declarations: BTreeMap<String, Piece>,
    /// By a qualified name that is unique in the file.
    pub functions: BTreeMap<String, Function>,
    /// The names that it takes from other files, each with the name that it has here.
    pub imports: BTreeSet<(String, String)>,
    /// Macros and globals, each with the words that to name it may stand for.
    pub aliases: Vec<(String, BTreeSet<String>)>,
}

#[derive(Debug, Default)]
pub struct Function {
    /// From 1, with the decorators.
    pub lines: Option<RangeInclusive<u32>>,
    /// Where it starts in its first line, and ends in its last. A macro before that may expand to
    /// other functions.
    pub columns: (u32, u32),
    /// Less the bodies of the functions in it.
    pub body: Piece,
    /// In compiled code, the word by which others call it.
    pub called_as: String,
    /// It can be called without that word, as an operator or a destructor is.
    pub is_implicit: bool,
    /// It may keep what it computes for later calls.
    pub keeps_state: bool,
}

#[derive(Debug, Default)]
pub struct Piece {
    pub digest: Digest,
    /// The identifiers in it, and the words in its strings.
    pub words: BTreeSet<String>,
    /// Those that stand for a whole value, and do not only lead to a named member.
    pub values: BTreeSet<String>,
    /// It can reach names that it does not spell.
    pub reflects: bool,
}

/// Words, one of which is in the text of any piece that [reflects](Piece::reflects).
pub const REFLECTION: &[&str] = python::REFLECTION;

/// Whether a file of this name is a source that runs as it is.
pub fn is_script(name: &[u8]) -> bool {
    matches!(Kind::of(name), Some(Kind::Python))
}

/// Whether a file of this name is C, C++ or Rust.
pub fn is_native(name: &[u8]) -> bool {
    matches!(Kind::of(name), Some(Kind::Braces(Language::Cpp | Language::Rust)))
}

/// The contents of a file, unless it can have no outline.
pub fn read(path: &Path) -> Option<Vec<u8>> {
    let limit = Kind::of(path.as_os_str().as_encoded_bytes())?.size_limit();
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= limit)?;
    std::fs::read(path).ok()
}

impl Outline {
    /// `None` for a file that can only be judged as a whole.
    pub fn of(name: &[u8], bytes: &[u8]) -> Option<Self> {
        match Kind::of(name).filter(|kind| bytes.len() as u64 <= kind.size_limit())? {
            Kind::Python => python::outline(str::from_utf8(bytes).ok()?),
            Kind::Braces(language) => braces::outline(language, str::from_utf8(bytes).ok()?),
            Kind::Archive => archive::outline(bytes),
        }
    }

    /// The name of the innermost function around a line.
    pub fn function_at(&self, line: u32) -> Option<&str> {
        let around = self.functions.iter().filter_map(|(name, function)| {
            Some((*function.lines.as_ref().filter(|lines| lines.contains(&line))?.start(), name))
        });
        around.max().map(|(_, name)| name.as_str())
    }

    pub fn top_level(&self) -> Code {
        let declarations = self.declarations.iter().map(|(name, it)| (name.clone(), it.digest));
        Code::TopLevel { digest: self.top.digest, declarations: declarations.collect() }
    }

    pub fn all_declarations(&self) -> Code {
        Code::Declarations(join(self.declarations.values()))
    }

    pub fn all_bodies(&self) -> Code {
        Code::Bodies(join(self.functions.values().map(|function| &function.body)))
    }

    /// For an archive: a digest of one entry, of the names of all, or of the whole.
    pub fn digest_of_entries(&self, part: Option<&[u8]>) -> Digest {
        let bodies = self.functions.values().map(|entry| &entry.body);
        match part.map(|name| self.functions.get(&*String::from_utf8_lossy(name))) {
            Some(Some(entry)) => entry.body.digest,
            Some(None) => self.top.digest,
            None => join(bodies.chain([&self.top])),
        }
    }

    pub fn function(&self, name: &str) -> Option<Code> {
        Some(Code::Function { name: name.into(), digest: self.functions.get(name)?.body.digest })
    }
}

fn join<'a>(pieces: impl Iterator<Item = &'a Piece>) -> Digest {
    let mut hasher = blake3::Hasher::new();
    for piece in pieces {
        hasher.update(&piece.digest);
    }
    digest(&hasher)
}

fn digest(hasher: &blake3::Hasher) -> Digest {
    let mut digest = Digest::default();
    hasher.finalize_xof().fill(&mut digest);
    digest
}
