//! The library in `LD_PRELOAD` that is the plugin of CTest and GoogleTest.
//!
//! Nothing else reaches them: make starts ctest by its full path, and GoogleTest is part of each
//! test program. Only a C or C++ project gets the library, and it withdraws from inside tests.

mod reply;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::{BString, ByteSlice};
use nix::unistd::{AccessFlags, access};
use object::{Object, ObjectSection, ReadCache};
use rtrace_tracer::Exec;

pub(crate) use self::reply::Reply;
use crate::{Injection, Occasion, Plugin, Role, Runner, additions, file_name, injection, wrapper};

pub(crate) struct Preload;

/// AddressSanitizer refuses to start unless the first library has `libasan.so` in its name.
const LIBRARY: &str = "not-libasan.so";
const HELPER: &str = "rtrace-helper";

impl Runner for Preload {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        (file_name(&exec.lookup.name) == HELPER.as_bytes()).then_some(Role::Discovery)
    }

    fn plugin(&self) -> Option<Plugin> {
        let signs = b"ctest|CMakeLists.txt|CTestTestfile.cmake|*.cc|*.cpp|*.cxx|--gtest_*";
        Some(Plugin { name: "native", signs })
    }

    fn inject(&self, injection: &mut Injection, _: Occasion) -> io::Result<()> {
        // This is about a run further out.
        injection.unset(crate::ctest::VARIABLE);
        let bytes = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
        let Some(library) = write_library(injection, LIBRARY, bytes)? else { return Ok(()) };
        symlink(std::env::current_exe()?, injection.folder().join(HELPER))?;
        injection
            .set("LD_PRELOAD", after(injection.variable("LD_PRELOAD").map(Into::into), library));
        Ok(())
    }
}

/// `None` if no program could load it from there.
pub(crate) fn write_library(
    injection: &mut Injection,
    name: impl AsRef<Path>,
    bytes: &[u8],
) -> io::Result<Option<PathBuf>> {
    let library = injection.write(name, bytes)?;
    std::fs::set_permissions(&library, PermissionsExt::from_mode(0o755))?;
    if access(&library, AccessFlags::X_OK).is_err() {
        let warning = "native tests get coarser IDs, because TMPDIR may not hold programs. Set it to a folder that may";
        injection.warnings.push(warning.into());
        return Ok(None);
    }
    Ok(Some(library))
}

/// A value for `LD_PRELOAD`. A sanitizer's library must stay first.
pub(crate) fn after(theirs: Option<OsString>, library: PathBuf) -> OsString {
    let theirs = theirs.filter(|theirs| !theirs.is_empty());
    Vec::from_iter(theirs.into_iter().chain([library.into()])).join(":".as_ref())
}

/// Whether a section of an ELF program holds a text.
pub(crate) fn holds(program: &Path, section: &str, text: &str) -> bool {
    let Ok(data) = std::fs::File::open(program).map(ReadCache::new) else { return false };
    let Ok(elf) = object::File::parse(&data) else { return false };
    let contents = elf.section_by_name(section).and_then(|section| section.data().ok());
    contents.is_some_and(|contents| contents.contains_str(text))
}

/// The process whose library has started this one as a helper.
pub(crate) struct Asker {
    pub program: PathBuf,
    pub words: Vec<BString>,
    /// The project's root, which IDs and definitions leave out.
    pub root: PathBuf,
}

impl Asker {
    /// Answers with `answer`. Any failure leaves the runner to go on without a plugin.
    pub fn serve(arguments: Vec<OsString>, answer: fn(&Self, &mut Reply) -> io::Result<()>) -> i32 {
        let [program, words @ ..] = arguments.as_slice() else { return 1 };
        let mut reply = Reply::default();
        let answered = wrapper::place(injection::ROOT).and_then(|root| {
            answer(
                &Self { program: program.into(), words: wrapper::words(words), root },
                &mut reply,
            )
        });
        i32::from(answered.and_then(|()| reply.send()).is_err())
    }

    /// The same program with these words, without the library and without a say in the terminal.
    pub fn again(&self, words: &[BString]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(words.iter().skip(1).map(|word| OsStr::from_bytes(word)));
        additions::withdraw(&mut command).stdin(Stdio::null()).stderr(Stdio::null());
        command
    }
}
