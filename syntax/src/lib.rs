//! Cuts a source file into pieces, each with a digest of its syntax. This crate is internal to
//! rtrace and has no stable API.
//!
//! Digests are stored. A change to how they are made selects the tests of every edited file until
//! they are recorded again, which is wide but safe.

mod python;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;

use rtrace_index::internal::{Code, Digest};

/// A larger file is judged as a whole.
const SIZE_LIMIT: u64 = 4 << 20;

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
}

#[derive(Debug, Default)]
pub struct Function {
    /// From 1, with the decorators.
    pub lines: Option<RangeInclusive<u32>>,
    /// Less the bodies of the functions in it.
    pub body: Piece,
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

/// Whether a file of this name is in a language that has outlines.
pub fn is_source(name: &[u8]) -> bool {
    name.ends_with(b".py")
}

/// The text of a source file, unless it is too large to have an outline.
pub fn read(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= SIZE_LIMIT)?;
    std::fs::read(path).ok()
}

impl Outline {
    /// `None` unless the whole text parses.
    pub fn of(name: &[u8], text: &[u8]) -> Option<Self> {
        let fits = is_source(name) && text.len() as u64 <= SIZE_LIMIT;
        python::outline(str::from_utf8(text).ok().filter(|_| fits)?)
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
