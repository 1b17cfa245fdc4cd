//! Starts a command and yields one ordered stream of what its process tree does to files.
//!
//! Both backends write the same records, and one decoder turns those into [`Event`]s. This crate
//! knows nothing of tests. It is internal to rtrace and has no stable API.

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("rtrace runs on Linux on x86-64 and arm64");

mod account;
mod calls;
mod clock;
mod command;
mod decode;
mod decoder_state;
mod ebpf;
mod error;
mod event;
mod helper;
mod helper_command;
mod job;
mod machine;
mod processor;
mod ptrace;
mod session;
mod socket_calls;
mod sockets;
mod stream;
mod sys;
mod syscalls;
mod untraced;
mod view;

pub use command::Command;
pub use ebpf::btf::BTF_PATH;
pub use error::Error;
pub use event::*;
pub use helper::serve_if_helper;
pub use machine::Machine;
pub use processor::LOADERS;
pub use session::{Backend, Ended, Events, Options, Ready, Running, Tracer};
pub use sys::privilege::drop_privileges;
pub use sys::signals::die_by;
pub use untraced::Untraced;
pub use view::{Place, View};
