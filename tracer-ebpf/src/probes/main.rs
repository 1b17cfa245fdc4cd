//! The probes. They use tracepoints, and no helper or map newer than Linux 5.15.
//!
//! Functions marked `no_mangle` are BPF global functions. The verifier checks each once, not once
//! per call, which keeps deep loops quick to load. They take and return only integers.
#![no_std]
#![no_main]
#![feature(asm_experimental_arch)]

mod kernel;
mod messages;
mod mounts;
mod privilege;
mod process;
mod record;
mod state;
mod syscall;
mod walk;

use aya_ebpf::macros::{raw_tracepoint, uprobe};
use aya_ebpf::programs::{ProbeContext, RawTracePointContext};
use rtrace_tracer_ebpf::{blind, io_uring_hides_access};

use crate::record::{Buffer, Record};

#[raw_tracepoint(tracepoint = "sys_exit")]
pub fn syscall_exit(context: RawTracePointContext) -> i32 {
    syscall::returned(context.arg(1));
    0
}

#[raw_tracepoint(tracepoint = "sched_process_fork")]
pub fn process_fork(context: RawTracePointContext) -> i32 {
    process::forked(context.arg(1));
    0
}

#[raw_tracepoint(tracepoint = "sched_process_exec")]
pub fn process_exec(context: RawTracePointContext) -> i32 {
    process::executed(context.arg(2));
    0
}

#[raw_tracepoint(tracepoint = "sched_process_exit")]
pub fn process_exit(_context: RawTracePointContext) -> i32 {
    process::exited();
    0
}

#[raw_tracepoint(tracepoint = "io_uring_submit_req")]
pub fn ring_request(context: RawTracePointContext) -> i32 {
    if state::is_traced(kernel::pid()) {
        let request: u64 = match setting!(request_argument) {
            0 => context.arg(0),
            _ => kernel::opaque(context.arg(1)),
        };
        if io_uring_hides_access(kernel::read(request + offset!(request_opcode))) {
            record::report_blind(Buffer::Ring as u32, blind::IO_URING);
        }
    }
    0
}

#[uprobe]
pub fn library_open(_context: ProbeContext) -> u32 {
    // The context's own accessors would tie the probes to one processor.
    if state::is_traced(kernel::pid()) {
        let registers = kernel::Typed::task().registers();
        Record::send_dlopen(registers.get(offset!(registers_function_argument)));
    }
    0
}

/// The kernel lends its memory-reading helpers only to GPL-compatible programs.
#[allow(unsafe_code, reason = "the loader finds the licence by its section")]
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses an endless loop, so probes that could panic do not load.
    loop {}
}
