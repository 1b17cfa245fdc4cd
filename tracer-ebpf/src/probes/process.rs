//! Following the command's process tree.
#![allow(unsafe_code, reason = "global functions need unmangled names")]

use rtrace_tracer_ebpf::{Field, NAME_MAX, blind, kind};

use crate::record::{Buffer, Record, report_blind, send};
use crate::state::Watch;
use crate::walk::append_path;
use crate::{kernel, offset, privilege, state};

const EXEC: u32 = Buffer::Exec as u32;

#[inline(always)]
pub fn forked(child_task: u64) {
    let parent = kernel::pid();
    let child: u32 = kernel::read(child_task + offset!(task_tgid));
    if child == parent {
        return;
    }
    // Set either way, so that a reused PID never keeps an old mark.
    let traced = state::is_traced(parent);
    state::watch(child, if traced { Watch::Everything } else { Watch::Nothing });
    if !traced {
        return;
    }
    state::next_epoch();
    let Some(record) = Record::get(Buffer::Fork as u32) else { return };
    record.begin(kind::FORK);
    record.header.number = child;
    record.header.options = u64::from(kernel::mount_namespace_number(child_task));
    send(Buffer::Fork as u32);
}

#[inline(always)]
pub fn executed(binprm: u64) {
    if !state::is_traced(kernel::pid()) {
        return;
    }
    state::next_epoch();
    let memory: u64 = kernel::read(kernel::task() + offset!(task_mm));
    let whole = send_strings(
        kind::ARGUMENTS.into(),
        kernel::read(memory + offset!(mm_arguments[0])),
        kernel::read(memory + offset!(mm_arguments[1])),
    ) & send_strings(
        kind::ENVIRONMENT.into(),
        kernel::read(memory + offset!(mm_environment[0])),
        kernel::read(memory + offset!(mm_environment[1])),
    );
    for descriptor in 0..3 {
        send_descriptor(EXEC, kind::DESCRIPTOR.into(), descriptor);
    }
    let Some(record) = Record::get(EXEC) else { return };
    record.begin(kind::EXEC);
    record.header.time = kernel::now();
    if whole == 0 {
        record.incomplete();
    }
    let name: u64 = kernel::read(binprm + offset!(binprm_filename));
    let copied = kernel::read_string(&mut record.data[..NAME_MAX], name);
    record.keep_string(Field::Name, copied);
    let program: u64 = kernel::read(memory + offset!(mm_program));
    record.describe_file(program);
    // All that this record holds was chosen by the caller, who had no privileges yet.
    let is_hidden = privilege::is_beyond_user(binprm, &record.header.inode);
    append_path(EXEC, Field::Root, kernel::folder(offset!(fs_root)));
    append_path(EXEC, Field::Base, kernel::folder(offset!(fs_pwd)));
    append_path(EXEC, Field::File, program + offset!(file_path));
    send(EXEC);
    if is_hidden {
        state::watch(kernel::pid(), Watch::OnlyItsEnd);
        report_blind(EXEC, blind::PRIVILEGED);
    }
}

/// Sends up to 8 MiB, which is more than the kernel lets an exec have. Returns 0 on failure.
#[unsafe(no_mangle)]
#[inline(never)]
pub fn send_strings(kind: u32, start: u64, end: u64) -> u32 {
    for block in kernel::rounds(64) {
        match send_block(kind, start + block * 32 * NAME_MAX as u64, end) {
            MORE => {}
            ended => return ended,
        }
    }
    0
}

const MORE: u32 = 2;

#[unsafe(no_mangle)]
#[inline(never)]
pub fn send_block(kind: u32, start: u64, end: u64) -> u32 {
    for piece in kernel::rounds(32) {
        match send_piece(kind, start + piece * NAME_MAX as u64, end) {
            MORE => {}
            ended => return ended,
        }
    }
    MORE
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn send_piece(kind: u32, start: u64, end: u64) -> u32 {
    if start >= end {
        return 1;
    }
    let Some(record) = Record::get(EXEC) else { return 0 };
    record.begin(kind as u16);
    let length = kernel::opaque((end - start).min(NAME_MAX as u64)) as usize;
    if length > NAME_MAX || !kernel::read_user(&mut record.data[..length], start) {
        return 0;
    }
    record.keep(Field::Name as usize, length as u64);
    send(EXEC);
    MORE
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn send_descriptor(buffer: u32, kind: u32, descriptor: u32) -> u32 {
    let file = kernel::Typed::task().file(descriptor);
    let Some(record) = Record::get(buffer) else { return 0 };
    if file == 0 {
        return 0;
    }
    record.begin(kind as u16);
    record.header.number = descriptor;
    record.describe_file(file);
    append_path(buffer, Field::Root, kernel::folder(offset!(fs_root)));
    append_path(buffer, Field::File, file + offset!(file_path));
    send(buffer)
}

#[inline(always)]
pub fn exited() {
    let pid = kernel::pid();
    if !state::is_awaited(pid) {
        return;
    }
    let task = kernel::task();
    let signal: u64 = kernel::read(task + offset!(task_signal));
    if kernel::read::<u32>(signal + offset!(signal_live)) != 0 {
        return;
    }
    state::watch(pid, Watch::Nothing);
    let Some(record) = Record::get(Buffer::Exit as u32) else { return };
    record.begin(kind::EXIT);
    record.header.time = kernel::now();
    record.header.result = match kernel::read::<u32>(signal + offset!(signal_exit_code)) {
        0 => kernel::read::<u32>(task + offset!(task_exit_code)).into(),
        status => status.into(),
    };
    send(Buffer::Exit as u32);
}
