//! The body of a function, from the addresses in its code.

use std::ops::Range;

use super::body::Way;
use super::data::{Bounds, Writer};
use super::image::{Image, Pointer, THREAD_LOCAL};
use super::processors::code::{Decoded, Operand};
use super::{exceptions, names};

/// `None` for a program that uses a function with no name.
pub fn bounds(image: &Image, functions: &[Decoded]) -> Option<Bounds> {
    let mut bounds = Bounds::default();
    for operand in functions.iter().flat_map(|it| &it.operands) {
        match operand {
            Operand::Address(address, _) => bounds.taken.push(*address),
            Operand::Load(range) => bounds.loaded.push(range.clone()),
            Operand::Call(Pointer::To(to)) | Operand::LikelyAddress(to, _)
                if image.is_nameless_code(*to) =>
            {
                return None;
            }
            _ => {}
        }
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
    (!leads_to_nameless_code(image, &bounds.taken)).then_some(bounds)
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
    pub fn add_function(&mut self, number: usize, decoded: Decoded) -> Option<()> {
        let (image, function) = (self.image, &self.image.symbols[number]);
        for operand in decoded.operands {
            match operand {
                Operand::Call(callee) => self.add_pointer(&callee, Way::Call),
                Operand::Load(range) | Operand::LikelyLoad(range) => self.add_load(range),
                Operand::Address(address, lead) | Operand::LikelyAddress(address, lead) => {
                    self.add_taken(number, address, lead)
                }
                Operand::Variables(range) => self.add_variables_in(range, Way::Address),
                Operand::Anything(range) => self.add_all_in(range),
            }
        }
        self.body.calls_unknown = decoded.calls_unknown;
        self.body.imports.extend(decoded.uses_thread_locals.then(|| THREAD_LOCAL.into()));
        self.body.add_field(decoded.code);
        match image.frames.get(&function.range.start) {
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

    fn add_all_in(&mut self, range: Range<u64>) {
        let image = self.image;
        for section in image.sections.iter().filter(|it| !it.is_code) {
            let part = range.start.max(section.range.start)..range.end.min(section.range.end);
            if !part.is_empty() {
                self.body.add(part.start.wrapping_sub(range.start).to_le_bytes());
                self.add_nameless(part);
            }
        }
        let first = image.symbols.partition_point(|it| it.range.end <= range.start);
        for symbol in image.symbols[first..].iter().take_while(|it| it.range.start < range.end) {
            self.body.add(symbol.range.start.wrapping_sub(range.start).to_le_bytes());
            self.add_address(symbol.range.start, Way::Address);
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

    fn add_variables_in(&mut self, range: Range<u64>, way: Way) {
        let symbols = &self.image.symbols;
        let first = symbols.partition_point(|it| it.range.end <= range.start);
        let near =
            symbols.iter().enumerate().skip(first).take_while(|(_, it)| it.range.start < range.end);
        let variables =
            near.filter(|(_, it)| !it.is_code && !names::is_made_by_the_compiler(&it.key));
        self.body.uses.extend(variables.map(|(at, _)| (at, way)));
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
            // The address may also be the end of an array, or lie before its start.
            let near = address.saturating_sub(1)..address.saturating_add(lead + 1);
            self.add_variables_in(near, Way::Beside);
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
