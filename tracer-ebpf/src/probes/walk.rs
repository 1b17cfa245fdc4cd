//! From a `struct path` to its name, up the dentries and mounts.
#![allow(unsafe_code, reason = "global functions need unmangled names")]

use rtrace_tracer_ebpf::{Field, flag};

use crate::record::Record;
use crate::{kernel, offset};

const COMPONENT_MAX: usize = 256;

/// Appends the path at `path`, a `struct path`, as `field`.
#[inline(always)]
pub fn append_path(buffer: u32, field: Field, path: u64) {
    let [vfsmount, dentry]: [u64; 2] = kernel::read(path);
    append_dentry(buffer, field as u32, vfsmount.wrapping_sub(offset!(mount_vfsmount)), dentry);
}

/// With no `mount`, the path ends at the top of the dentry's file system.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn append_dentry(buffer: u32, field: u32, mount: u64, dentry: u64) -> u32 {
    let Some(record) = Record::get(buffer) else { return 0 };
    record.walk_mount = mount;
    record.walk_dentry = dentry;
    for _ in kernel::rounds(64) {
        if climb_some(buffer, field) == 0 {
            return 1;
        }
    }
    if let Some(record) = Record::get(buffer) {
        record.incomplete();
    }
    0
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn climb_some(buffer: u32, field: u32) -> u32 {
    for _ in kernel::rounds(32) {
        if climb(buffer, field) == 0 {
            return 0;
        }
    }
    1
}

/// Takes one step up. Returns 0 at the top.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn climb(buffer: u32, field: u32) -> u32 {
    let Some(record) = Record::get(buffer) else { return 0 };
    let (mount, dentry) = (record.walk_mount, record.walk_dentry);
    if mount != 0 && dentry == kernel::read(mount + offset!(mount_root)) {
        let parent: u64 = kernel::read(mount + offset!(mount_parent));
        record.walk_dentry = kernel::read(mount + offset!(mount_point));
        record.walk_mount = parent;
        return u32::from(parent != mount);
    }
    let parent: u64 = kernel::read(dentry + offset!(dentry_parent));
    if parent == dentry {
        if mount != 0 && field == Field::File as u32 {
            record.header.flags |= flag::NAMELESS;
        }
        return 0;
    }
    let name: u64 = kernel::read(dentry + offset!(dentry_name));
    let Some(free) = record.free(COMPONENT_MAX) else { return 0 };
    let copied = kernel::read_string(free, name);
    if copied <= 0 {
        record.incomplete();
        return 0;
    }
    record.keep(field as usize, copied as u64);
    record.walk_dentry = parent;
    1
}
