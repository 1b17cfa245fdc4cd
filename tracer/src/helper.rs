//! rtrace's helper processes. The two that trace send a greeting over a socket, and then chunks.
//!
//! The loader holds the probes for `--sudo`. The ptrace helper is a process of its own so that the
//! tests go on while rtrace is stopped, and so that its exit lets go of whatever they leave behind.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::process::{Command, Stdio};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::socket::{getsockopt, sockopt};
use nix::unistd::Pid;

use crate::ebpf::Probes;
use crate::error::{During, Error};
use crate::helper_command::{CLOSER, LOADER, PTRACE, WAKER, command};
use crate::stream::Chunk;
use crate::sys::privilege::drop_privileges;
use crate::{job, ptrace, sys};

/// Does a helper's work and exits, if this process was started as one. Call it first in `main`.
pub fn serve_if_helper() {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).take(4).collect();
    let words: Option<Vec<&str>> = arguments.iter().map(|word| word.to_str()).collect();
    let served = match words.as_deref() {
        Some([LOADER, socket, ring_bytes]) => serve_probes(socket, ring_bytes),
        Some([PTRACE]) => serve_ptrace(),
        Some([CLOSER]) => serve_closer(),
        Some([WAKER, command]) => serve_waker(command),
        _ => return,
    };
    std::process::exit(i32::from(served.is_err()));
}

/// A helper's first words: a number, or why it cannot work.
fn greet(socket: &UnixStream, greeting: Result<u64, String>) -> io::Result<()> {
    let text = greeting.map_or_else(|why| format!("!{why}"), |number| number.to_string());
    Chunk(text.into_bytes()).send(socket)
}

fn hear_greeting(socket: &UnixStream) -> Result<u64, String> {
    let chunk = Chunk::receive(socket).map_err(|error| error.to_string())?;
    let text = String::from_utf8_lossy(&chunk.0);
    text.parse().map_err(|_| text.trim_start_matches('!').to_owned())
}

/// Starts the loader under sudo. Returns its socket and the token that enrols the command.
pub fn start_loader(ring_bytes: u32) -> Result<(UnixStream, u64), Error> {
    let start = || -> io::Result<UnixStream> {
        let name = format!("rtrace-{:x}", getrandom::u64().unwrap_or(std::process::id().into()));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        let mut sudo = Command::new("sudo");
        sudo.arg("--").arg(std::env::current_exe()?).args([LOADER, &name, &ring_bytes.to_string()]);
        let status = sudo.stdin(Stdio::null()).stdout(Stdio::null()).status();
        let status =
            status.map_err(|error| io::Error::other(format!("cannot run sudo: {error}")))?;
        let mut wait = [PollFd::new(listener.as_fd(), PollFlags::POLLIN)];
        if !status.success() || poll(&mut wait, 0u8)? == 0 {
            return Err(io::Error::other(format!("sudo ended with {status}")));
        }
        let (socket, _) = listener.accept()?;
        if getsockopt(&socket, sockopt::PeerCredentials)?.uid() != 0 {
            return Err(io::Error::other("another user answered in its place"));
        }
        Ok(socket)
    };
    let socket = start().map_err(|error| Error::Loader(error.to_string()))?;
    let token = hear_greeting(&socket).map_err(Error::Loader)?;
    Ok((socket, token))
}

fn serve_probes(name: &str, ring_bytes: &str) -> io::Result<()> {
    // File capabilities must not hand a user the raw records, or the token.
    if !nix::unistd::getuid().is_root() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    sys::close_inherited();
    let socket = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    // A sudo that stayed would take over the terminal, and the command's input with it.
    sys::detach()?;
    let probes = Probes::attach(ring_bytes.parse().map_err(io::Error::other)?);
    match drop_privileges().and(probes) {
        Ok(mut probes) => {
            greet(&socket, Ok(probes.enrol_token))?;
            probes.drain(socket.as_fd(), |chunk| chunk.send(&socket).is_ok());
            Chunk::default().send(&socket)
        }
        Err(error) => greet(&socket, Err(error.to_string())),
    }
}

fn serve_closer() -> io::Result<()> {
    drop_privileges().map_err(io::Error::other)?;
    sys::close_inherited();
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

fn serve_waker(command: &str) -> io::Result<()> {
    drop_privileges().map_err(io::Error::other)?;
    sys::close_inherited();
    job::serve_waker(Pid::from_raw(command.parse().map_err(io::Error::other)?))
}

pub struct PtraceHelper {
    pub pid: Pid,
    pub socket: UnixStream,
}

impl PtraceHelper {
    pub fn start() -> Result<Self, Error> {
        let (socket, theirs) = UnixStream::pair().during("make a socket")?;
        // It is not waited for, since it may have a daemon's leak check to see through.
        let child = command(PTRACE).stdin(OwnedFd::from(theirs)).spawn();
        let child = child.during("start the ptrace helper")?;
        Ok(Self { pid: Pid::from_raw(child.id() as i32), socket })
    }

    pub fn seize(&mut self, command: Pid) -> Result<(), Error> {
        let asked = self.socket.write_all(&command.as_raw().to_ne_bytes());
        asked.during("reach the ptrace helper")?;
        hear_greeting(&self.socket).map(drop).map_err(Error::NoPtrace)
    }
}

fn serve_ptrace() -> io::Result<()> {
    drop_privileges().map_err(io::Error::other)?;
    sys::close_inherited();
    // Ctrl-C and a kill of the process group are for the command, whose end is still to be recorded.
    nix::unistd::setsid()?;
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut command = [0; 4];
    io::Read::read_exact(&mut socket, &mut command)?;
    let command = Pid::from_raw(i32::from_ne_bytes(command));
    let seized = ptrace::seize(command);
    greet(&socket, seized.map(|()| 0).map_err(|error| error.desc().to_owned()))?;
    seized?;
    ptrace::follow(command, socket)
}
