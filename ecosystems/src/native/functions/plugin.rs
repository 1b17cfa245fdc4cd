//! The library in `LD_PRELOAD` that reports which native functions run, and what tests leave in memory.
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

use super::{debug, table};
use crate::native::folders::is_build_of;
use crate::native::machine::Parts;
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{self, Detail, Injection, RunOptions};
use crate::shared::signs::Plugin;
use crate::shared::wrapper::{self, Wrapper};
use crate::shared::{preload, selection};

pub struct Functions;

const BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/functions.so"));
/// As for the other libraries, the name keeps AddressSanitizer content.
const LIBRARY: &str = "functions-not-libasan.so";
/// The folder of the library starts with this if the functions of the sources are wanted too.
const WITH_SOURCES: &str = ".rtrace.sources.";
/// A package manager fills a folder that has one of these names, or holds one of the second.
const INSTALLED: [&[&str]; 2] = [&["site-packages", "node_modules"], &["pyvenv.cfg", "conda-meta"]];
const HELPER: Wrapper =
    Wrapper { name: "functions", serve: |call| i32::from(serve(&call.words).is_none()) };

/// If a process starts with the library, whether the functions of the sources are wanted too.
pub fn breakpoints_of(exec: &Exec) -> Option<bool> {
    let libraries = exec.variable("LD_PRELOAD").filter(|it| it.contains_str(LIBRARY))?;
    Some(libraries.contains_str(WITH_SOURCES))
}

impl Runner for Functions {
    fn wrappers(&self) -> &'static [Wrapper] {
        &[HELPER]
    }

    fn plugin(&self) -> Option<Plugin> {
        let signs = b"ctest|cargo|meson|CMakeLists.txt|Cargo.toml|*.c|*.cc|*.cpp|*.cxx|*.rs";
        Some(Plugin { name: "functions", signs })
    }

    fn inject(&self, injection: &mut Injection, options: RunOptions) -> io::Result<()> {
        // A run further out has a library of its own, and two would undo each other.
        let libraries = injection.variable("LD_PRELOAD").unwrap_or_default().as_bytes();
        let effects = injection.folder().join(selection::EFFECTS);
        let prefix = match options.detail {
            _ if libraries.contains_str(LIBRARY) => return Ok(()),
            Some(Detail::Functions) => WITH_SOURCES,
            Some(Detail::Usual) => ".rtrace.",
            None if options.selection.is_some_and(|it| it.shares_memory) && effects.exists() => {
                ".rtrace."
            }
            _ => return Ok(()),
        };
        let readable = PermissionsExt::from_mode(0o755);
        let folder = tempfile::Builder::new().prefix(prefix).permissions(readable).tempdir()?;
        let library = folder.path().join(LIBRARY);
        let Some(library) = preload::write_library(injection, library, BYTES)? else {
            return Ok(());
        };
        std::fs::write(folder.path().join(injection::ROOT), options.root.as_os_str().as_bytes())?;
        symlink(std::env::current_exe()?, folder.path().join(HELPER.file_name()))?;
        symlink(effects, folder.path().join(selection::EFFECTS))?;
        let theirs = injection.variable("LD_PRELOAD").map(Into::into);
        injection.set("LD_PRELOAD", preload::after(theirs, preload::for_any_program(&library)?));
        injection.keep(folder);
        Ok(())
    }
}

fn is_own(program: &Path, root: &Path) -> bool {
    let [names, signs] = INSTALLED;
    let is_installed = |folder: &Path| {
        names.iter().any(|it| folder.ends_with(it))
            || signs.iter().any(|it| folder.join(it).exists())
    };
    let folders = || program.ancestors().skip(1);
    // Toolchains lie there, and their debug information is large.
    let is_hidden = program.as_os_str().as_bytes().contains_str("/.")
        && !folders().any(|it| it.join("CACHEDIR.TAG").exists());
    program.starts_with(root) && !folders().take_while(|it| *it != root).any(is_installed)
        || folders().any(|folder| is_build_of(folder, root))
        || (program.starts_with(root) || !is_hidden)
            && debug::read(program, |dwarf| debug::has_unit_in(dwarf, root)) == Some(true)
}

/// Writes the table of a program. An empty file says that it has none.
fn serve(words: &[OsString]) -> Option<()> {
    let [program, table] = words else { return None };
    let root = wrapper::place(injection::ROOT).ok()?;
    let program = Path::new(program).canonicalize().ok()?;
    let parts = is_own(&program, &root).then(|| Parts::read(&program, &root)).flatten();
    let bytes = parts.as_ref().and_then(table::table);
    let draft = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o644))
        .tempfile_in(Path::new(table).parent()?)
        .ok()?;
    std::fs::write(&draft, bytes.unwrap_or_default()).ok()?;
    draft.persist(table).ok().map(drop)
}
