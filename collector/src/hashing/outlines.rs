//! From a line that ran to the piece of the source that it lies in.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use hashbrown::HashMap;
use rtrace_model::{AllConventions, Code, Outline};

use crate::observation::CodePart;

pub struct Outlines {
    conventions: AllConventions,
    by_hash: HashMap<[u8; 32], Option<Rc<Outline>>>,
}

impl Outlines {
    pub fn new(conventions: AllConventions) -> Self {
        Self { conventions, by_hash: HashMap::new() }
    }

    /// `None` unless the file still has this hash.
    pub fn of(&mut self, source: &Path, hash: &[u8; 32]) -> Option<Rc<Outline>> {
        let read = || {
            let text =
                self.conventions.read_source(source).filter(|text| blake3::hash(text) == *hash)?;
            self.conventions.outline(source.as_os_str().as_bytes(), &text).map(Rc::new)
        };
        self.by_hash.entry(*hash).or_insert_with(read).clone()
    }

    /// `hash` is that of the source as it ran, if it may be judged in pieces. `None` is the whole file.
    pub fn code(
        &mut self,
        piece: &CodePart,
        source: &Path,
        hash: Option<&[u8; 32]>,
    ) -> Option<Code> {
        let outline = hash.and_then(|hash| self.of(source, hash));
        match (piece, outline) {
            // This matches no outline. It still shows that the file is code, which may name others.
            (CodePart::TopLevel, None) => Some(Outline::default().top_level()),
            (CodePart::Lines, _) | (_, None) => None,
            (CodePart::Described(part, name), Some(outline)) => {
                Some(outline.described(*part, name))
            }
            (CodePart::TopLevel, Some(outline)) => Some(outline.top_level()),
            (CodePart::Declarations, Some(outline)) => Some(outline.all_declarations()),
            (CodePart::Bodies, Some(outline)) => Some(outline.all_bodies()),
            (CodePart::Function(name), Some(outline)) => outline.function(name),
            (CodePart::FunctionAt(line), Some(outline)) => outline
                .function_at(*line)
                .map_or_else(|| Some(outline.top_level()), |name| outline.function(name)),
        }
    }
}
