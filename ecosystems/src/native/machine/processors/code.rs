//! What the code of any processor comes to.

use std::ops::Range;

use crate::native::machine::image::{Image, Pointer, Symbol};
use crate::native::machine::names;

/// An optimiser may take an address this far before an array, for an index that does not start at 0.
pub const LEAD: u64 = 64;

pub struct Processor {
    /// One for each symbol. `None` if some code has addresses that no instruction shows.
    pub decode: fn(&Image) -> Option<Vec<Decoded>>,
    /// Whether the library that sets breakpoints can work in this program.
    pub can_be_watched: fn(&Image) -> bool,
    /// How far into a function its breakpoint goes, and the bytes there. It is given the function's
    /// address and size, and the code up to the next one.
    pub place: fn(u64, u64, &[u8]) -> Option<Place>,
    /// The code with which a call of `prctl` or `syscall` asks for seccomp.
    pub confining: [(&'static str, &'static [u8]); 2],
}

pub type Place = (u64, [u8; 8]);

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
pub fn is_compared(symbol: &Symbol) -> bool {
    symbol.is_code && !symbol.is_copy && !names::is_idle(&symbol.key)
}

pub fn name_of<'a>(image: &'a Image, callee: &'a Pointer) -> Option<&'a str> {
    match callee {
        Pointer::Import(name, _) => Some(name),
        Pointer::To(address) => Some(&image.symbols[image.symbol_at(*address)?].key),
    }
}

/// Which argument of a function that only reports a failure is the number of a line.
pub fn line_argument(image: &Image, callee: &Pointer) -> Option<usize> {
    names::line_argument(name_of(image, callee)?)
}
