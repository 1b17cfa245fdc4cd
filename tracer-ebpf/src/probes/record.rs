//! Building a record and putting it in the ring.
#![allow(unsafe_code, reason = "buffers are map memory")]

use aya_ebpf::bindings::BPF_RB_NO_WAKEUP;
use aya_ebpf::macros::map;
use aya_ebpf::maps::PerCpuArray;
use rtrace_tracer_ebpf::{Field, Header, Inode, NAME_MAX, flag, kind, slot};

use crate::kernel::{Typed, Window};
use crate::state::{self, Key, RING};
use crate::{kernel, offset};

/// A field may start anywhere up to here.
const ROOM: usize = 24 * 1024;

/// The kernel never runs one tracepoint program twice at once on a CPU, but one program may
/// preempt another. So each has a buffer of its own.
#[derive(Clone, Copy)]
pub enum Buffer {
    Syscall,
    Fork,
    Exec,
    Exit,
    Ring,
}

#[map]
static BUFFERS: PerCpuArray<Record> = PerCpuArray::with_max_entries(5, 0);

/// `header` and `data` go to the ring. The rest is working memory: the verifier does not follow
/// values through it, so it has fewer states to check.
#[repr(C)]
pub struct Record {
    pub registers: [u64; slot::COUNT],
    pub walk_mount: u64,
    pub walk_dentry: u64,
    /// The top dentry of `walk_mount`.
    pub walk_top: u64,
    /// The mount and the dentry that `Base` names, if the record has one.
    pub base: [u64; 2],
    pub next_mount: u64,
    pub used: u64,
    window: Window,
    pub header: Header,
    pub data: [u8; ROOM + NAME_MAX + 8],
}

impl Record {
    #[inline(always)]
    pub fn get(buffer: u32) -> Option<&'static mut Self> {
        // SAFETY: see `Buffer`. Callers hold no borrow of a field across a call that comes here.
        BUFFERS.get_ptr_mut(buffer).map(|record| unsafe { &mut *record })
    }

    #[inline(always)]
    pub fn begin(&mut self, kind: u16) {
        self.begin_in(Typed::task(), kind);
    }

    #[inline(always)]
    pub fn begin_in(&mut self, task: Typed, kind: u16) {
        stamp(&mut self.header, task, kind);
        self.used = 0;
    }

    #[inline(always)]
    pub fn load_registers(&mut self, task: Typed, result: i64) {
        let registers = task.registers();
        for (index, register) in self.registers[..slot::SAVED].iter_mut().enumerate() {
            *register = registers.get(index as u64 * 8);
        }
        self.registers[usize::from(slot::FIRST)] =
            registers.get(offset!(registers_syscall_argument));
        self.registers[usize::from(slot::RESULT)] = result as u64;
    }

    #[inline(always)]
    pub fn register(&self, slot: u8) -> u64 {
        self.registers[usize::from(slot) % slot::COUNT]
    }

    #[inline(always)]
    pub fn incomplete(&mut self) {
        self.header.flags |= flag::INCOMPLETE;
    }

    /// The next `length` free bytes, for `length` up to `NAME_MAX + 8`.
    #[inline(always)]
    pub fn free(&mut self, length: usize) -> Option<&mut [u8]> {
        let used = kernel::opaque(self.used) as usize;
        if used > ROOM {
            self.incomplete();
            return None;
        }
        self.data.get_mut(used..used + length)
    }

    /// Adds to `field` what was written to the free bytes.
    #[inline(always)]
    pub fn keep(&mut self, field: usize, length: u64) {
        self.header.lengths[field % 8] += length as u16;
        self.used += length;
    }

    /// Keeps a string that a helper just copied, less its terminator.
    #[inline(always)]
    pub fn keep_string(&mut self, field: Field, copied: i64) {
        // Linux 6.12 and earlier do not count the terminator of an empty string from user space.
        if copied > 0 {
            self.keep(field as usize, copied as u64 - 1);
        } else if copied < 0 {
            self.incomplete();
        }
    }

    /// The addresses of a dentry's parent and of its name.
    #[inline(always)]
    pub fn read_dentry(&mut self, dentry: u64) -> (u64, u64) {
        self.window.fill(dentry, offset!(dentry_window));
        (self.window.get(offset!(dentry_parent)), self.window.get(offset!(dentry_name)))
    }

    /// Returns the file's dentry.
    #[inline(always)]
    pub fn describe_file(&mut self, file: u64) -> u64 {
        const FMODE_CREATED: u32 = 1 << 20;
        // Linux 6.13 keeps a flag in the top bit.
        const NANOSECONDS: u32 = u32::MAX >> 1;
        let Self { window, header, .. } = self;
        window.fill(file, offset!(file_window));
        header.open_flags = window.get(offset!(file_flags));
        if window.get::<u32>(offset!(file_mode)) & FMODE_CREATED != 0 {
            header.flags |= flag::CREATED;
        }
        let dentry = window.get(offset!(file_path) + 8);
        window.fill(window.get(offset!(file_inode)), offset!(inode_window));
        header.inode = Inode {
            number: window.get(offset!(inode_number)),
            size: window.get(offset!(inode_size)),
            changed_seconds: window.get(offset!(inode_changed_seconds)),
            changed_nanoseconds: window.get::<u32>(offset!(inode_changed_nanoseconds))
                & NANOSECONDS,
            mode: window.get::<u16>(offset!(inode_mode)).into(),
        };
        dentry
    }

    /// A uprobe can be preempted by itself, so it writes straight into the ring.
    #[inline(always)]
    pub fn send_dlopen(name: u64) {
        #[repr(C)]
        struct Dlopen {
            header: Header,
            name: [u8; 1024],
        }
        // The libraries that the process has loaded are inherited anyway, so a miss is no gap.
        let Some(mut entry) = RING.reserve::<Dlopen>(0) else { return };
        // SAFETY: reserved ring memory is mapped, and a `Dlopen` holds only integers.
        let record = unsafe { entry.assume_init_mut() };
        stamp(&mut record.header, Typed::task(), kind::DLOPEN);
        record.header.lost = state::lost();
        let copied = kernel::read_user_string(&mut record.name, name);
        if copied > 1 {
            record.header.lengths[Field::Name as usize] = copied as u16 - 1;
            entry.submit(BPF_RB_NO_WAKEUP.into());
        } else {
            entry.discard(BPF_RB_NO_WAKEUP.into());
        }
    }
}

/// Clears a header, and says what it is and whose.
#[inline(always)]
fn stamp(header: &mut Header, task: Typed, kind: u16) {
    // An assignment would become a call that clears one byte at a time.
    for word in 0..size_of::<Header>() / 8 {
        // SAFETY: a header is a whole number of aligned words, and holds only integers.
        unsafe { core::ptr::from_mut(header).cast::<u64>().add(word).write_volatile(0) };
    }
    header.kind = kind;
    header.pid = task.get(offset!(task_tgid));
    header.tid = task.get(offset!(task_pid));
}

/// Returns 1 if the record is in the ring. Otherwise it is counted as lost.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn send(buffer: u32) -> u32 {
    let Some(record) = Record::get(buffer) else { return 0 };
    record.header.lost = state::lost();
    record.header.mount_namespace = kernel::mount_namespace_number(kernel::task());
    // The reader polls, since a wake-up costs the traced process an interrupt.
    let flags = BPF_RB_NO_WAKEUP;
    let used = kernel::opaque(record.used) as usize;
    if used <= ROOM + NAME_MAX {
        let start = core::ptr::from_mut(record).cast::<u8>();
        // SAFETY: `data` follows `header` without padding, and `used` is within it.
        let bytes = unsafe {
            let header = start.add(core::mem::offset_of!(Record, header));
            core::slice::from_raw_parts(header, size_of::<Header>() + used)
        };
        if RING.output::<[u8]>(bytes, flags.into()).is_ok() {
            return 1;
        }
    }
    state::count_loss();
    0
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn report_blind(buffer: u32, reason: u32) -> u32 {
    let key = Key::new(kernel::pid()).with(u64::from(reason));
    if key.is_seen() {
        return 0;
    }
    let Some(record) = Record::get(buffer) else { return 0 };
    record.begin(kind::BLIND);
    record.header.number = reason;
    let sent = send(buffer);
    if sent != 0 {
        key.remember();
    }
    sent
}
