//! The addresses in x86-64 code, and where it has room for a breakpoint.

use std::ops::Range;

use iced_x86::{
    ConstantOffsets, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register,
};

use super::code::{Decoded, LEAD, Operand, Place, Processor, is_compared, line_argument};
use crate::native::machine::image::{Image, Pointer, Symbol};

pub const PROCESSOR: Processor = Processor {
    decode: |image| {
        let each = |it| if is_compared(it) { decode(image, it) } else { Some(Decoded::default()) };
        image.symbols.iter().map(each).collect()
    },
    // The jump to the library goes into the rest of the last page of code.
    can_be_watched: |image| (1..=PAGE - JUMP_BYTES).contains(&(image.end_of_code % PAGE)),
    place,
    confining: [("prctl", b"\xbf\x16\0\0\0"), ("syscall", b"\xbf\x3d\x01\0\0")],
};

/// In a program that is loaded at one address, an optimiser folds the whole start of an index in.
const FIXED_LEAD: u64 = 1024;
/// Where each thread keeps the word that guards its stack.
const CANARY: u64 = 0x28;
const ARGUMENTS: [Register; 5] =
    [Register::EDI, Register::ESI, Register::EDX, Register::ECX, Register::R8D];
const CALL_BYTES: u64 = 5;
const JUMP_BYTES: u64 = 14;
const CACHE_LINE: u64 = 64;
const PAGE: u64 = 4096;
const BRANCH_TARGET: &[u8] = b"\xf3\x0f\x1e\xfa";
const FRAME_SET_UP: &[u8] = b"\x55\x48\x89\xe5";

/// The addresses in an instruction, each with the place of its bytes.
fn operands(
    image: &Image,
    it: &Instruction,
    places: ConstantOffsets,
) -> [Option<(Operand, Range<usize>)>; 2] {
    let displacement =
        places.displacement_offset()..places.displacement_offset() + places.displacement_size();
    let immediate = places.immediate_offset()..places.immediate_offset() + places.immediate_size();
    let is_address = |number: u64| image.is_fixed && image.section_at(number).is_some();
    let (address, size) = (it.memory_displacement64(), it.memory_size().size() as u64);
    let is_direct = it.is_ip_rel_memory_operand()
        || it.memory_base() == Register::None && it.memory_index() == Register::None;
    let memory =
        match it.is_ip_rel_memory_operand() || displacement.len() >= 4 && is_address(address) {
            false => None,
            true if !is_direct => Some(Operand::Address(address, FIXED_LEAD)),
            true if size == 0 => Some(Operand::Address(address, LEAD)),
            true => Some(Operand::Load(address..address.saturating_add(size))),
        };
    let number = (0..it.op_count()).find_map(|at| it.try_immediate(at).ok());
    let other = match number {
        _ if it.op0_kind() == OpKind::NearBranch64 => {
            Some(Operand::Call(Pointer::To(it.near_branch64())))
        }
        Some(number) if immediate.len() >= 4 && is_address(number) => {
            Some(Operand::Address(number, LEAD))
        }
        _ => None,
    };
    [memory.map(|it| (it, displacement)), other.map(|it| (it, immediate))]
}

/// `None` for code of the large model, which reckons its addresses from its own.
fn decode(image: &Image, function: &Symbol) -> Option<Decoded> {
    let (start, bytes) = (function.range.start, image.bytes(function.range.clone()));
    let mut found = Decoded { code: bytes.into(), ..Decoded::default() };
    // The numbers that have been put into registers since the last call.
    let mut arguments: Vec<(Register, Range<usize>)> = Vec::new();
    let mut decoder = Decoder::with_ip(64, bytes, start, DecoderOptions::NONE);
    while decoder.can_decode() {
        let instruction = decoder.decode();
        let places = decoder.get_constant_offsets(&instruction);
        let offset = (instruction.ip() - start) as usize;
        let within = |place: Range<usize>| offset + place.start..offset + place.end;
        let is_call = instruction.mnemonic() == Mnemonic::Call;
        let (is_jump, mut callee) = (is_call || instruction.mnemonic() == Mnemonic::Jmp, None);
        for (operand, place) in operands(image, &instruction, places).into_iter().flatten() {
            match operand {
                Operand::Address(address, _) if address == instruction.ip() => return None,
                Operand::Call(Pointer::To(to)) if function.range.contains(&to) => continue,
                Operand::Call(Pointer::To(to)) => callee = Some(image.past_stub(to)),
                Operand::Load(slot)
                    if is_jump
                        && image.symbol_at(slot.start).is_none()
                        && image.pointers.contains_key(&slot.start) =>
                {
                    callee = image.pointers.get(&slot.start).cloned();
                }
                other => found.operands.push(other),
            }
            found.code[within(place)].fill(0);
        }
        found.calls_unknown |=
            is_jump && callee.is_none() && instruction.op0_kind() != OpKind::NearBranch64;
        found.uses_thread_locals |= instruction.segment_prefix() == Register::FS
            && instruction.memory_displacement64() != CANARY;
        if is_call {
            let line = callee.as_ref().and_then(|it| Some(ARGUMENTS[line_argument(image, it)?]));
            let argument = arguments.drain(..).rfind(|(register, _)| Some(*register) == line);
            argument.into_iter().for_each(|(_, place)| found.code[place].fill(0));
        } else if instruction.flow_control() != FlowControl::Next {
            arguments.clear();
        } else if instruction.mnemonic() == Mnemonic::Mov
            && instruction.op1_kind() == OpKind::Immediate32
        {
            let place = places.immediate_offset()..instruction.len();
            arguments.push((instruction.op0_register(), within(place)));
        }
        found.operands.extend(callee.map(Operand::Call));
    }
    Some(found)
}

fn place(address: u64, size: u64, code: &[u8]) -> Option<Place> {
    // Other threads could see half of a store that crosses a cache line.
    let crosses = |offset: u64| (address + offset) % CACHE_LINE > CACHE_LINE - CALL_BYTES;
    let mut offset = if code.starts_with(BRANCH_TARGET) { 4 } else { 0 };
    if crosses(offset) && code[offset as usize..].starts_with(FRAME_SET_UP) {
        offset += 4;
    }
    let is_padded = code.get(size as usize).is_some_and(|byte| b"\x90\x66\x0f\xcc".contains(byte));
    let fits = size >= offset + CALL_BYTES || size > offset && is_padded;
    let bytes = code.get(offset as usize..(offset + CALL_BYTES) as usize)?;
    let mut original = [0; 8];
    original[..bytes.len()].copy_from_slice(bytes);
    (fits && size <= code.len() as u64 && !crosses(offset)).then_some((offset, original))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_breakpoint_stays_within_its_function_and_one_cache_line() {
        let framed = [FRAME_SET_UP, &[0xb8; 6]].concat();
        let offset = |address, size, code: &[u8]| place(address, size, code).map(|it| it.0);
        assert_eq!(offset(59, 10, &framed), Some(0));
        assert_eq!(offset(60, 10, &framed), Some(4));
        assert_eq!(offset(60, 10, &[0xb8; 10]), None);
        assert_eq!(offset(0, 3, b"\x31\xc0\xc3\x66\x90"), Some(0));
        assert_eq!(offset(0, 3, b"\x31\xc0\xc3"), None);
        assert_eq!(offset(0, 9, &[BRANCH_TARGET, &[0xb8; 5]].concat()), Some(4));
    }
}
