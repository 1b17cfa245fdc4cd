//! From a line that ran to the piece of the source that it lies in.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use hashbrown::HashMap;
use rtrace_model::Code;
use rtrace_syntax::Outline;

use crate::ledger::Piece;

#[derive(Default)]
pub struct Outlines(HashMap<[u8; 32], Option<Rc<Outline>>>);

impl Outlines {
    /// `None` unless the file still has this hash.
    pub fn of(&mut self, source: &Path, hash: &[u8; 32]) -> Option<Rc<Outline>> {
        let read = || {
            let text = rtrace_syntax::read(source).filter(|text| blake3::hash(text) == *hash)?;
            Outline::of(source.as_os_str().as_bytes(), &text).map(Rc::new)
        };
        self.0.entry(*hash).or_insert_with(read).clone()
    }

    /// `hash` is that of the source as it ran, if it may be judged in pieces. `None` is the whole file.
    pub fn code(&mut self, piece: Piece, source: &Path, hash: Option<&[u8; 32]>) -> Option<Code> {
        let outline = hash.and_then(|hash| self.of(source, hash));
        match (piece, outline) {
            // This matches no outline. It still shows that the file is code, which may name others.
            (Piece::TopLevel, None) => Some(Outline::default().top_level()),
            (_, None) => None,
            (Piece::TopLevel, Some(outline)) => Some(outline.top_level()),
            (Piece::Declarations, Some(outline)) => Some(outline.all_declarations()),
            (Piece::Bodies, Some(outline)) => Some(outline.all_bodies()),
            (Piece::FunctionAt(line), Some(outline)) => outline
                .function_at(line)
                .map_or_else(|| Some(outline.top_level()), |name| outline.function(name)),
        }
    }
}
