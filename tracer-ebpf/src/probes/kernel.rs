//! Safe forms of the kernel's helpers. A failed read yields zero, and never faults.
#![allow(unsafe_code, reason = "helpers are foreign functions")]

use core::mem::MaybeUninit;

use aya_ebpf::helpers::generated as helper;
use rtrace_tracer_ebpf::WINDOW_BYTES;

use crate::offset;

/// Types for which all bit patterns are valid.
pub trait Plain: Copy {}
impl Plain for u8 {}
impl Plain for u16 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for i64 {}
impl Plain for [u64; 2] {}

#[inline(always)]
pub fn read<T: Plain>(address: u64) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the helper writes `size_of::<T>()` bytes even if it fails, and any bytes are a `T`.
    unsafe {
        helper::bpf_probe_read_kernel(
            value.as_mut_ptr().cast(),
            size_of::<T>() as u32,
            address as _,
        );
        value.assume_init()
    }
}

/// Returns the length with the terminator, or a negative error.
#[inline(always)]
pub fn read_string(into: &mut [u8], address: u64) -> i64 {
    // SAFETY: the helper writes within `into`.
    unsafe {
        helper::bpf_probe_read_kernel_str(into.as_mut_ptr().cast(), into.len() as u32, address as _)
    }
}

/// Returns the length with the terminator, or a negative error.
#[inline(always)]
pub fn read_user_string(into: &mut [u8], address: u64) -> i64 {
    // SAFETY: the helper writes within `into`.
    unsafe {
        helper::bpf_probe_read_user_str(into.as_mut_ptr().cast(), into.len() as u32, address as _)
    }
}

#[inline(always)]
pub fn read_user(into: &mut [u8], address: u64) -> bool {
    // SAFETY: the helper writes within `into`.
    unsafe {
        helper::bpf_probe_read_user(into.as_mut_ptr().cast(), into.len() as u32, address as _) == 0
    }
}

#[inline(always)]
pub fn read_from_user<T: Plain>(address: u64) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: as in `read`.
    unsafe {
        helper::bpf_probe_read_user(value.as_mut_ptr().cast(), size_of::<T>() as u32, address as _);
        value.assume_init()
    }
}

/// The `struct socket` of a file, or zero. Another kind of file keeps what it likes in that member.
#[inline(always)]
pub fn socket_of(file: u64) -> u64 {
    const TYPE: u16 = 0o170000;
    const SOCKET: u16 = 0o140000;
    let mode: u16 = read(read::<u64>(file + offset!(file_inode)) + offset!(inode_mode));
    if mode & TYPE == SOCKET { read(file + offset!(file_private)) } else { 0 }
}

/// Hides a value from the optimiser, so that a bound check that the verifier needs stays in.
#[inline(always)]
pub fn opaque<T: Copy>(value: T) -> T {
    // SAFETY: reads a live local.
    unsafe { core::ptr::read_volatile(&raw const value) }
}

/// A loop that is not unrolled. Older verifiers follow only a 64-bit count through the stack, and
/// take a loop with any other to be endless.
#[inline(always)]
pub fn rounds(count: u64) -> core::ops::Range<u64> {
    0..opaque(count)
}

#[inline(always)]
pub fn task() -> u64 {
    // SAFETY: the helper has no precondition.
    unsafe { helper::bpf_get_current_task() }
}

#[inline(always)]
pub fn now() -> u64 {
    // SAFETY: the helper has no precondition.
    unsafe { helper::bpf_ktime_get_ns() }
}

/// The process's ID outside all PID namespaces.
#[inline(always)]
pub fn pid() -> u32 {
    (aya_ebpf::helpers::bpf_get_current_pid_tgid() >> 32) as u32
}

#[inline(always)]
pub fn mount_namespace(task: u64) -> u64 {
    read(read::<u64>(task + offset!(task_nsproxy)) + offset!(nsproxy_mounts))
}

#[inline(always)]
pub fn mount_namespace_number(task: u64) -> u32 {
    read(mount_namespace(task) + offset!(namespace_number))
}

/// The address of this task's root or working folder, as a `struct path`.
#[inline(always)]
pub fn folder(offset: u64) -> u64 {
    read::<u64>(task() + offset!(task_fs)) + offset
}

/// A pointer whose type the verifier knows. Its members load directly, with no helper call.
///
/// It must not pass through a global function, and each offset must be constant at load time.
#[derive(Clone, Copy)]
pub struct Typed(u64);

impl Typed {
    #[inline(always)]
    pub fn task() -> Self {
        // SAFETY: the helper has no precondition.
        Self(unsafe { helper::bpf_get_current_task_btf() } as u64)
    }

    #[inline(always)]
    pub fn get<T: Plain>(self, offset: u64) -> T {
        // SAFETY: the verifier checks the offset against the type, and a fault yields zero.
        unsafe { ((self.0 + offset) as *const T).read_volatile() }
    }

    #[inline(always)]
    fn follow(self, offset: u64) -> Option<Self> {
        Some(Self(self.get(offset))).filter(|pointer| pointer.0 != 0)
    }

    /// The registers that this task had when it entered the kernel.
    #[inline(always)]
    pub fn registers(self) -> Self {
        // SAFETY: the verifier checks that this is a task.
        Self(unsafe { helper::bpf_task_pt_regs(self.0 as _) } as u64)
    }

    /// The `struct file` behind a descriptor of this task, or zero.
    #[inline(always)]
    pub fn file(self, descriptor: u32) -> u64 {
        let files = self.follow(offset!(task_files));
        match files.and_then(|files| files.follow(offset!(files_table))) {
            Some(table) if descriptor < table.get(offset!(table_size)) => {
                read(table.get::<u64>(offset!(table_files)) + u64::from(descriptor) * 8)
            }
            _ => 0,
        }
    }
}

/// A copy of the start of a struct. One helper call for all its members is cheaper than one each.
#[repr(C, align(8))]
pub struct Window([u8; WINDOW_BYTES]);

impl Window {
    #[inline(always)]
    pub fn fill(&mut self, address: u64, length: u64) {
        let length = length.min(WINDOW_BYTES as u64) as u32;
        // SAFETY: the helper writes within the window.
        unsafe { helper::bpf_probe_read_kernel(self.0.as_mut_ptr().cast(), length, address as _) };
    }

    #[inline(always)]
    pub fn get<T: Plain>(&self, offset: u64) -> T {
        let offset = offset as usize & (WINDOW_BYTES - size_of::<T>());
        // SAFETY: the mask keeps the read aligned and within the window.
        unsafe { self.0.as_ptr().add(offset).cast::<T>().read_volatile() }
    }
}
