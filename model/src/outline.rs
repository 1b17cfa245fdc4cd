//! A source file cut into pieces, each with a digest of its syntax.
//!
//! Digests are stored. A change to how they are made selects the tests of every edited file until
//! they are recorded again, which is wide but safe.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use crate::records::{Code, Description, Digest};

#[derive(Debug, Default)]
pub struct Outline {
    /// All that runs as the file is loaded, less the declarations.
    pub top: Piece,
    /// By the name that they bind, as `Cart.total` for a member. To load one can have no other
    /// effect, and cannot fail.
    pub declarations: BTreeMap<String, Piece>,
    /// By a qualified name that is unique in the file.
    pub functions: BTreeMap<String, Function>,
    pub imports: BTreeSet<Import>,
    /// The names that its top level is sure to bind.
    pub bound: BTreeSet<String>,
    /// What only reflection can see of a definition, by its name. The file's own name is empty.
    pub descriptions: BTreeMap<(Description, String), Digest>,
    /// Macros and globals, each with the words that to name it may stand for.
    pub aliases: Vec<(String, BTreeSet<String>)>,
}

/// A name that stands for another, or is built on it as a class is on its base.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    /// The last name of the module that has the other name. See [`Piece::attributes`].
    pub module: String,
    /// `*` for all of that module's.
    pub theirs: String,
    pub here: String,
    /// It fails if the other name is missing, and nothing in the file shows that it is not.
    pub may_fail: bool,
    /// The other name is the standard library's.
    pub is_standard: bool,
}

impl Import {
    /// In place of a module: the file itself, and any module.
    pub const OWN: &str = "";
    pub const ANY: &str = ".";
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
}

#[derive(Debug, Default)]
pub struct Piece {
    pub digest: Digest,
    /// The identifiers in it, and the words in its strings.
    pub words: BTreeSet<String>,
    /// In a script, those that may be a name of its own file.
    pub variables: BTreeSet<String>,
    /// Each attribute with the last name of its owner, which is empty unless that was imported.
    pub attributes: BTreeSet<(String, String)>,
    /// The imported names that it hands on whole, as it may a module.
    pub values: BTreeSet<String>,
    /// It can reach any name of its own file, any module, or any name at all, without spelling it.
    pub sees_own_names: bool,
    pub finds_modules: bool,
    pub evaluates: bool,
}

impl Outline {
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
        let rest = self.descriptions.get(&(Description::Shape, String::new()));
        let rest = rest.map(|digest| Piece { digest: *digest, ..Piece::default() });
        Code::Declarations(join(self.declarations.values().chain(&rest)))
    }

    pub fn described(&self, part: Description, name: &str) -> Code {
        let digest = self.descriptions.get(&(part, name.into())).copied().unwrap_or_default();
        Code::Described { part, name: name.into(), digest }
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
    short_digest(&hasher)
}

pub fn short_digest(hasher: &blake3::Hasher) -> Digest {
    let mut digest = Digest::default();
    hasher.finalize_xof().fill(&mut digest);
    digest
}
