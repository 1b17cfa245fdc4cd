//! The addresses that registers and stack slots may hold, and what each instruction does with them.
//!
//! No instruction has room for an address. One puts its page into a register, and another, perhaps far
//! away, adds the rest. An optimiser also reaches a source's variables from the address of the first.

use super::instruction::{Access, Instruction, NONE, Register, STACK_POINTER};

/// Stands for every slot that is found by an index.
const ANY_SLOT: i64 = i64::MIN;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Other,
    /// With the number of the instruction that made it.
    Page(u64, usize),
    Address(Derived),
    /// From where the stack pointer was on entry.
    Stack(i64),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Derived {
    /// The address that the code took.
    pub origin: u64,
    pub at: u64,
    /// Some index has been added too.
    pub is_indexed: bool,
    /// The instruction that last added to it.
    adder: Option<usize>,
    /// One instruction added to it twice running, so a loop is going through one variable.
    is_stepped: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Register(Register),
    Slot(i64),
}

/// What an instruction does with an address.
pub enum Use {
    /// It adds the rest to a page. `is_sure` if its register can hold nothing else.
    Completes {
        maker: usize,
        address: u64,
        size: Option<u64>,
        is_sure: bool,
    },
    Derives {
        to: Derived,
        size: Option<u64>,
    },
    /// A page goes where it cannot be followed.
    Loses(usize),
}

/// Sorted. A place that is not here holds [`Value::Other`].
#[derive(Clone, Default)]
pub struct Values(Vec<(Place, Value)>);

impl Value {
    /// A loop would make ever more of one family.
    fn is_kin(self, other: Self) -> bool {
        match (self, other) {
            (Self::Address(one), Self::Address(other)) => one.origin == other.origin,
            (Self::Stack(_), Self::Stack(_)) => true,
            _ => false,
        }
    }

    /// Whichever instruction made it. A stepped address may be dropped, so it stands for no other.
    fn is_same(self, other: Self) -> bool {
        let plain = |it: Derived| Derived { adder: None, ..it };
        match (self, other) {
            (Self::Address(one), Self::Address(other)) => plain(one) == plain(other),
            _ => self == other,
        }
    }

    /// What stands for it where its family has no more room.
    fn widened(self) -> Option<Self> {
        match self {
            Self::Address(it) if !it.is_stepped => Some(Self::address(it.origin).indexed()),
            _ => None,
        }
    }

    fn plus(self, amount: i64, adder: usize) -> Self {
        match self {
            Self::Page(page, _) => Self::address(page.wrapping_add_signed(amount)),
            Self::Address(it) if amount != 0 => Self::Address(Derived {
                at: it.at.wrapping_add_signed(amount),
                adder: Some(adder),
                is_stepped: it.is_stepped || it.adder == Some(adder),
                ..it
            }),
            Self::Stack(at) if at != ANY_SLOT => Self::Stack(at.wrapping_add(amount)),
            other => other,
        }
    }

    fn indexed(self) -> Self {
        match self {
            Self::Address(it) => Self::Address(Derived { is_indexed: true, ..it }),
            Self::Stack(_) => Self::Stack(ANY_SLOT),
            _ => Self::Other,
        }
    }

    fn address(at: u64) -> Self {
        Self::Address(Derived { origin: at, at, is_indexed: false, adder: None, is_stepped: false })
    }
}

impl Values {
    pub fn on_entry() -> Self {
        Self(vec![(Place::Register(STACK_POINTER), Value::Stack(0))])
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    fn span(&self, place: Place) -> std::ops::Range<usize> {
        let start = self.0.partition_point(|it| it.0 < place);
        start..start + self.0[start..].iter().take_while(|it| it.0 == place).count()
    }

    fn at(&self, place: Place) -> Vec<Value> {
        let found = &self.0[self.span(place)];
        if found.is_empty() { vec![Value::Other] } else { found.iter().map(|it| it.1).collect() }
    }

    fn get(&self, register: Register) -> Vec<Value> {
        self.at(Place::Register(register))
    }

    fn put(&mut self, place: Place, mut values: Vec<Value>) {
        values.sort_unstable();
        values.dedup();
        if values == [Value::Other] || place == Place::Register(NONE) {
            values.clear();
        }
        self.0.splice(self.span(place), values.into_iter().map(|it| (place, it)));
    }

    fn set(&mut self, register: Register, values: Vec<Value>) {
        self.put(Place::Register(register), values);
    }

    pub fn forget(&mut self, register: Register) {
        self.0.drain(self.span(Place::Register(register)));
    }

    /// It may now hold something else.
    pub fn doubt(&mut self, register: Register) {
        if !self.span(Place::Register(register)).is_empty() {
            self.set(register, [self.get(register), vec![Value::Other]].concat());
        }
    }

    /// Takes in what comes by another way, and says whether that was news. A way that may not exist
    /// adds only addresses.
    pub fn join(&mut self, other: &Self, is_backward: bool, is_guess: bool) -> bool {
        if self.0 == other.0 {
            return false;
        }
        let mut places = Vec::from_iter(self.0.iter().chain(&other.0).map(|it| it.0));
        places.sort_unstable();
        places.dedup();
        let mut is_news = false;
        for place in places {
            if self.0[self.span(place)] == other.0[other.span(place)] {
                continue;
            }
            let mut values = self.at(place);
            let count = values.len();
            for value in other.at(place) {
                let is_new = |value: &Value| !values.iter().any(|it| it.is_same(*value));
                let is_wanted = !is_guess || matches!(value, Value::Page(..) | Value::Address(_));
                if !is_wanted || !is_new(&value) {
                    continue;
                }
                let is_full =
                    is_backward && values.iter().filter(|it| it.is_kin(value)).count() > 1;
                let taken = if is_full { value.widened().filter(is_new) } else { Some(value) };
                values.extend(taken);
            }
            is_news |= values.len() > count;
            self.put(place, values);
        }
        is_news
    }

    /// `number` is the instruction's own. Calls and branches are for the caller to follow.
    pub fn step(&mut self, number: usize, instruction: Instruction, tell: &mut dyn FnMut(Use)) {
        match instruction {
            Instruction::Page { to, page } => self.set(to, vec![Value::Page(page, number)]),
            Instruction::Address { to, address } => self.set(to, vec![Value::address(address)]),
            Instruction::Add { to, from, amount } => {
                let sums = self.offset(number, from, amount, None, tell);
                self.set(to, sums);
            }
            Instruction::Copy { to, from } => self.set(to, from.map(|it| self.get(it)).concat()),
            // A large or aligned frame has slots of its own.
            Instruction::Index { to: STACK_POINTER, .. } => {
                self.set(STACK_POINTER, vec![Value::Stack((number as i64 + 1) << 32)]);
            }
            Instruction::Index { to, from } => {
                let sums = self.index(from, tell);
                self.set(to, sums);
            }
            Instruction::Access(access) => self.access(number, access, tell),
            Instruction::MayWrite(registers) => registers.into_iter().for_each(|it| self.doubt(it)),
            other => other.written().into_iter().for_each(|it| self.forget(it)),
        }
    }

    fn offset(
        &self,
        number: usize,
        base: Register,
        amount: i64,
        size: Option<u64>,
        tell: &mut dyn FnMut(Use),
    ) -> Vec<Value> {
        let mut values = self.get(base);
        let pages = Vec::from_iter(values.iter().map(|it| match it {
            Value::Page(page, _) => Some(*page),
            _ => None,
        }));
        let is_sure = pages.iter().all(|it| *it == pages[0]);
        for value in &mut values {
            let before = std::mem::replace(value, value.plus(amount, number));
            match (before, *value) {
                (Value::Page(_, maker), Value::Address(it)) => {
                    tell(Use::Completes { maker, address: it.at, size, is_sure });
                }
                (_, Value::Address(to)) => tell(Use::Derives { to, size }),
                _ => {}
            }
        }
        values
    }

    fn index(&self, from: [Register; 2], tell: &mut dyn FnMut(Use)) -> Vec<Value> {
        from.into_iter().for_each(|it| self.lose(it, tell));
        let values =
            Vec::from_iter(from.into_iter().flat_map(|it| self.get(it)).map(Value::indexed));
        for value in &values {
            if let Value::Address(to) = *value {
                tell(Use::Derives { to, size: None });
            }
        }
        values
    }

    fn lose(&self, register: Register, tell: &mut dyn FnMut(Use)) {
        if let [Value::Page(_, maker)] = self.get(register)[..] {
            tell(Use::Loses(maker));
        }
    }

    fn access(&mut self, number: usize, access: Access, tell: &mut dyn FnMut(Use)) {
        let Access { base, index, offset, step, size, count, registers, is_load } = access;
        let targets = match index {
            NONE => self.offset(number, base, offset, Some(size * count), tell),
            _ => self.index([base, index], tell),
        };
        let moved = (step != 0).then(|| self.offset(number, base, step, None, tell));
        for (register, distance) in registers.into_iter().zip([0, size as i64]).take(count as usize)
        {
            let slots = Vec::from_iter(targets.iter().map(|it| match it.plus(distance, number) {
                Value::Stack(at) => Some(Place::Slot(at)),
                _ => None,
            }));
            if is_load {
                let held = |slot: &Option<Place>| {
                    slot.filter(|_| size == 8).map_or(vec![Value::Other], |it| self.at(it))
                };
                self.set(register, slots.iter().flat_map(held).collect());
                continue;
            }
            // Only a whole register holds an address. Those of the stack are not worth following.
            let is_kept = |it: Value| size == 8 && !matches!(it, Value::Stack(_));
            let stored = self.get(register).into_iter();
            let stored =
                Vec::from_iter(stored.map(|it| if is_kept(it) { it } else { Value::Other }));
            match slots[..] {
                [Some(slot)] if slot != Place::Slot(ANY_SLOT) => self.put(slot, stored),
                _ => {
                    self.lose(register, tell);
                    for slot in slots.into_iter().flatten() {
                        self.put(slot, [&self.at(slot)[..], &stored].concat());
                    }
                }
            }
        }
        moved.into_iter().for_each(|values| self.set(base, values));
    }
}
