//! The filter that lets every syscall of no interest run without stopping.

use libc::*;
use rtrace_tracer_ebpf::capture;

use crate::syscalls::{self, AUDIT_ARCH, FIRST_UNKNOWN, FOREIGN};

/// Why the filter stopped a task. The kernel hands this to the tracer.
pub const NATIVE: u32 = 0;
pub const FOREIGN_ABI: u32 = 1;

const NUMBER: u32 = 0;
const ARCH: u32 = 4;

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn stop(why: u32) -> sock_filter {
    statement(BPF_RET, SECCOMP_RET_TRACE | why)
}

fn allow() -> sock_filter {
    statement(BPF_RET, SECCOMP_RET_ALLOW)
}

/// Runs `body` if the test holds, and skips it otherwise.
fn when(test: u32, k: u32, body: &[sock_filter]) -> Vec<sock_filter> {
    let jump = sock_filter { code: (BPF_JMP | test) as u16, jt: 0, jf: body.len() as u8, k };
    [&[jump], body].concat()
}

/// Stops at `number` only if its argument has one of the bits of `mask`.
fn stop_if_set(number: c_long, argument: u32, mask: c_int) -> Vec<sock_filter> {
    let test = when(BPF_JSET, mask as u32, &[stop(NATIVE)]);
    when(BPF_JEQ, number as u32, &[&[load(16 + 8 * argument)], &test[..], &[allow()]].concat())
}

pub fn filter() -> Vec<sock_filter> {
    let mut foreign = vec![load(NUMBER)];
    foreign.extend(FOREIGN.iter().flat_map(|number| when(BPF_JEQ, *number, &[stop(FOREIGN_ABI)])));
    foreign.push(allow());
    let mut program = vec![load(ARCH)];
    program
        .push(sock_filter { jt: foreign.len() as u8, ..statement(BPF_JMP | BPF_JEQ, AUDIT_ARCH) });
    program.extend(foreign);

    program.push(load(NUMBER));
    program.extend(stop_if_set(SYS_mmap, 2, PROT_EXEC));
    // A leak checker starts its debugger like this.
    program.extend(stop_if_set(SYS_clone, 0, CLONE_UNTRACED));
    let wanted = (0..FIRST_UNKNOWN as u32).filter(|number| {
        syscalls::by_number(*number).is_some_and(|call| !call.has(capture::NEEDS_EXECUTE))
    });
    let watched = [SYS_ptrace, SYS_io_uring_setup, SYS_io_uring_enter].map(|number| number as u32);
    let port = (!super::sockets::can_be_copied()).then_some(SYS_getsockname as u32);
    for number in wanted.chain(watched).chain(port) {
        program.extend(when(BPF_JEQ, number, &[stop(NATIVE)]));
    }
    program.extend(when(BPF_JGE, FIRST_UNKNOWN as u32, &[stop(NATIVE)]));
    program.push(allow());
    program
}
