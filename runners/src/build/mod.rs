//! Build tools and compilers. Without them, a test would inherit every source that the command
//! compiled before it. A tool that is not named here only makes manifests wider.

use bstr::ByteSlice;
use rtrace_tracer::Exec;

use crate::{Role, Runner, Steps, file_name};

pub(crate) struct Build;

const COMPILERS: &str =
    "cc c++ gcc g++ clang clang++ as ld ld.lld ar ranlib rustc javac jar ccache cp";

impl Runner for Build {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let name = file_name(&exec.lookup.name).to_str().ok()?;
        match name {
            "make" | "gmake" => Some(Role::BuildTool(Steps::Uncaptured)),
            // What it looks at is gone before it has a fingerprint, and with -f makes no difference.
            "rm" if exec.arguments.iter().any(|it| it.starts_with(b"-") && it.contains(&b'f')) => {
                Some(Role::Discovery)
            }
            "ninja" => Some(Role::BuildTool(Steps::All)),
            "cargo" | "cargo-nextest" => Some(Role::BuildTool(Steps::OnlyCompilers)),
            _ => {
                // As in `x86_64-linux-gnu-gcc-12`.
                let name =
                    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '.');
                let name = name.rsplit('-').next()?;
                COMPILERS.split(' ').any(|compiler| compiler == name).then_some(Role::BuildStep)
            }
        }
    }
}

/// Whether a build tool reads a file of this name only to learn what is up to date.
pub fn is_build_record(name: &[u8]) -> bool {
    name.ends_with(b".d") || name.starts_with(b"compiler_depend.")
}

/// Whether cargo looks for this name only to find a package's targets, or its description.
pub fn is_cargo_target_name(name: &[u8]) -> bool {
    matches!(name, b"tests" | b"benches" | b"examples" | b"bin" | b"main.rs" | b"lib.rs")
        || name.starts_with(b"README")
}
