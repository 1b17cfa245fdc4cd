//! A piece that is still being read.

use rtrace_model::{Digest, Piece, short_digest};

/// First those that evaluate code, then those that find modules, and last those that see the
/// module's own names.
pub const REFLECTION: &[&str] = &[
    "eval",
    "exec",
    "__globals__",
    "f_globals",
    "__import__",
    "getmodule",
    "import_module",
    "importorskip",
    "module_from_spec",
    "modules",
    "globals",
    "locals",
    "vars",
];
const EVALUATORS: usize = 4;
const FINDERS: usize = 10;
/// These read the attributes that a string names.
const FORMATTERS: [&str; 5] = ["attrgetter", "format", "format_map", "methodcaller", "Formatter"];

#[derive(Default)]
pub struct Draft {
    hasher: blake3::Hasher,
    pub piece: Piece,
    pub yields: bool,
    /// The words in its strings.
    pub quoted: Vec<String>,
}

impl Draft {
    pub fn add(&mut self, text: impl AsRef<[u8]>) {
        self.hasher.update(text.as_ref()).update(b"\0");
    }

    pub fn mention(&mut self, word: &str) {
        self.piece.words.insert(word.into());
        match REFLECTION.iter().position(|it| *it == word) {
            Some(..EVALUATORS) => self.piece.evaluates = true,
            Some(..FINDERS) => self.piece.finds_modules = true,
            Some(_) => self.piece.sees_own_names = true,
            None => {}
        }
    }

    pub fn variable(&mut self, name: &str) {
        self.mention(name);
        self.piece.variables.insert(name.into());
    }

    pub fn attribute(&mut self, name: &str, owner: &str) {
        self.mention(name);
        self.piece.attributes.insert((name.into(), owner.into()));
    }

    pub fn digest(&self) -> Digest {
        short_digest(&self.hasher)
    }

    pub fn finish(mut self) -> Piece {
        if FORMATTERS.iter().any(|it| self.piece.words.contains(*it)) {
            self.piece.attributes.extend(self.quoted.iter().map(|it| (it.clone(), String::new())));
        }
        let digest = self.digest();
        self.piece.words.extend(self.quoted);
        Piece { digest, ..self.piece }
    }
}
