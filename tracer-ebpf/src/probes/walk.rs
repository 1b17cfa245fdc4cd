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
    enter(record, mount, dentry);
    if field == Field::Base as u32 {
        record.base = [mount, dentry];
    }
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

#[inline(always)]
fn enter(record: &mut Record, mount: u64, dentry: u64) {
    record.walk_mount = mount;
    record.walk_dentry = dentry;
    record.walk_top = if mount == 0 { 0 } else { kernel::read(mount + offset!(mount_root)) };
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
    let is_file = field == Field::File as u32;
    // A relative name usually leads to a file below its base, whose path is in the record already.
    let is_base = dentry == record.base[1] && mount == record.base[0];
    if is_file && is_base && record.header.lengths[Field::Base as usize] != 0 {
        record.header.flags |= flag::BELOW_BASE;
        return 0;
    }
    if mount != 0 && dentry == record.walk_top {
        let parent: u64 = kernel::read(mount + offset!(mount_parent));
        if parent == mount {
            return 0;
        }
        enter(record, parent, kernel::read(mount + offset!(mount_point)));
        return 1;
    }
    let (parent, name) = record.read_dentry(dentry);
    if parent == dentry {
        if mount != 0 && is_file {
            record.header.flags |= flag::NAMELESS;
        }
        // A file below a base that is cut off from its mount has no name either.
        record.base[1] = 0;
        return 0;
    }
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
