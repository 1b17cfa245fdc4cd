//! From a function's instructions to the addresses that it uses.

use std::collections::BTreeSet;
use std::ops::Range;

use super::flow::{Callee, Flow};
use super::instruction::{Instruction, Register, STACK_POINTER};
use super::listing::{Listing, words};
use super::values::Use;
use crate::native::machine::image::{Image, Symbol};
use crate::native::machine::processors::code::{
    Decoded, LEAD, Operand, is_compared, line_argument, name_of,
};
use crate::native::machine::{exceptions, names};

/// How far before and after the start of a page the code can get from there.
const REACH: [u64; 2] = [256, 36 << 10];
/// The same for the variables that it reaches from the address of one.
const NEIGHBOURS: [u64; 2] = [256, 4096];
/// Only the first result is sure: the call that finds a thread's variable keeps the other registers.
const UNKNOWN: Callee = Callee { returns: true, overwrites: 1, calls: true };

pub fn decode_all(image: &Image) -> Option<Vec<Decoded>> {
    let callees = Vec::from_iter(image.symbols.iter().map(|it| summarise(image, it)));
    let callee = |to: Option<u64>| {
        let Some(to) = to else { return UNKNOWN };
        let target = image.past_stub(to);
        let returns = !name_of(image, &target).is_some_and(names::never_returns);
        match image.symbol_at(to) {
            Some(at) if image.symbols[at].range.start == to => callees[at],
            _ if image.is_stub(to) => Callee { returns, overwrites: u32::MAX, calls: true },
            _ => UNKNOWN,
        }
    };
    let each = |it| match is_compared(it) {
        true => {
            let listing = Listing::read(image, it.range.clone())?;
            Function { image, listing, operands: Vec::new() }.decode(&callee)
        }
        false => Some(Decoded::default()),
    };
    image.symbols.iter().map(each).collect()
}

fn around(address: u64, [before, after]: [u64; 2]) -> Range<u64> {
    address.saturating_sub(before)..address.saturating_add(after)
}

fn summarise(image: &Image, function: &Symbol) -> Callee {
    // Assembly may run on into what follows it.
    let returns = !image.frames.contains_key(&function.range.start);
    let mut found = Callee { returns, overwrites: 0, calls: returns };
    for (word, at) in words(image, function.range.clone()).take_while(|_| function.is_code) {
        let instruction = Instruction::decode(word, at);
        let general = instruction.written().into_iter().filter(|it| *it < STACK_POINTER);
        general.for_each(|it| found.overwrites |= 1 << it);
        match instruction {
            Instruction::Return => found.returns = true,
            Instruction::Branch { to, .. } if function.range.contains(&to) => {}
            Instruction::Branch { .. } | Instruction::Jump => {
                (found.returns, found.calls) = (true, true)
            }
            Instruction::Call(Some(to)) if image.is_stub(to) => found.overwrites = u32::MAX,
            Instruction::Call(_) => found.calls = true,
            _ => {}
        }
    }
    found
}

struct Function<'a> {
    image: &'a Image,
    listing: Listing,
    /// Each with the number of its instruction.
    operands: Vec<(usize, Operand)>,
}

impl Function<'_> {
    /// `None` for code of the large model, which spells its addresses or keeps them among its instructions.
    fn decode(mut self, callee: &dyn Fn(Option<u64>) -> Callee) -> Option<Decoded> {
        let (image, mut found, mut has_left) = (self.image, Decoded::default(), false);
        // The numbers that have been put into registers since the last call.
        let mut arguments: Vec<(Register, usize)> = Vec::new();
        for (number, instruction) in self.listing.code.clone().into_iter().enumerate() {
            let operand = match instruction {
                Instruction::Spelling(_) if image.is_fixed => return None,
                Instruction::Literal { address, size: 8, .. }
                    if image.is_fixed && image.section_at(address).is_some_and(|it| it.is_code) =>
                {
                    return None;
                }
                Instruction::Literal { address: to, .. }
                | Instruction::Address { address: to, .. }
                | Instruction::Branch { to, .. }
                | Instruction::Call(Some(to))
                    if self.listing.range.contains(&to) =>
                {
                    None
                }
                Instruction::Literal { address, size, .. } => {
                    Some(Operand::Load(address..address.saturating_add(size)))
                }
                Instruction::Address { address, .. } => Some(Operand::Address(address, LEAD)),
                Instruction::Branch { to, .. } | Instruction::Call(Some(to)) => {
                    let is_branch = matches!(instruction, Instruction::Branch { .. });
                    let symbol = image.symbol_at(to).map(|at| &image.symbols[at]);
                    has_left |= is_branch
                        && symbol
                            .is_some_and(|it| it.range.start < to || names::is_split_off(&it.key));
                    Some(Operand::Call(image.past_stub(to)))
                }
                _ => None,
            };
            match (instruction, &operand) {
                (Instruction::Number(register), _) => arguments.push((register, number)),
                (Instruction::Call(_), Some(Operand::Call(callee))) => {
                    let line = line_argument(image, callee);
                    let argument = arguments.drain(..).rfind(|it| Some(it.0.into()) == line);
                    argument.into_iter().for_each(|(_, number)| self.listing.blank(number));
                }
                (
                    Instruction::Call(_)
                    | Instruction::Branch { .. }
                    | Instruction::Jump
                    | Instruction::Return,
                    _,
                ) => arguments.clear(),
                _ => arguments.retain(|it| !instruction.written().contains(&it.0)),
            }
            found.calls_unknown |=
                matches!(instruction, Instruction::Call(None) | Instruction::Jump);
            found.uses_thread_locals |= matches!(instruction, Instruction::ThreadPointer(_));
            if let Some(operand) = operand {
                self.listing.blank(number);
                self.operands.push((number, operand));
            }
        }
        self.follow_addresses(callee, has_left)?;
        self.operands.sort_by_key(|it| it.0);
        found.operands = self.operands.into_iter().map(|it| it.1).collect();
        found.code = self.listing.words.into_iter().flat_map(u32::to_le_bytes).collect();
        let Range { start, end } = self.listing.range;
        let rest = end - (end - start) % 4..end;
        found.code.extend(image.bytes(rest));
        Some(found)
    }

    fn landings(&self) -> Option<Vec<(Range<usize>, usize)>> {
        let frame = self.image.frames.get(&self.listing.range.start);
        let Some(table) = frame.and_then(|it| it.handlers) else { return Some(Vec::new()) };
        let landings = exceptions::handlers(table, self.image.bytes(table..u64::MAX))?.landings;
        let number =
            |offset: u64| self.listing.number_of(self.listing.range.start.checked_add(offset)?);
        let each = |(calls, at): (Range<u64>, u64)| {
            Some((number(calls.start)?..number(calls.end).unwrap_or(usize::MAX), number(at)?))
        };
        Some(landings.into_iter().filter_map(each).collect())
    }

    /// `has_left` if it goes on in the middle of other code, with what its registers hold.
    fn follow_addresses(
        &mut self,
        callee: &dyn Fn(Option<u64>) -> Callee,
        has_left: bool,
    ) -> Option<()> {
        let start_of = |it: &Instruction| match *it {
            Instruction::Page { page, .. } => Some(page),
            Instruction::Address { address, .. } => {
                Some(address).filter(|it| !self.listing.range.contains(it))
            }
            _ => None,
        };
        let starts =
            self.listing.code.iter().enumerate().filter_map(|(at, it)| Some((at, start_of(it)?)));
        let starts = Vec::from_iter(starts);
        if starts.is_empty() {
            return Some(());
        }
        let flow = Flow { listing: &self.listing, callee, landings: self.landings()? };
        let uses = flow.uses().filter(|_| !has_left);
        let is_followed = uses.is_some();
        let (mut completed, mut lost, mut indexed) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let (mut read_first, mut read_further) = (BTreeSet::new(), BTreeSet::new());
        for (number, used) in uses.unwrap_or_default() {
            let operand = match used {
                Use::Loses(maker) => {
                    lost.insert(maker);
                    continue;
                }
                Use::Completes { maker, address, size, is_sure } => {
                    completed.insert(maker);
                    let range = size.map(|size| address..address.saturating_add(size));
                    if is_sure {
                        self.listing.blank(number);
                        range.map_or(Operand::Address(address, LEAD), Operand::Load)
                    } else {
                        range.map_or(Operand::LikelyAddress(address, LEAD), Operand::LikelyLoad)
                    }
                }
                Use::Derives { to, .. } if self.listing.range.contains(&to.origin) => continue,
                Use::Derives { to, size } => {
                    let is_first = to.at == to.origin;
                    read_first.extend((is_first && size.is_some()).then_some(to.origin));
                    read_further.extend((!is_first).then_some(to.origin));
                    // An index may hold any part of the distance to its array.
                    if to.is_indexed && indexed.insert(to.origin) {
                        let near = around(to.origin, NEIGHBOURS);
                        self.operands.push((number, Operand::Variables(near)));
                    }
                    match size {
                        _ if is_first && (to.is_indexed || size.is_none()) => continue,
                        _ if to.is_indexed => Operand::LikelyAddress(to.at, LEAD),
                        Some(size) => Operand::LikelyLoad(to.at..to.at.saturating_add(size)),
                        None => Operand::LikelyAddress(to.at, LEAD),
                    }
                }
            };
            if self.operands.last().is_none_or(|last| last.0 != number || last.1 != operand) {
                self.operands.push((number, operand));
            }
        }
        // An address that only serves to reach others may lie in the middle of something.
        for (_, operand) in &mut self.operands {
            if let Operand::Address(address, lead) = *operand
                && read_further.contains(&address)
                && !read_first.contains(&address)
            {
                *operand = Operand::LikelyAddress(address, lead);
            }
        }
        for (number, start) in starts {
            let is_page = matches!(self.listing.code[number], Instruction::Page { .. });
            if !is_followed || is_page && (!completed.contains(&number) || lost.contains(&number)) {
                self.operands.push((number, Operand::Anything(around(start, REACH))));
            }
            self.listing.blank(number);
        }
        Some(())
    }
}
