//! Puts names in the place of addresses. Data with no name, such as a string, stands for itself.

use std::ops::Range;

use bstr::ByteSlice;
use hashbrown::HashMap;

use super::body::{Body, Way};
use super::image::{Image, Pointer, THREAD_LOCAL};

/// Where data with no name may start and end.
#[derive(Default)]
pub struct Bounds {
    /// The addresses that something takes, sorted.
    pub taken: Vec<u64>,
    /// What instructions load directly, sorted.
    pub loaded: Vec<Range<u64>>,
}

/// Writes one body.
pub struct Writer<'a> {
    pub image: &'a Image,
    bounds: &'a Bounds,
    /// The project's folder, which is another in each checkout.
    root: &'a [u8],
    pub body: Body,
    /// The data with no name that it has met, each with its number, and those still to be added.
    numbers: HashMap<Range<u64>, usize>,
    pending: Vec<Range<u64>>,
}

impl<'a> Writer<'a> {
    pub fn new(image: &'a Image, bounds: &'a Bounds, root: &'a [u8]) -> Self {
        Self {
            image,
            bounds,
            root,
            body: Body::default(),
            numbers: HashMap::new(),
            pending: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Body {
        while let Some(range) = self.pending.pop() {
            self.add_data(range);
        }
        self.body
    }

    pub fn add_text(&mut self, text: &[u8]) {
        match self.root.len() > 1 && text.len() >= self.root.len() {
            true => self.body.add_field(text.replace(self.root, "\0root\0")),
            false => self.body.add_field(text),
        };
    }

    pub fn add_data(&mut self, range: Range<u64>) {
        let (image, mut done) = (self.image, range.start);
        for (at, pointer) in image.pointers.range(range.clone()) {
            self.add_text(image.bytes(done..*at));
            self.add_pointer(pointer, Way::Address);
            done = at + 8;
        }
        self.add_text(image.bytes(done..range.end));
    }

    pub fn add_pointer(&mut self, pointer: &Pointer, way: Way) {
        match pointer {
            Pointer::To(address) => self.add_address(*address, way),
            Pointer::Import(name, offset) => {
                self.body.add("i").add_field(name).add(offset.to_le_bytes());
                let name = if name.starts_with(THREAD_LOCAL) { THREAD_LOCAL } else { name };
                self.body.imports.insert(name.into());
                self.body.imported_addresses.extend((way != Way::Call).then(|| name.into()));
            }
        }
    }

    pub fn add_address(&mut self, address: u64, way: Way) {
        let address = match self.image.past_stub(address) {
            Pointer::To(address) => address,
            import => return self.add_pointer(&import, way),
        };
        let Some(at) = self.image.symbol_at(address) else {
            return self.add_nameless(address..self.end_of(address, true));
        };
        let symbol = &self.image.symbols[at];
        let offset = address - symbol.range.start;
        self.body.add("s").add_field(&symbol.key).add(offset.to_le_bytes());
        self.body.uses.insert((at, if symbol.is_code && offset > 0 { Way::Into } else { way }));
    }

    /// For the bytes that an instruction reads or writes.
    pub fn add_load(&mut self, range: Range<u64>) {
        let image = self.image;
        let first = image.symbols.partition_point(|it| it.range.end <= range.start);
        // One instruction can reach two variables that lie side by side.
        let reached = image.symbols[first..].iter().take_while(|it| it.range.start < range.end);
        reached.for_each(|it| self.add_address(it.range.start.max(range.start), Way::Address));
        if image.symbol_at(range.start).is_none() {
            self.add_nameless(range);
        }
    }

    pub fn add_nameless(&mut self, range: Range<u64>) {
        let next = self.numbers.len();
        let number = *self.numbers.entry(range.clone()).or_insert(next);
        self.pending.extend((number == next).then_some(range));
        self.body.add("n").add(number.to_le_bytes());
    }

    /// Nothing says how long such data is. It goes on to the next that anything refers to.
    pub fn end_of(&self, start: u64, may_be_text: bool) -> u64 {
        let (image, Bounds { taken, loaded }) = (self.image, self.bounds);
        let Some(section) = image.section_at(start) else { return start };
        let symbol = image.symbols.get(image.symbols.partition_point(|it| it.range.start <= start));
        let limit = symbol.map_or(u64::MAX, |it| it.range.start).min(section.range.end);
        let bytes = image.bytes(start..limit);
        // The linker lets a string start within another that has the same end.
        let is_wide = matches!(bytes, [1..=255, 0, 0, 0, 1..=255, 0, 0, 0, ..]);
        let width = if is_wide { 4 } else { 1 };
        let signs = bytes
            .chunks(width)
            .take_while(|sign| may_be_text && sign.iter().any(|it| *it != 0))
            .count();
        let is_pointer = image.pointers.contains_key(&start);
        let least = limit.min(start + if is_pointer { 8 } else { (signs * width) as u64 });
        let next = taken.get(taken.partition_point(|it| *it < least || *it == start));
        let mut end = next.map_or(limit, |next| limit.min(*next));
        let is_loaded = |at: u64| {
            let before = &loaded[..loaded.partition_point(|it| it.start <= at)];
            before.iter().rev().take(4).any(|it| it.contains(&at))
        };
        let is_padding = |at: u64| {
            bytes.get((at - start) as usize).is_none_or(|it| *it == 0)
                && image.pointers.range(at.saturating_sub(7)..=at).next().is_none()
        };
        end = end.min(least.max(start + bytes.len() as u64));
        while end > least && (is_padding(end - 1) || is_loaded(end - 1)) {
            end -= 1;
        }
        end
    }
}
