//! Reporting a process's mount table, which may be gone before user space could read it.
#![allow(unsafe_code, reason = "global functions need unmangled names")]

use rtrace_tracer_ebpf::{Field, kind};

use crate::record::{Buffer, Record, send};
use crate::walk::append_dentry;
use crate::{kernel, offset, state};

const BUFFER: u32 = Buffer::Syscall as u32;

#[unsafe(no_mangle)]
#[inline(never)]
pub fn report_mounts() -> u32 {
    let Some(record) = Record::get(BUFFER) else { return 0 };
    let namespace = kernel::mount_namespace(kernel::task());
    record.next_mount = kernel::read(namespace + offset!(namespace_root));
    for _ in kernel::rounds(64) {
        if report_some_mounts() == 0 {
            return 1;
        }
    }
    state::count_loss();
    0
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn report_some_mounts() -> u32 {
    for _ in kernel::rounds(64) {
        if report_mount() == 0 {
            return 0;
        }
    }
    1
}

/// Reports one mount and moves to the next, parents first. Returns 0 after the last.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn report_mount() -> u32 {
    let Some(record) = Record::get(BUFFER) else { return 0 };
    let mount = record.next_mount;
    let root: u64 = kernel::read(mount + offset!(mount_root));
    let superblock: u64 = kernel::read(mount + offset!(mount_super));
    record.begin(kind::MOUNT);
    record.header.options = u64::from(kernel::read::<u32>(superblock + offset!(super_device)));
    let file_system: u64 = kernel::read(superblock + offset!(super_type));
    let name: u64 = kernel::read(file_system + offset!(type_name));
    let copied = kernel::read_string(&mut record.data[..64], name);
    record.keep_string(Field::Name, copied);
    append_dentry(BUFFER, Field::Base as u32, 0, root);
    append_dentry(BUFFER, Field::File as u32, mount, root);
    send(BUFFER);

    let children = mount + offset!(mount_children);
    let first: u64 = kernel::read(children);
    if first != children {
        return move_to(first - offset!(mount_sibling));
    }
    for _ in kernel::rounds(32) {
        match leave_mount() {
            CLIMBED => {}
            moved => return moved,
        }
    }
    state::count_loss();
    0
}

const CLIMBED: u32 = 2;

/// Moves to the next sibling and returns 1, or to the parent and returns `CLIMBED`.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn leave_mount() -> u32 {
    let Some(record) = Record::get(BUFFER) else { return 0 };
    let mount = record.next_mount;
    let parent: u64 = kernel::read(mount + offset!(mount_parent));
    if parent == mount {
        return 0;
    }
    let sibling: u64 = kernel::read(mount + offset!(mount_sibling));
    if sibling == parent + offset!(mount_children) {
        record.next_mount = parent;
        return CLIMBED;
    }
    record.next_mount = sibling - offset!(mount_sibling);
    1
}

#[inline(always)]
fn move_to(mount: u64) -> u32 {
    let Some(record) = Record::get(BUFFER) else { return 0 };
    record.next_mount = mount;
    1
}
