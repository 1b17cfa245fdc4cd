//! What an instruction does to addresses and to the flow of control. The rest of its meaning is left out.

/// `x0` to `x30`, then these.
pub type Register = u8;
pub const STACK_POINTER: Register = 31;
/// The zero register, or none at all.
pub const NONE: Register = 32;
/// The first vector register.
pub const VECTORS: Register = 64;

pub const NO_OPERATION: u32 = 0xd503_201f;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Instruction {
    /// `adrp`
    Page {
        to: Register,
        page: u64,
    },
    /// `adr`
    Address {
        to: Register,
        address: u64,
    },
    Add {
        to: Register,
        from: Register,
        amount: i64,
    },
    /// The result is one of the two.
    Copy {
        to: Register,
        from: [Register; 2],
    },
    /// The result is one of the two, plus some number.
    Index {
        to: Register,
        from: [Register; 2],
    },
    /// `movz`, of up to 16 bits.
    Number(Register),
    /// One of four that spell an address, in code of the large model.
    Spelling(Register),
    Access(Access),
    /// A load from an address that the instruction holds.
    Literal {
        to: Register,
        address: u64,
        size: u64,
    },
    ThreadPointer(Register),
    Writes(Register),
    MayWrite([Register; 3]),
    Branch {
        to: u64,
        is_conditional: bool,
    },
    /// `None` if a register says where.
    Call(Option<u64>),
    /// To where a register says.
    Jump,
    Return,
    Trap,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Access {
    pub base: Register,
    pub index: Register,
    pub offset: i64,
    /// What is added to the base afterwards.
    pub step: i64,
    /// Of each register.
    pub size: u64,
    pub count: u64,
    /// Only general ones are named.
    pub registers: [Register; 2],
    pub is_load: bool,
}

#[derive(Clone, Copy)]
struct Word(u32);

impl Word {
    fn is(self, mask: u32, pattern: u32) -> bool {
        self.0 & mask == pattern
    }

    fn bits(self, first: u32, count: u32) -> u32 {
        self.0 >> first & ((1 << count) - 1)
    }

    fn bit(self, at: u32) -> bool {
        self.bits(at, 1) == 1
    }

    fn signed(self, first: u32, count: u32) -> i64 {
        i64::from((self.0 << (32 - first - count)) as i32 >> (32 - count))
    }

    fn register(self, first: u32) -> Register {
        Some(self.or_stack(first)).filter(|it| *it != STACK_POINTER).unwrap_or(NONE)
    }

    fn or_stack(self, first: u32) -> Register {
        self.bits(first, 5) as Register
    }

    /// Where an addition goes. One that sets the flags cannot name the stack pointer.
    fn sum(self) -> Register {
        if self.bit(29) { self.register(0) } else { self.or_stack(0) }
    }
}

impl Instruction {
    /// It does nothing that matters here.
    pub const NOTHING: Self = Self::Writes(NONE);

    pub fn decode(word: u32, address: u64) -> Self {
        let word = Word(word);
        match word.bits(25, 4) {
            0b1000 | 0b1001 => with_constant(word, address),
            0b1010 | 0b1011 => control(word, address),
            0b0100 | 0b0110 | 0b1100 | 0b1110 => memory(word, address),
            0b0101 | 0b1101 => with_registers(word),
            0b0111 | 0b1111 => with_vectors(word),
            // Some of the scalable vectors' instructions count into a general register.
            _ => Self::MayWrite([word.register(0), NONE, NONE]),
        }
    }

    /// The general registers that surely hold something new afterwards.
    pub fn written(self) -> [Register; 2] {
        match self {
            Self::Page { to, .. }
            | Self::Address { to, .. }
            | Self::Add { to, .. }
            | Self::Copy { to, .. }
            | Self::Index { to, .. }
            | Self::Literal { to, .. }
            | Self::Number(to)
            | Self::Spelling(to)
            | Self::ThreadPointer(to)
            | Self::Writes(to) => [to, NONE],
            Self::Access(it) if it.is_load => it.registers,
            _ => [NONE; 2],
        }
    }

    /// The bits that hold its address, its part of one, or its number.
    pub fn constant_bits(self) -> u32 {
        match self {
            // The linker may turn either into the other.
            Self::Page { .. } | Self::Address { .. } => 0xe0ff_ffe0,
            Self::Add { .. } | Self::Access(_) => 0x003f_fc00,
            Self::Number(_) => 0x001f_ffe0,
            Self::Literal { .. } => 0x00ff_ffe0,
            Self::Branch { is_conditional: false, .. } | Self::Call(Some(_)) => 0x03ff_ffff,
            _ => 0,
        }
    }
}

fn with_constant(word: Word, address: u64) -> Instruction {
    let to = word.register(0);
    match word.bits(23, 3) {
        0 | 1 => {
            let distance = word.signed(5, 19) << 2 | i64::from(word.bits(29, 2));
            let near = address.wrapping_add_signed(distance);
            if word.bit(31) {
                let page = (address & !0xfff).wrapping_add_signed(distance << 12);
                Instruction::Page { to, page }
            } else if address & 0xfff >= 0xff8 && near & 0xfff == 0 {
                // GNU ld keeps `adrp` from the end of a page, where the Cortex-A53 gets it wrong.
                Instruction::Page { to, page: near }
            } else {
                Instruction::Address { to, address: near }
            }
        }
        2 => {
            let amount = i64::from(word.bits(10, 12)) << if word.bit(22) { 12 } else { 0 };
            let amount = if word.bit(30) { -amount } else { amount };
            Instruction::Add { to: word.sum(), from: word.or_stack(5), amount }
        }
        // `and` and `orr` can align an address, or add to an aligned one.
        4 if word.is(0xc000_0000, 0x8000_0000) => {
            Instruction::Index { to: word.or_stack(0), from: [word.register(5), NONE] }
        }
        5 if word.is(0xdfff_ffe0, 0xd2e0_0000) => Instruction::Spelling(to),
        5 if word.is(0x7fe0_0000, 0x5280_0000) => Instruction::Number(to),
        _ => Instruction::Writes(to),
    }
}

fn control(word: Word, address: u64) -> Instruction {
    let target = |first, count| address.wrapping_add_signed(word.signed(first, count) * 4);
    let may_go = |to| Instruction::Branch { to, is_conditional: true };
    match word {
        it if it.is(0xfc00_0000, 0x1400_0000) => {
            Instruction::Branch { to: target(0, 26), is_conditional: false }
        }
        it if it.is(0xfc00_0000, 0x9400_0000) => Instruction::Call(Some(target(0, 26))),
        it if it.is(0xff00_0000, 0x5400_0000) || it.is(0x7e00_0000, 0x3400_0000) => {
            may_go(target(5, 19))
        }
        // It tests a bit, or compares and branches in one.
        it if it.is(0x7e00_0000, 0x3600_0000) => may_go(target(5, 14)),
        it if it.is(0x7e00_0000, 0x7400_0000) => may_go(target(5, 9)),
        it if it.is(0xfe00_0000, 0xd600_0000) => match it.bits(21, 3) {
            0 => Instruction::Jump,
            1 => Instruction::Call(None),
            _ => Instruction::Return,
        },
        // The `brk` of LLVM's and of GCC's `__builtin_trap`.
        Word(0xd420_0020 | 0xd420_7d00) => Instruction::Trap,
        Word(0xd400_0001) => Instruction::Writes(0),
        it if it.is(0xffff_ffe0, 0xd53b_d040) => Instruction::ThreadPointer(it.register(0)),
        it if it.is(0xfff0_0000, 0xd530_0000) => Instruction::Writes(it.register(0)),
        _ => Instruction::NOTHING,
    }
}

fn memory(word: Word, address: u64) -> Instruction {
    let (is_vector, kind) = (word.bit(26), word.bits(30, 2));
    let general = |first| if is_vector { NONE } else { word.register(first) };
    // A pair or a literal says its size so.
    let whole_size = 4 << if is_vector { kind } else { u32::from(kind == 2) };
    let is_prefetch = !is_vector && kind == 3 && word.bits(22, 2) == 2;
    let single = Access {
        base: word.or_stack(5),
        index: NONE,
        offset: 0,
        step: 0,
        size: if is_vector && word.bit(23) { 16 } else { 1 << kind },
        count: 1,
        registers: [if is_prefetch { NONE } else { general(0) }, NONE],
        is_load: word.bit(22) || !is_vector && word.bit(23),
    };
    // The base moves after the access in mode 1, and before it in mode 3.
    let moving = |mode: u32, amount: i64, access: Access| Access {
        offset: if mode == 1 { 0 } else { amount },
        step: if mode % 2 == 1 { amount } else { 0 },
        ..access
    };
    Instruction::Access(match word {
        it if it.is(0x3b00_0000, 0x1800_0000) => {
            let (to, size) = match kind {
                3 => (NONE, 1),
                _ if is_vector => (NONE, whole_size),
                _ => (general(0), if kind == 1 { 8 } else { 4 }),
            };
            let address = address.wrapping_add_signed(it.signed(5, 19) * 4);
            return Instruction::Literal { to, address, size };
        }
        it if it.is(0x3a00_0000, 0x2800_0000) => {
            let (registers, is_load) = ([general(0), general(10)], it.bit(22));
            let pair = Access { size: whole_size, count: 2, registers, is_load, ..single };
            moving(it.bits(23, 2), it.signed(15, 7) * whole_size as i64, pair)
        }
        it if it.is(0x3b00_0000, 0x3900_0000) => {
            Access { offset: i64::from(it.bits(10, 12)) * single.size as i64, ..single }
        }
        it if it.is(0x3b20_0000, 0x3800_0000) || it.is(0x3f20_0c00, 0x1900_0000) => {
            moving(it.bits(10, 2), it.signed(12, 9), single)
        }
        it if it.is(0x3b20_0c00, 0x3820_0800) => Access { index: it.register(16), ..single },
        // The rest have no offset. First come the ordered and exclusive loads, and the atomic operations.
        it if it.is(0x3f60_0000, 0x0840_0000) || it.is(0x3f20_0c00, 0x3820_0000) => {
            return Instruction::Writes(general(0));
        }
        _ => return Instruction::MayWrite([general(0), general(10), general(16)]),
    })
}

fn with_registers(word: Word) -> Instruction {
    let (to, first, second) = (word.register(0), word.register(5), word.register(16));
    let added = if word.bit(30) { NONE } else { second };
    match word {
        it if it.is(0x1fe0_0000, 0x1a40_0000) => Instruction::NOTHING,
        it if it.is(0x7fe0_ffe0, 0x2a00_03e0) => Instruction::Copy { to, from: [second; 2] },
        it if it.is(0xffe0_0c00, 0x9a80_0000) => Instruction::Copy { to, from: [first, second] },
        // `csinc`
        it if it.is(0xffe0_0c00, 0x9a80_0400) => Instruction::Index { to, from: [first, second] },
        it if it.is(0x9f20_0000, 0x8b20_0000) => {
            Instruction::Index { to: it.sum(), from: [it.or_stack(5), added] }
        }
        it if it.is(0x9f20_0000, 0x8b00_0000) => Instruction::Index { to, from: [first, added] },
        // A product with something added.
        it if it.is(0xff40_0000, 0x9b00_0000) => {
            Instruction::Index { to, from: [it.register(10), NONE] }
        }
        _ => Instruction::Writes(to),
    }
}

/// A compiler that is short of registers may keep an address in a vector register.
fn with_vectors(word: Word) -> Instruction {
    let vector = |first| VECTORS + word.or_stack(first);
    let is_conversion = word.is(0x5f20_fc00, 0x1e20_0000) || word.is(0x5f20_0000, 0x1e00_0000);
    match word {
        it if it.is(0xffff_fc00, 0x9e67_0000) => {
            Instruction::Copy { to: vector(0), from: [it.register(5); 2] }
        }
        it if it.is(0xffff_fc00, 0x9e66_0000) => {
            Instruction::Copy { to: it.register(0), from: [vector(5), NONE] }
        }
        it if is_conversion && !matches!(it.bits(16, 3), 2 | 3 | 7) => {
            Instruction::Writes(it.register(0))
        }
        // `smov` and `umov`
        it if it.is(0xbfe0_ec00, 0x0e00_2c00) => Instruction::Writes(it.register(0)),
        _ => Instruction::NOTHING,
    }
}
