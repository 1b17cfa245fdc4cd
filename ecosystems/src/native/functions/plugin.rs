//! The library in `LD_PRELOAD` that reports which native functions run, at `--detail functions`.
//!
//! Unlike the runners' plugins it stays in the environment of tests, since their children run the
//! project's code too. So it has a folder of its own.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use bstr::ByteSlice;
use rtrace_tracer::Exec;

use super::table::Program;
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{self, Detail, Injection, RunOptions};
use crate::shared::preload;
use crate::shared::signs::Plugin;
use crate::shared::wrapper::{self, Wrapper};

pub struct Functions;

/// As for the other libraries, the name keeps AddressSanitizer content.
const LIBRARY: &str = "functions-not-libasan.so";
const HELPER: Wrapper =
    Wrapper { name: "functions", serve: |call| i32::from(serve(&call.words).is_none()) };

/// Whether a process starts with the library.
pub fn has_breakpoints(exec: &Exec) -> bool {
    exec.variable("LD_PRELOAD").is_some_and(|libraries| libraries.contains_str(LIBRARY))
}

impl Runner for Functions {
    fn wrappers(&self) -> &'static [Wrapper] {
        &[HELPER]
    }

    fn plugin(&self) -> Option<Plugin> {
        let signs = b"ctest|cargo|CMakeLists.txt|Cargo.toml|*.c|*.cc|*.cpp|*.cxx|*.rs";
        Some(Plugin { name: "functions", signs })
    }

    fn inject(&self, injection: &mut Injection, options: RunOptions) -> io::Result<()> {
        // A run further out has a library of its own, and two would undo each other.
        let libraries = injection.variable("LD_PRELOAD").unwrap_or_default().as_bytes();
        if options.detail != Some(Detail::Functions) || libraries.contains_str(LIBRARY) {
            return Ok(());
        }
        let readable = PermissionsExt::from_mode(0o755);
        let folder = tempfile::Builder::new().prefix(".rtrace.").permissions(readable).tempdir()?;
        let (bytes, library) = (
            include_bytes!(concat!(env!("OUT_DIR"), "/functions.so")),
            folder.path().join(LIBRARY),
        );
        let Some(library) = preload::write_library(injection, library, bytes)? else {
            return Ok(());
        };
        std::fs::write(folder.path().join(injection::ROOT), options.root.as_os_str().as_bytes())?;
        symlink(std::env::current_exe()?, folder.path().join(HELPER.file_name()))?;
        let theirs = injection.variable("LD_PRELOAD").map(Into::into);
        injection.set("LD_PRELOAD", preload::after(theirs, preload::for_any_program(&library)?));
        injection.keep(folder);
        Ok(())
    }
}

/// Writes the table of a program. An empty file says that it has none.
fn serve(words: &[OsString]) -> Option<()> {
    let [program, table] = words else { return None };
    let root = wrapper::place(injection::ROOT).ok()?;
    let bytes = Program::read(program.as_ref(), &root, |program| program.table());
    let draft = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o644))
        .tempfile_in(Path::new(table).parent()?)
        .ok()?;
    std::fs::write(&draft, bytes.unwrap_or_default()).ok()?;
    draft.persist(table).ok().map(drop)
}
