//! What the probes remember: the run's settings, its processes, and what they already reported.
#![allow(unsafe_code, reason = "maps and loader-set globals are raw memory")]

use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, RingBuf};
use rtrace_tracer_ebpf::{Capture, Offsets, SYSCALL_LIMIT, Settings};

// SAFETY: all three hold only integers. The loader fills them in.
#[unsafe(no_mangle)]
pub static OFFSETS: Offsets = unsafe { core::mem::zeroed() };
// SAFETY: as above.
#[unsafe(no_mangle)]
pub static SETTINGS: Settings = unsafe { core::mem::zeroed() };
// SAFETY: as above.
#[unsafe(no_mangle)]
pub static CAPTURES: [Capture; SYSCALL_LIMIT] = unsafe { core::mem::zeroed() };

/// Reads a value that the loader set, which the compiler believes to be zero.
#[inline(always)]
pub fn configured<T: Copy>(value: &'static T) -> T {
    // SAFETY: a reference is valid for reading.
    unsafe { core::ptr::read_volatile(value) }
}

#[macro_export]
macro_rules! offset {
    ($($field:tt)+) => { u64::from($crate::state::configured(&$crate::state::OFFSETS.$($field)+)) };
}

#[macro_export]
macro_rules! setting {
    ($field:ident) => {
        $crate::state::configured(&$crate::state::SETTINGS.$field)
    };
}

/// The loader sets the size.
#[map]
pub static RING: RingBuf = RingBuf::with_byte_size(4096, 0);

/// One byte for every possible PID, so the table is never full and needs no lock.
#[map]
static TRACED: Array<[u8; 4096]> = Array::with_max_entries(1024, 0);

/// Keys of recent reports. A slot that is overwritten only costs a repeated record.
#[map]
static SEEN: Array<u64> = Array::with_max_entries(SEEN_SLOTS, 0);
const SEEN_SLOTS: u32 = 1 << 15;

#[repr(C)]
pub struct Counters {
    /// Part of every key in `SEEN`. A new scope or a change to a file moves it on.
    epoch: u64,
    lost: u64,
}

static mut COUNTERS: Counters = Counters { epoch: 0, lost: 0 };

#[inline(always)]
fn increment(counter: *mut u64) {
    // SAFETY: the counter is static and aligned. `core` has no atomic addition for this target.
    unsafe { core::arch::asm!("lock *(u64 *)({0} + 0) += {1}", in(reg) counter, in(reg) 1u64) }
}

#[inline(always)]
pub fn epoch() -> u64 {
    // SAFETY: an aligned read of a static.
    unsafe { (&raw const COUNTERS.epoch).read_volatile() }
}

#[inline(always)]
pub fn next_epoch() {
    // SAFETY: only takes the address.
    increment(unsafe { &raw mut COUNTERS.epoch });
}

#[inline(always)]
pub fn lost() -> u32 {
    // SAFETY: an aligned read of a static.
    unsafe { (&raw const COUNTERS.lost).read_volatile() as u32 }
}

#[inline(always)]
pub fn count_loss() {
    // SAFETY: only takes the address.
    increment(unsafe { &raw mut COUNTERS.lost });
}

/// What is reported of a process.
#[derive(Clone, Copy)]
pub enum Watch {
    Nothing,
    Everything,
    /// Its parent learns that much anyway.
    OnlyItsEnd,
}

#[inline(always)]
fn mark(pid: u32) -> u8 {
    TRACED.get(pid >> 12).map_or(0, |page| page[pid as usize & 4095])
}

#[inline(always)]
pub fn is_traced(pid: u32) -> bool {
    mark(pid) == Watch::Everything as u8
}

#[inline(always)]
pub fn is_awaited(pid: u32) -> bool {
    mark(pid) != Watch::Nothing as u8
}

#[inline(always)]
pub fn watch(pid: u32, watch: Watch) {
    if let Some(page) = TRACED.get_ptr_mut(pid >> 12) {
        // SAFETY: the page lives as long as the map, and the byte belongs to this PID alone.
        unsafe { (*page)[pid as usize & 4095] = watch as u8 }
    }
}

/// A 64-bit digest of everything that makes two reports the same.
#[derive(Clone, Copy)]
pub struct Key(pub u64);

impl Key {
    #[inline(always)]
    pub fn new(pid: u32) -> Self {
        Self(u64::from(pid)).with(0).with(epoch())
    }

    #[inline(always)]
    pub fn with(self, word: u64) -> Self {
        let mixed = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
        Self(mixed ^ (mixed >> 32))
    }

    #[inline(always)]
    pub fn is_seen(self) -> bool {
        SEEN.get(self.0 as u32 % SEEN_SLOTS).is_some_and(|slot| *slot == self.0)
    }

    /// Call this only once the record is in the ring.
    #[inline(always)]
    pub fn remember(self) {
        if let Some(slot) = SEEN.get_ptr_mut(self.0 as u32 % SEEN_SLOTS) {
            // SAFETY: the slot lives as long as the map, and an aligned store is whole.
            unsafe { *slot = self.0 }
        }
    }
}
