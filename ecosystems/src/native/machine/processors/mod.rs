//! All that depends on a program's processor. Any machine can read the programs of either.

mod arm64;
mod x86_64;

use std::ops::Range;

use super::image::{Image, Pointer, Symbol};
use super::names;

/// An optimiser may take an address this far before an array, for an index that does not start at 0.
const LEAD: u64 = 64;

pub struct Processor {
    /// One for each symbol. `None` if some code has addresses that no instruction shows.
    pub decode: fn(&Image) -> Option<Vec<Decoded>>,
    /// The word through which the linker's stub at this address jumps.
    pub slot_of_stub: fn(&Image, u64) -> Option<u64>,
    pub relocation: fn(u32) -> Option<Relocation>,
    /// Where a function's frame starts as it is called.
    pub frame_on_entry: gimli::CfaRule<usize>,
    /// How the place of a variable on the stack starts, in debug information.
    pub frame_registers: [gimli::DwOp; 2],
    /// Whether the library that sets breakpoints can work in this program.
    pub can_be_watched: fn(&Image) -> bool,
    /// How far into a function its breakpoint goes, and the bytes there. It is given the function's
    /// address and size, and the code up to the next one.
    pub place: fn(u64, u64, &[u8]) -> Option<Place>,
    /// The code with which a call of `prctl` or `syscall` asks for seccomp.
    pub confining: [(&'static str, &'static [u8]); 2],
}

pub type Place = (u64, [u8; 8]);

pub fn of(architecture: object::Architecture) -> Option<&'static Processor> {
    match architecture {
        object::Architecture::X86_64 => Some(&x86_64::PROCESSOR),
        object::Architecture::Aarch64 => Some(&arm64::PROCESSOR),
        _ => None,
    }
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

/// One function.
#[derive(Default)]
pub struct Decoded {
    /// With zeros in the place of addresses, and of the numbers of lines that only failures show.
    pub code: Vec<u8>,
    pub operands: Vec<Operand>,
    /// It calls through a pointer.
    pub calls_unknown: bool,
    pub uses_thread_locals: bool,
}

#[derive(PartialEq)]
pub enum Operand {
    /// A call, or a jump to another function.
    Call(Pointer),
    Load(Range<u64>),
    /// With how far from there the array that it means may start.
    Address(u64, u64),
    /// As `Load` and `Address`, but nothing shows that some data starts or ends there.
    LikelyLoad(Range<u64>),
    LikelyAddress(u64, u64),
    /// It may use any variable there.
    Variables(Range<u64>),
    /// It may use all that lies there.
    Anything(Range<u64>),
}

/// The functions whose code counts.
fn is_compared(symbol: &Symbol) -> bool {
    symbol.is_code && !symbol.is_copy && !names::is_idle(&symbol.key)
}

fn name_of<'a>(image: &'a Image, callee: &'a Pointer) -> Option<&'a str> {
    match callee {
        Pointer::Import(name, _) => Some(name),
        Pointer::To(address) => Some(&image.symbols[image.symbol_at(*address)?].key),
    }
}

/// Which argument of a function that only reports a failure is the number of a line.
fn line_argument(image: &Image, callee: &Pointer) -> Option<usize> {
    names::line_argument(name_of(image, callee)?)
}
