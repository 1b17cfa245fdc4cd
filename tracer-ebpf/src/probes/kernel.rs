//! Safe forms of the kernel's helpers. A failed read yields zero, and never faults.
#![allow(unsafe_code, reason = "helpers are foreign functions")]

use aya_ebpf::helpers::generated as helper;
use rtrace_tracer_ebpf::Inode;

use crate::offset;

/// Types for which all bit patterns are valid.
pub trait Plain: Copy + Default {}
impl Plain for u8 {}
impl Plain for u16 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for i64 {}
impl Plain for [u64; 2] {}

#[inline(always)]
pub fn read<T: Plain>(address: u64) -> T {
    let mut value = T::default();
    // SAFETY: the helper writes `size_of::<T>()` bytes, and any bytes are a `T`.
    unsafe {
        helper::bpf_probe_read_kernel((&raw mut value).cast(), size_of::<T>() as u32, address as _);
    }
    value
}

#[inline(always)]
pub fn read_words(into: &mut [u64], address: u64) {
    // SAFETY: the helper writes within `into`.
    unsafe {
        helper::bpf_probe_read_kernel(
            into.as_mut_ptr().cast(),
            size_of_val(into) as u32,
            address as _,
        );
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

/// The `struct file` behind a descriptor of this task, or zero.
#[inline(always)]
pub fn file(descriptor: u32) -> u64 {
    let files: u64 = read(task() + offset!(task_files));
    let table: u64 = read(files + offset!(files_table));
    if descriptor >= read(table + offset!(table_size)) {
        return 0;
    }
    read(read::<u64>(table + offset!(table_files)) + u64::from(descriptor) * 8)
}

/// The address of this task's root or working folder, as a `struct path`.
#[inline(always)]
pub fn folder(offset: u64) -> u64 {
    read::<u64>(task() + offset!(task_fs)) + offset
}

#[inline(always)]
pub fn describe_inode(into: &mut Inode, inode: u64) {
    // Linux 6.13 keeps a flag in the top bit.
    const NANOSECONDS: u32 = u32::MAX >> 1;
    into.number = read(inode + offset!(inode_number));
    into.size = read(inode + offset!(inode_size));
    into.changed_seconds = read(inode + offset!(inode_changed_seconds));
    into.changed_nanoseconds =
        read::<u32>(inode + offset!(inode_changed_nanoseconds)) & NANOSECONDS;
    into.mode = u32::from(read::<u16>(inode + offset!(inode_mode)));
}
