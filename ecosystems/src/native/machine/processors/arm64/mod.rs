//! The addresses in arm64 code, and where it takes a breakpoint.

mod flow;
mod function;
pub mod instruction;
mod listing;
#[cfg(test)]
mod tests;
mod values;

use self::listing::words;
use super::code::{Place, Processor};

pub const PROCESSOR: Processor = Processor {
    decode: function::decode_all,
    can_be_watched: |image| {
        let code = image.symbols.iter().filter(|it| it.is_code);
        !code.flat_map(|it| words(image, it.range.clone())).any(|it| STREAMING.contains(&it.0))
    },
    place,
    confining: [("prctl", b"\xc0\x02\x80"), ("syscall", b"\xa0\x22\x80")],
};

/// A call through a pointer must land on one of these: `bti c`, `bti jc`, `paciasp` and `pacibsp`.
const BRANCH_TARGETS: [u32; 4] = [0xd503_245f, 0xd503_24df, 0xd503_233f, 0xd503_237f];
/// `smstart`, which enters a mode that any syscall would end.
const STREAMING: [u32; 2] = [0xd503_437f, 0xd503_477f];

fn place(_: u64, size: u64, code: &[u8]) -> Option<Place> {
    let mut words = code.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it)).zip([0, 4]);
    let (word, offset) = words.find(|(word, _)| !BRANCH_TARGETS.contains(word))?;
    (offset < size).then_some((offset, u64::from(word).to_le_bytes()))
}
