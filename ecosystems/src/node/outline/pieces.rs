//! The pieces of a source as a walk finds them, and their digests.
//!
//! A digest has the kinds of a piece's nodes, and its text without layout. Neither alone says it all.

use hashbrown::HashMap;
use oxc_span::Span;
use rtrace_model::{Function, Import, Outline, Piece, short_digest};

pub const TOP: usize = 0;
const ERASED: u32 = u32::MAX;

pub enum Place {
    Top,
    Declaration,
    Body(Span),
}

pub struct Draft {
    pub name: String,
    pub place: Place,
    pub nodes: Vec<u8>,
    pub piece: Piece,
}

pub struct Pieces<'a> {
    text: &'a str,
    pub drafts: Vec<Draft>,
    /// The piece of each byte.
    owners: Vec<u32>,
    /// How many functions have each name.
    names: HashMap<String, u32>,
    pub imports: Vec<Import>,
}

impl<'a> Pieces<'a> {
    pub fn new(text: &'a str) -> Self {
        let (drafts, names, imports) = Default::default();
        let mut pieces = Self { text, drafts, owners: vec![0; text.len()], names, imports };
        pieces.add(String::new(), Place::Top, Span::default());
        pieces
    }

    pub fn add(&mut self, mut name: String, place: Place, span: Span) -> usize {
        if let Place::Body(_) = place {
            let count = self.names.entry_ref(&name).and_modify(|it| *it += 1).or_insert(1);
            if *count > 1 {
                name = format!("{name} ({count})");
            }
        }
        self.own(span, self.drafts.len() as u32);
        self.drafts.push(Draft { name, place, nodes: Vec::new(), piece: Piece::default() });
        self.drafts.len() - 1
    }

    fn own(&mut self, span: Span, owner: u32) {
        self.owners[span.start as usize..span.end as usize].fill(owner);
    }

    pub fn erase(&mut self, span: Span) {
        self.own(span, ERASED);
    }

    pub fn say(&mut self, piece: usize, text: &str) {
        let nodes = &mut self.drafts[piece].nodes;
        nodes.extend(text.len().to_le_bytes().iter().chain(text.as_bytes()));
    }

    pub fn finish(mut self) -> Outline {
        let mut texts = vec![Vec::new(); self.drafts.len()];
        for (byte, owner) in self.text.bytes().zip(&self.owners) {
            if *owner != ERASED && !byte.is_ascii_whitespace() && !b";,()".contains(&byte) {
                texts[*owner as usize].push(byte);
            }
        }
        let positions = Positions::new(self.text);
        let mut outline = Outline::default();
        for (Draft { name, place, nodes, mut piece }, text) in self.drafts.into_iter().zip(texts) {
            let mut hasher = blake3::Hasher::new();
            hasher.update(&nodes.len().to_le_bytes()).update(&nodes).update(&text);
            piece.digest = short_digest(&hasher);
            match place {
                Place::Top => outline.top = piece,
                Place::Declaration => {
                    // What it names outside its bodies is part of what it stands for.
                    let own = piece.variables.iter().map(|it| (Import::OWN, it));
                    let others = piece.attributes.iter().map(|it| (Import::ANY, &it.0));
                    let named = own.chain(others);
                    self.imports.extend(named.map(|(module, it)| import(module, it, &name)));
                    outline.top.evaluates |= piece.evaluates;
                    outline.top.sees_own_names |= piece.sees_own_names;
                    outline.top.words.extend(piece.words);
                    let known = outline.declarations.entry(name).or_default();
                    known.digest = short_digest(hasher.update(&known.digest));
                }
                Place::Body(span) => {
                    // The code after a function is often mapped to its last word, so that is left out.
                    let text = span.source_text(self.text);
                    let words = text.trim_end_matches(|it: char| it.is_ascii_alphanumeric());
                    let end = span.start + text.len().min(words.len() + 1) as u32;
                    let ends = positions.at(span.start).zip(positions.at(end));
                    let lines = ends.map(|(start, end)| start.0..=end.0);
                    let columns = ends.map_or((0, 0), |(start, end)| (start.1, end.1));
                    let function = Function { lines, columns, body: piece, ..Function::default() };
                    outline.functions.insert(name, function);
                }
            }
        }
        outline.imports.extend(self.imports);
        outline
    }
}

pub fn import(module: &str, theirs: &str, here: &str) -> Import {
    Import { module: module.into(), theirs: theirs.into(), here: here.into(), ..Import::default() }
}

/// Lines from 1, and columns from 0 in the UTF-16 units that source maps count.
struct Positions {
    starts: Vec<u32>,
    /// For each wide character, its end, and how many more bytes than units there are up to there.
    excess: Vec<(u32, u32)>,
    /// Tools disagree on the columns after a byte order mark, and on the lines after an odd break.
    sure: std::ops::Range<u32>,
}

impl Positions {
    fn new(text: &str) -> Self {
        let (mut starts, mut excess, mut sure) = (vec![0], vec![(0, 0)], 0..u32::MAX);
        for (at, sign) in text.char_indices() {
            let end = (at + sign.len_utf8()) as u32;
            let is_lone_return = sign == '\r' && !text[at..].starts_with("\r\n");
            if sign == '\n' {
                starts.push(end);
            } else if is_lone_return || matches!(sign, '\u{2028}' | '\u{2029}') {
                sure.end = sure.end.min(at as u32);
            }
            if !sign.is_ascii() {
                let more = (sign.len_utf8() - sign.len_utf16()) as u32;
                excess.push((end, excess[excess.len() - 1].1 + more));
            }
        }
        if text.starts_with('\u{feff}') {
            sure.start = starts.get(1).copied().unwrap_or(u32::MAX);
        }
        Self { starts, excess, sure }
    }

    fn at(&self, offset: u32) -> Option<(u32, u32)> {
        let units = |at: u32| at - self.excess[self.excess.partition_point(|it| it.0 <= at) - 1].1;
        let line = self.starts.partition_point(|start| *start <= offset);
        let column = units(offset) - units(self.starts[line - 1]);
        self.sure.contains(&offset).then_some((line as u32, column))
    }
}
