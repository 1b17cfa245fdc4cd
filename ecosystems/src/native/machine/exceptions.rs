//! The tables that say where a function starts, and which exceptions it catches.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, EndianSlice, LittleEndian, Reader, UnwindContext,
    UnwindSection,
};
use hashbrown::HashMap;

const OMITTED: u8 = 0xff;
const RELATIVE: u8 = 0x10;

pub struct Frame {
    /// It starts with nothing on the stack but the way back, as a function does that is called.
    pub is_called: bool,
    /// Where its table of handlers is.
    pub handlers: Option<u64>,
}

/// By the first address of each function. `bytes` are those of `.eh_frame`.
pub fn frames(start: u64, bytes: &[u8], on_entry: &CfaRule<usize>) -> Option<HashMap<u64, Frame>> {
    let (section, bases) =
        (EhFrame::new(bytes, LittleEndian), BaseAddresses::default().set_eh_frame(start));
    let (mut entries, mut context, mut frames) =
        (section.entries(&bases), UnwindContext::new(), HashMap::new());
    while let Some(entry) = entries.next().ok()? {
        let CieOrFde::Fde(partial) = entry else { continue };
        let frame = partial.parse(EhFrame::cie_from_offset).ok()?;
        let first =
            frame.unwind_info_for_address(&section, &bases, &mut context, frame.initial_address());
        let is_called =
            first.is_ok_and(|row| row.cfa() == on_entry) && !frame.is_signal_trampoline();
        let handlers = frame.lsda().map(gimli::Pointer::pointer).filter(|at| *at != 0);
        frames.insert(frame.initial_address(), Frame { is_called, handlers });
    }
    Some(frames)
}

/// One function's table of handlers.
pub struct Handlers {
    /// The offsets of its calls and actions, which hold no address.
    pub plain: Range<usize>,
    /// The address of each type that it catches, or of a pointer to that. 0 stands for any.
    pub types: Vec<u64>,
    /// The calls that may throw, each with where the exception lands, from the function's start.
    pub landings: Vec<(Range<u64>, u64)>,
}

/// `bytes` go from the table, which is at `start`, to the end of its section.
pub fn handlers(start: u64, bytes: &[u8]) -> Option<Handlers> {
    let mut rest = EndianSlice::new(bytes, LittleEndian);
    let offset = |rest: &EndianSlice<LittleEndian>| bytes.len() - rest.len();
    if rest.read_u8().ok()? != OMITTED {
        return None;
    }
    let encoding = rest.read_u8().ok()?;
    let distance = if encoding == OMITTED { 0 } else { rest.read_uleb128().ok()? as usize };
    let (first, end_of_types) = (offset(&rest), offset(&rest).checked_add(distance)?);
    let is_short = rest.read_u8().ok()? == gimli::DW_EH_PE_uleb128.0;
    let length = rest.read_uleb128().ok()? as usize;
    let mut calls = rest.split(length).ok()?;
    let (actions, mut pending, mut landings) = (offset(&rest), Vec::new(), Vec::new());
    while !calls.is_empty() {
        let mut next =
            || if is_short { calls.read_uleb128() } else { calls.read_u32().map(u64::from) };
        let (first, length, landing) = (next().ok()?, next().ok()?, next().ok()?);
        landings.extend((landing != 0).then_some((first..first.saturating_add(length), landing)));
        pending.extend(
            (calls.read_uleb128().ok()? as usize)
                .checked_sub(1)
                .and_then(|it| actions.checked_add(it)),
        );
    }
    let (mut end, mut count, mut seen) = (actions, 0, hashbrown::HashSet::new());
    while let Some(action) = pending.pop() {
        if !seen.insert(action) {
            continue;
        }
        let mut rest = EndianSlice::new(bytes.get(action..)?, LittleEndian);
        let filter = rest.read_sleb128().ok()?;
        let (here, next) = (offset(&rest), rest.read_sleb128().ok()?);
        pending.extend(here.checked_add_signed(next as isize).filter(|_| next != 0));
        (end, count) = (end.max(offset(&rest)), count.max(filter));
        // A `throw(…)` lists its types after their table.
        let list =
            end_of_types.checked_add(filter.unsigned_abs() as usize - usize::from(filter < 0))?;
        let listed =
            bytes.get(list..).unwrap_or_default().iter().take_while(|it| filter < 0 && **it != 0);
        count = listed.fold(count, |count, it| count.max(i64::from(*it)));
    }
    let size = if matches!(encoding & 7, 0 | 4) { 8 } else { 4 };
    let entry = |number: i64| {
        let at = end_of_types.checked_sub((number as usize).checked_mul(size)?)?;
        let value = i64::from(i32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let base = if encoding & RELATIVE != 0 && value != 0 { start + at as u64 } else { 0 };
        Some(base.wrapping_add_signed(value))
    };
    Some(Handlers {
        plain: first..end,
        types: (1..=count).map(entry).collect::<Option<_>>()?,
        landings,
    })
}
