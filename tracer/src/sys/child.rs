//! The command's process: forked, parked until the tracer is proven, and only then run.

use std::ffi::{CString, OsString, c_char};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{ForkResult, Pid, fork};

use super::signals::Inherited;
use crate::command::Command;

/// How the child comes under the tracer.
pub enum Enrolment {
    Token(u64),
    Tracer(Pid),
}

/// A child that has not run the command yet. Dropping it kills it.
pub struct Parked {
    pub pid: Pid,
    channel: UnixStream,
    released: bool,
}

impl Parked {
    /// Returns once a tracer may attach.
    pub fn fork(command: &Command, enrolment: Enrolment, signals: &Inherited) -> io::Result<Self> {
        let arguments = Strings::new(command.arguments.iter().cloned())?;
        let environment =
            Strings::new(command.environment.iter().map(|(name, value)| {
                OsString::from_iter([name.as_os_str(), "=".as_ref(), value])
            }))?;
        let (channel, theirs) = UnixStream::pair()?;
        // SAFETY: the child neither allocates nor takes a lock before it execs or exits.
        match unsafe { fork() }? {
            ForkResult::Child => {
                drop(channel);
                park(theirs.as_raw_fd(), &enrolment, signals, &arguments, &environment)
            }
            ForkResult::Parent { child } => {
                drop(theirs);
                let mut parked = Self { pid: child, channel, released: false };
                parked.answer()?;
                Ok(parked)
            }
        }
    }

    /// Has the child enrol, and then look at its working folder for the self-check.
    pub fn enrol(&mut self) -> io::Result<()> {
        self.channel.write_all(&[1])?;
        self.answer()
    }

    /// Runs the command. The error is that of the exec.
    pub fn release(mut self) -> io::Result<Pid> {
        self.channel.write_all(&[1])?;
        match self.answer() {
            Err(error) if error.raw_os_error().is_some() => Err(error),
            // A successful exec closes the channel.
            _ => {
                self.released = true;
                Ok(self.pid)
            }
        }
    }

    fn answer(&mut self) -> io::Result<()> {
        let mut error = [0; 4];
        self.channel.read_exact(&mut error)?;
        match i32::from_ne_bytes(error) {
            0 => Ok(()),
            error => Err(io::Error::from_raw_os_error(error)),
        }
    }
}

impl Drop for Parked {
    fn drop(&mut self) {
        if !self.released {
            let _ = kill(self.pid, Signal::SIGKILL);
            let _ = nix::sys::wait::waitpid(self.pid, None);
        }
    }
}

/// An array of C strings, as exec takes it.
struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    fn new(strings: impl Iterator<Item = OsString>) -> io::Result<Self> {
        let owned: Vec<_> =
            strings.map(|s| CString::new(s.into_vec())).collect::<Result<_, _>>()?;
        let pointers = owned.iter().map(|s| s.as_ptr()).chain([std::ptr::null()]).collect();
        Ok(Self { pointers, _owned: owned })
    }
}

fn park(
    channel: RawFd,
    enrolment: &Enrolment,
    signals: &Inherited,
    arguments: &Strings,
    environment: &Strings,
) -> ! {
    // SAFETY: plain syscalls, on memory that outlives them.
    unsafe {
        let answer = |error: i32| {
            libc::write(channel, (&raw const error).cast(), 4);
            if error != 0 || libc::read(channel, [0u8].as_mut_ptr().cast(), 1) != 1 {
                libc::_exit(125);
            }
        };
        if let Enrolment::Tracer(tracer) = enrolment {
            libc::prctl(libc::PR_SET_DUMPABLE, 1);
            // Yama otherwise lets only an ancestor attach.
            libc::prctl(libc::PR_SET_PTRACER, libc::c_long::from(tracer.as_raw()));
        }
        answer(0);
        if let Enrolment::Token(token) = enrolment {
            super::handshake(*token);
        }
        libc::access(c".".as_ptr(), libc::F_OK);
        answer(0);
        signals.restore();
        let arguments = arguments.pointers.as_ptr();
        libc::execvpe(*arguments, arguments, environment.pointers.as_ptr());
        answer(Errno::last_raw());
        libc::_exit(125)
    }
}
