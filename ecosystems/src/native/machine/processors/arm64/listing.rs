//! A function's instructions, with those back in place that an optimiser or the linker has moved out.

use std::ops::Range;

use super::instruction::Instruction;
use crate::native::machine::image::Image;
use crate::native::machine::names;

/// Instructions are known by their numbers here.
#[derive(Default)]
pub struct Listing {
    pub range: Range<u64>,
    pub words: Vec<u32>,
    pub code: Vec<Instruction>,
    /// The number that each of the function's own words has come to.
    numbers: Vec<usize>,
}

impl Listing {
    /// `None` if what was moved out is more than a straight run of instructions.
    pub fn read(image: &Image, range: Range<u64>) -> Option<Self> {
        let mut listing = Self { range: range.clone(), ..Self::default() };
        for (word, at) in words(image, range.clone()) {
            listing.numbers.push(listing.code.len());
            let instruction = Instruction::decode(word, at);
            if let Some(run) = outlined(image, instruction) {
                listing.add_run(image, run, matches!(instruction, Instruction::Call(_)))?;
                continue;
            }
            let word = match instruction {
                Instruction::Branch { to, is_conditional: false }
                    if !range.contains(&to) && range.contains(&(at + 4)) =>
                {
                    moved_by_the_linker(image, to, at).unwrap_or(word)
                }
                _ => word,
            };
            listing.words.push(word);
            listing.code.push(Instruction::decode(word, at));
        }
        Some(listing)
    }

    fn add_run(&mut self, image: &Image, run: Range<u64>, comes_back: bool) -> Option<()> {
        for (word, at) in words(image, run.clone()) {
            let (instruction, is_last) = (Instruction::decode(word, at), at + 4 == run.end);
            outlined(image, instruction).is_none().then_some(())?;
            self.words.push(word);
            self.code.push(match instruction {
                Instruction::Branch { is_conditional: true, .. } => return None,
                Instruction::Branch { .. } | Instruction::Jump | Instruction::Return
                    if !is_last =>
                {
                    return None;
                }
                Instruction::Branch { to, .. } if comes_back => Instruction::Call(Some(to)),
                Instruction::Jump if comes_back => Instruction::Call(None),
                Instruction::Return if comes_back => Instruction::NOTHING,
                other => other,
            });
        }
        Some(())
    }

    pub fn number_of(&self, address: u64) -> Option<usize> {
        self.numbers.get((address.checked_sub(self.range.start)? / 4) as usize).copied()
    }

    /// Takes the address or the number out of an instruction.
    pub fn blank(&mut self, number: usize) {
        self.words[number] &= !self.code[number].constant_bits();
    }
}

/// Each with its address.
pub fn words(image: &Image, code: Range<u64>) -> impl Iterator<Item = (u32, u64)> {
    let words = image.bytes(code.clone()).as_chunks().0.iter();
    words.map(|it| u32::from_le_bytes(*it)).zip(code.step_by(4))
}

/// LLVM keeps one copy of a run that several functions have. They hand it whatever their registers hold.
fn outlined(image: &Image, instruction: Instruction) -> Option<Range<u64>> {
    let (Instruction::Call(Some(to)) | Instruction::Branch { to, is_conditional: false }) =
        instruction
    else {
        return None;
    };
    let symbol = &image.symbols[image.symbol_at(to)?];
    symbol.key.starts_with(names::OUTLINED).then_some(to..symbol.range.end)
}

/// Where the Cortex-A53 would get an instruction wrong, a branch leads to it and another back.
fn moved_by_the_linker(image: &Image, to: u64, from: u64) -> Option<u32> {
    let mut there = words(image, to..to.saturating_add(8));
    let ((moved, _), (back, at)) = (there.next()?, there.next()?);
    let way_back = Instruction::Branch { to: from + 4, is_conditional: false };
    (Instruction::decode(back, at) == way_back).then_some(moved)
}
