//! What the linker and the debug information do differently for each processor.

use gimli::CfaRule;
use iced_x86::{Decoder, DecoderOptions};
use object::{Architecture, elf};

use super::arm64::instruction::Instruction;

pub struct Abi {
    pub is_arm64: bool,
    /// The word through which the linker's stub jumps, given its address and its code.
    pub slot_of_stub: fn(u64, &[u8]) -> Option<u64>,
    pub relocation: fn(u32) -> Option<Relocation>,
    /// Where a function's frame starts as it is called.
    pub frame_on_entry: CfaRule<usize>,
    /// How the place of a variable on the stack starts.
    pub frame_registers: [gimli::DwOp; 2],
}

/// What the loader does with a word.
#[derive(Clone, Copy)]
pub enum Relocation {
    Nothing,
    Copy,
    /// It adds the program's base.
    Relative,
    /// It writes what a function of the program chooses.
    Chosen,
    Symbol,
    ThreadLocal,
}

pub fn of(architecture: Architecture) -> Option<&'static Abi> {
    match architecture {
        Architecture::X86_64 => Some(&X86_64),
        Architecture::Aarch64 => Some(&ARM64),
        _ => None,
    }
}

const X86_64: Abi = Abi {
    is_arm64: false,
    slot_of_stub: |address, code| {
        let mut code = Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter();
        Some(code.find(|it| it.is_ip_rel_memory_operand())?.ip_rel_memory_address())
    },
    relocation: x86_64_relocation,
    frame_on_entry: CfaRule::RegisterAndOffset { register: gimli::X86_64::RSP, offset: 8 },
    frame_registers: [gimli::DW_OP_breg6, gimli::DW_OP_breg7],
};

const ARM64: Abi = Abi {
    is_arm64: true,
    slot_of_stub: |address, code| {
        let words = code.as_chunks().0.iter().zip((address..).step_by(4)).take(3);
        let code = words.map(|(word, at)| Instruction::decode(u32::from_le_bytes(*word), at));
        Vec::from_iter(code).windows(2).find_map(|pair| match *pair {
            [Instruction::Page { page, .. }, Instruction::Access(load)] => {
                Some(page.wrapping_add_signed(load.offset))
            }
            _ => None,
        })
    },
    relocation: arm64_relocation,
    frame_on_entry: CfaRule::RegisterAndOffset { register: gimli::AArch64::SP, offset: 0 },
    frame_registers: [gimli::DW_OP_breg29, gimli::DW_OP_breg31],
};

fn x86_64_relocation(kind: u32) -> Option<Relocation> {
    Some(match kind {
        elf::R_X86_64_NONE => Relocation::Nothing,
        elf::R_X86_64_COPY => Relocation::Copy,
        elf::R_X86_64_RELATIVE => Relocation::Relative,
        elf::R_X86_64_IRELATIVE => Relocation::Chosen,
        elf::R_X86_64_64 | elf::R_X86_64_GLOB_DAT | elf::R_X86_64_JUMP_SLOT => Relocation::Symbol,
        elf::R_X86_64_DTPMOD64
        | elf::R_X86_64_DTPOFF64
        | elf::R_X86_64_TPOFF64
        | elf::R_X86_64_TLSDESC => Relocation::ThreadLocal,
        _ => return None,
    })
}

fn arm64_relocation(kind: u32) -> Option<Relocation> {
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
