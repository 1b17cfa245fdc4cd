//! The addresses in arm64 code, and where it takes a breakpoint.

mod flow;
mod function;
mod instruction;
mod listing;
#[cfg(test)]
mod tests;
mod values;

use object::elf;

use self::instruction::Instruction;
use super::{Place, Processor, Relocation};
use crate::native::machine::image::Image;

pub const PROCESSOR: Processor = Processor {
    decode: function::decode_all,
    slot_of_stub,
    relocation,
    frame_on_entry: gimli::CfaRule::RegisterAndOffset { register: gimli::AArch64::SP, offset: 0 },
    frame_registers: [gimli::DW_OP_breg29, gimli::DW_OP_breg31],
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

fn relocation(kind: u32) -> Option<Relocation> {
    Some(match kind {
        elf::R_AARCH64_NONE => Relocation::Nothing,
        elf::R_AARCH64_COPY => Relocation::Copy,
        elf::R_AARCH64_RELATIVE => Relocation::Relative,
        elf::R_AARCH64_IRELATIVE => Relocation::Chosen,
        elf::R_AARCH64_ABS64 | elf::R_AARCH64_GLOB_DAT | elf::R_AARCH64_JUMP_SLOT => {
            Relocation::Symbol
        }
        elf::R_AARCH64_TLS_DTPMOD
        | elf::R_AARCH64_TLS_DTPREL
        | elf::R_AARCH64_TLS_TPREL
        | elf::R_AARCH64_TLSDESC => Relocation::ThreadLocal,
        _ => return None,
    })
}

/// Each with its address.
fn words(image: &Image, code: std::ops::Range<u64>) -> impl Iterator<Item = (u32, u64)> {
    let words = image.bytes(code.clone()).as_chunks().0.iter();
    words.map(|it| u32::from_le_bytes(*it)).zip(code.step_by(4))
}

fn slot_of_stub(image: &Image, address: u64) -> Option<u64> {
    let code = words(image, address..address + 12).map(|(word, at)| Instruction::decode(word, at));
    Vec::from_iter(code).windows(2).find_map(|pair| match *pair {
        [Instruction::Page { page, .. }, Instruction::Access(load)] => {
            Some(page.wrapping_add_signed(load.offset))
        }
        _ => None,
    })
}

fn place(_: u64, size: u64, code: &[u8]) -> Option<Place> {
    let mut words = code.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it)).zip([0, 4]);
    let (word, offset) = words.find(|(word, _)| !BRANCH_TARGETS.contains(word))?;
    (offset < size).then_some((offset, u64::from(word).to_le_bytes()))
}
