//! The body of a function in x86-64 code.

use std::ops::Range;

use iced_x86::{
    ConstantOffsets, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register,
};

use super::body::Way;
use super::data::{Bounds, Writer};
use super::image::{Image, Pointer, Symbol, THREAD_LOCAL};
use super::{exceptions, names};

/// Where each thread keeps the word that guards its stack.
const CANARY: u64 = 0x28;
/// An optimiser may take an address this far before an array, for an index that does not start at 0.
const LEAD: u64 = 64;
/// In a program that is loaded at one address, it folds the whole of such an index in.
const FIXED_LEAD: u64 = 1024;

enum Operand {
    Jump(u64),
    Load(Range<u64>),
    /// With how far from there the array that it means may start.
    Address(u64, u64),
}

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
        _ if it.op0_kind() == OpKind::NearBranch64 => Some(Operand::Jump(it.near_branch64())),
        Some(number) if immediate.len() >= 4 && is_address(number) => {
            Some(Operand::Address(number, LEAD))
        }
        _ => None,
    };
    [memory.map(|it| (it, displacement)), other.map(|it| (it, immediate))]
}

fn each_instruction(
    image: &Image,
    function: &Symbol,
    mut then: impl FnMut(&Instruction, ConstantOffsets),
) {
    let code = image.bytes(function.range.clone());
    let mut decoder = Decoder::with_ip(64, code, function.range.start, DecoderOptions::NONE);
    while decoder.can_decode() {
        let instruction = decoder.decode();
        then(&instruction, decoder.get_constant_offsets(&instruction));
    }
}

/// `None` for code of the large model, which reckons its addresses from its own, and for a program
/// that uses a function with no name.
pub fn bounds(image: &Image) -> Option<Bounds> {
    let (mut bounds, mut is_plain) = (Bounds::default(), true);
    for function in image.symbols.iter().filter(|it| it.is_code) {
        each_instruction(image, function, |instruction, places| {
            for (operand, _) in operands(image, instruction, places).into_iter().flatten() {
                match operand {
                    Operand::Address(address, _) if address == instruction.ip() => is_plain = false,
                    Operand::Address(address, _) => bounds.taken.push(address),
                    Operand::Load(range) => bounds.loaded.push(range),
                    Operand::Jump(to) if function.range.contains(&to) => {}
                    Operand::Jump(to) => is_plain &= !image.is_nameless_code(to),
                }
            }
        });
    }
    let targets = image
        .pointers
        .values()
        .filter_map(|it| if let Pointer::To(to) = it { Some(*to) } else { None });
    bounds.taken.extend(targets);
    bounds.taken.sort_unstable();
    bounds.taken.dedup();
    bounds.loaded.sort_unstable_by_key(|it| (it.start, it.end));
    bounds.loaded.dedup();
    (is_plain && !leads_to_nameless_code(image, &bounds.taken)).then_some(bounds)
}

/// Whether one of these sorted addresses does, itself or as the table of a `switch`.
fn leads_to_nameless_code(image: &Image, taken: &[u64]) -> bool {
    let ends = taken.iter().copied().skip(1).chain([u64::MAX]);
    taken.iter().copied().zip(ends).any(|(start, end)| {
        let is_code = |at: &u64| image.section_at(*at).is_some_and(|it| it.is_code);
        let cases = targets_of(image, start..if is_code(&start) { start } else { end });
        let cases = cases.take_while(is_code);
        cases.chain([start]).any(|it| image.is_nameless_code(it))
    })
}

/// Where data leads, if it is a table of distances from its start.
fn targets_of(image: &Image, table: Range<u64>) -> impl Iterator<Item = u64> + Clone {
    let distances = image.bytes(table.clone()).as_chunks().0.iter();
    distances.map(move |it| table.start.wrapping_add_signed(i32::from_le_bytes(*it).into()))
}

impl Writer<'_> {
    /// `None` if it has a table that rtrace cannot read.
    pub fn add_function(&mut self, number: usize) -> Option<()> {
        let (image, function) = (self.image, &self.image.symbols[number]);
        let (start, mut code) =
            (function.range.start, image.bytes(function.range.clone()).to_vec());
        // The numbers that have been put into registers since the last call.
        let mut arguments: Vec<(Register, Range<usize>)> = Vec::new();
        each_instruction(image, function, |instruction, places| {
            let offset = (instruction.ip() - start) as usize;
            let within = |place: Range<usize>| offset + place.start..offset + place.end;
            let is_call = instruction.mnemonic() == Mnemonic::Call;
            let (is_jump, mut callee) = (is_call || instruction.mnemonic() == Mnemonic::Jmp, None);
            for (operand, place) in operands(image, instruction, places).into_iter().flatten() {
                match operand {
                    Operand::Jump(to) if function.range.contains(&to) => continue,
                    Operand::Jump(to) => callee = Some(self.past_stub(to)),
                    Operand::Load(slot)
                        if is_jump
                            && image.symbol_at(slot.start).is_none()
                            && image.pointers.contains_key(&slot.start) =>
                    {
                        callee = image.pointers.get(&slot.start).cloned();
                    }
                    Operand::Load(range) => self.add_load(range),
                    Operand::Address(address, lead) => self.add_taken(number, address, lead),
                }
                code[within(place)].fill(0);
            }
            callee.iter().for_each(|it| self.add_pointer(it, Way::Call));
            self.body.calls_unknown |=
                is_jump && callee.is_none() && instruction.op0_kind() != OpKind::NearBranch64;
            if instruction.segment_prefix() == Register::FS
                && instruction.memory_displacement64() != CANARY
            {
                self.body.imports.insert(THREAD_LOCAL.into());
            }
            if is_call {
                let line = callee.and_then(|it| line_register(image, &it));
                let argument = arguments.drain(..).rfind(|(register, _)| Some(*register) == line);
                argument.into_iter().for_each(|(_, place)| code[place].fill(0));
            } else if instruction.flow_control() != FlowControl::Next {
                arguments.clear();
            } else if instruction.mnemonic() == Mnemonic::Mov
                && instruction.op1_kind() == OpKind::Immediate32
            {
                let place = places.immediate_offset()..instruction.len();
                arguments.push((instruction.op0_register(), within(place)));
            }
        });
        self.body.add_field(code);
        match image.frames.get(&start) {
            Some(frame) => frame.handlers.map_or(Some(()), |table| self.add_handlers(table)),
            None => {
                // Assembly may run on into what follows it.
                let next =
                    image.symbol_at(function.range.end).filter(|it| image.symbols[*it].is_code);
                self.body.uses.extend(next.map(|it| (it, Way::Beside)));
                Some(())
            }
        }
    }

    fn add_handlers(&mut self, start: u64) -> Option<()> {
        let bytes = self.image.bytes(start..u64::MAX);
        let handlers = exceptions::handlers(start, bytes)?;
        self.body.add_field(&bytes[handlers.plain]);
        for caught in handlers.types {
            self.add_load(caught..caught + 8);
        }
        Some(())
    }

    /// The address may also be the end of one, or lie before its start.
    fn add_arrays_near(&mut self, address: u64, lead: u64) {
        let symbols = &self.image.symbols;
        let first = symbols.partition_point(|it| it.range.end < address);
        let near = symbols
            .iter()
            .enumerate()
            .skip(first)
            .take_while(|(_, it)| it.range.start <= address + lead);
        let arrays = near.filter(|(_, it)| !it.is_code && !names::is_made_by_the_compiler(&it.key));
        self.body.uses.extend(arrays.map(|(at, _)| (at, Way::Beside)));
    }

    fn add_taken(&mut self, function: usize, address: u64, lead: u64) {
        let image = self.image;
        let symbol = image.symbol_at(address).map(|it| &image.symbols[it]);
        let end = symbol.map_or_else(|| self.end_of(address, false), |it| it.range.end);
        let targets = targets_of(image, address..end.next_multiple_of(4));
        let name_of = |at: usize| names::without_suffix(&image.symbols[at].key);
        let is_case = |to: &u64| {
            symbol.is_none()
                && image.symbol_at(*to).is_some_and(|it| name_of(it) == name_of(function))
        };
        let cases = Vec::from_iter(targets.clone().take_while(is_case));
        if !cases.is_empty() {
            cases.iter().for_each(|to| self.add_address(*to, Way::Into));
            let rest = address + 4 * cases.len() as u64;
            return self.add_nameless(rest..end.max(rest));
        }
        self.add_address(address, Way::Address);
        let is_of_cases =
            matches!(image.pointers.get(&address), Some(Pointer::To(to)) if is_case(to));
        if !is_of_cases
            && symbol.is_none_or(|it| !it.is_code && !names::is_made_by_the_compiler(&it.key))
        {
            self.add_arrays_near(address, lead);
        }
        // LLVM also turns a table of strings into one of distances.
        let is_string = |to: &u64| {
            !(address..end).contains(to)
                && image.section_at(*to).is_some_and(|it| it.name == ".rodata")
        };
        if image.is_from_clang && targets.clone().all(|it| is_string(&it)) {
            targets.for_each(|to| self.add_address(to, Way::Address));
        }
    }
}

/// Where a function that only reports a failure takes the number of a line.
fn line_register(image: &Image, callee: &Pointer) -> Option<Register> {
    let name = match callee {
        Pointer::Import(name, _) => name,
        Pointer::To(address) => &image.symbols[image.symbol_at(*address)?].key,
    };
    let arguments = [Register::EDI, Register::ESI, Register::EDX, Register::ECX, Register::R8D];
    Some(arguments[names::line_argument(name)?])
}
