//! Follows addresses along every way through a function.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::instruction::{Instruction, NO_OPERATION, Register};
use super::listing::Listing;
use super::values::{Use, Values};

/// A function may take this many steps for each instruction, so that time grows only with its size.
const EFFORT: usize = 1000;
/// A function may return its results in these.
const RESULTS: Range<Register> = 0..8;

/// What the caller of a function can tell from its code.
#[derive(Clone, Copy)]
pub struct Callee {
    pub returns: bool,
    /// A bit for each register that it is known to overwrite.
    pub overwrites: u32,
    /// It may hand on the result of another function, which takes up to two registers.
    pub calls: bool,
}

pub struct Flow<'a> {
    pub listing: &'a Listing,
    pub callee: &'a dyn Fn(Option<u64>) -> Callee,
    /// The calls that may throw, each with where the exception lands. They are sorted.
    pub landings: Vec<(Range<usize>, usize)>,
}

#[derive(Default)]
struct Walk {
    /// Where two ways may meet.
    starts: BTreeSet<usize>,
    known: BTreeMap<usize, Values>,
    pending: BTreeSet<usize>,
    /// What holds at the jumps through a table.
    at_jumps: Option<Values>,
    effort: usize,
}

impl Walk {
    fn arrive(&mut self, from: usize, at: usize, values: &Values, is_guess: bool) {
        self.effort += values.size();
        let is_news = match self.known.get_mut(&at) {
            Some(known) => known.join(values, at <= from, is_guess),
            None => self.known.insert(at, values.clone()).is_none(),
        };
        self.pending.extend(is_news.then_some(at));
    }
}

impl Flow<'_> {
    /// What each instruction does with addresses, in order. `None` if that cannot be told, or not quickly.
    pub fn uses(&self) -> Option<Vec<(usize, Use)>> {
        let (mut walk, mut cases, mut after_calls) = (Walk::default(), Vec::new(), Vec::new());
        let mut past_ends = Vec::new();
        let has_jump = self.listing.code.contains(&Instruction::Jump);
        for (number, instruction) in self.listing.code.iter().enumerate() {
            let next = || {
                (number + 1..self.listing.code.len())
                    .find(|it| self.listing.words[*it] != NO_OPERATION)
            };
            if let Instruction::Branch { to, .. } = instruction {
                walk.starts.extend(self.listing.number_of(*to));
            }
            if !self.goes_on(*instruction) {
                past_ends.extend(next());
            } else if has_jump && matches!(instruction, Instruction::Call(_)) {
                after_calls.extend(next());
            }
        }
        let landings = BTreeSet::from_iter(self.landings.iter().map(|it| it.1));
        past_ends.retain(|it| !landings.contains(it));
        walk.starts.extend(&landings);
        // Those that nothing leads to come first, since they may lead to the others.
        past_ends.sort_by_key(|it| walk.starts.contains(it));
        walk.starts.extend(after_calls.iter().chain(&past_ends));
        walk.arrive(0, 0, &Values::on_entry(), false);
        let mut past_ends = past_ends.into_iter();
        loop {
            while let Some(start) = walk.pending.pop_first() {
                self.run(start, &mut walk, &mut |_, _| {});
                (walk.effort <= EFFORT * self.listing.code.len()).then_some(())?;
            }
            // What nothing else leads to is a case of a `switch`. So may be what follows a call that never returns.
            let at_jumps = walk.at_jumps.clone().unwrap_or_default();
            let case = past_ends.find(|it| !walk.known.contains_key(it));
            cases.extend(case);
            let guessed = if case.is_none() { &after_calls[..] } else { &[] };
            let sure = if case.is_none() { &cases[..] } else { case.as_slice() };
            sure.iter().for_each(|at| walk.arrive(usize::MAX, *at, &at_jumps, false));
            guessed.iter().for_each(|at| walk.arrive(usize::MAX, *at, &at_jumps, true));
            if walk.pending.is_empty() {
                break;
            }
        }
        // With `-fnon-call-exceptions` a handler is reached from no call.
        landings.iter().all(|it| walk.known.contains_key(it)).then_some(())?;
        let mut uses = Vec::new();
        for start in Vec::from_iter(walk.known.keys().copied()) {
            self.run(start, &mut walk, &mut |number, it| uses.push((number, it)));
        }
        Some(uses)
    }

    fn goes_on(&self, instruction: Instruction) -> bool {
        match instruction {
            Instruction::Branch { is_conditional, .. } => is_conditional,
            Instruction::Call(to) => (self.callee)(to).returns,
            Instruction::Jump | Instruction::Return | Instruction::Trap => false,
            _ => true,
        }
    }

    /// Goes from one start to the next.
    fn run(&self, start: usize, walk: &mut Walk, tell: &mut dyn FnMut(usize, Use)) {
        let mut values = walk.known[&start].clone();
        for (number, &instruction) in self.listing.code.iter().enumerate().skip(start) {
            if number > start && walk.starts.contains(&number) {
                return walk.arrive(number - 1, number, &values, false);
            }
            walk.effort += 1;
            values.step(number, instruction, &mut |it| tell(number, it));
            match instruction {
                Instruction::Branch { to, .. } => {
                    let target = self.listing.number_of(to);
                    target.into_iter().for_each(|at| walk.arrive(number, at, &values, false));
                }
                Instruction::Call(to) => {
                    // Code reads another register after a call only if it knows that the callee keeps that.
                    let Callee { overwrites, calls, .. } = (self.callee)(to);
                    for register in RESULTS {
                        match overwrites >> register & 1 {
                            1 => values.forget(register),
                            _ if calls && register < 2 => values.doubt(register),
                            _ => {}
                        }
                    }
                    let later = self.landings.partition_point(|it| it.0.end <= number);
                    if let Some((_, at)) =
                        self.landings.get(later).filter(|it| it.0.contains(&number))
                    {
                        let mut thrown = values.clone();
                        RESULTS.for_each(|it| thrown.forget(it));
                        walk.arrive(number, *at, &thrown, false);
                    }
                }
                Instruction::Jump => {
                    walk.at_jumps.get_or_insert_with(|| values.clone()).join(&values, true, false);
                }
                _ => {}
            }
            if !self.goes_on(instruction) {
                return;
            }
        }
    }
}
