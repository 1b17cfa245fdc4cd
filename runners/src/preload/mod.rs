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
/// Keeps a program that only lists tests from changing anything.
const SEAL: &str = "seal-not-libasan.so";
const HELPER: &str = "rtrace-helper";
/// glibc's loader puts the processor's name in the place of this.
const PLATFORM: &str = "${PLATFORM}";
/// Another loader leaves it as it is.
const PLATFORMS_64: [&str; 4] = ["x86_64", "haswell", "xeon_phi", PLATFORM];
const PLATFORMS_32: [&str; 2] = ["i586", "i686"];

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
        if add(injection, LIBRARY, include_bytes!(concat!(env!("OUT_DIR"), "/preload.so")))? {
            write_library(injection, SEAL, include_bytes!(concat!(env!("OUT_DIR"), "/seal.so")))?;
        }
        Ok(())
    }
}

/// Preloads a library that asks a helper. Returns false if no program could load it.
pub(crate) fn add(injection: &mut Injection, name: &str, bytes: &[u8]) -> io::Result<bool> {
    let Some(library) = write_library(injection, name, bytes)? else { return Ok(false) };
    let helper = injection.folder().join(HELPER);
    if !helper.is_symlink() {
        symlink(std::env::current_exe()?, helper)?;
    }
    let theirs = injection.variable("LD_PRELOAD").map(Into::into);
    injection.set("LD_PRELOAD", after(theirs, for_any_program(&library)?));
    Ok(true)
}

/// A path at which a 32-bit program finds an empty library. Its loader would complain of the real one.
pub(crate) fn for_any_program(library: &Path) -> io::Result<PathBuf> {
    let name = library.file_name().ok_or(io::ErrorKind::InvalidInput)?;
    for link in PLATFORMS_64.map(|platform| library.with_file_name(platform)) {
        if !link.is_symlink() {
            symlink(".", link)?;
        }
    }
    for folder in PLATFORMS_32.map(|platform| library.with_file_name(platform)) {
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(name), include_bytes!(concat!(env!("OUT_DIR"), "/empty.so")))?;
    }
    Ok(library.with_file_name(PLATFORM).join(name))
}

/// The injection's folder, in a helper.
pub(crate) fn folder() -> PathBuf {
    let folder = wrapper::file("");
    folder.parent().filter(|_| folder.ends_with(PLATFORM)).unwrap_or(&folder).into()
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
        let warning = "tests get coarser IDs, because TMPDIR may not hold programs. Set it to a folder that may";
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

/// This process's `LD_PRELOAD`, less the plugins.
pub(crate) fn their_libraries() -> Option<OsString> {
    match additions::leftovers().find(|(name, _)| *name == "LD_PRELOAD") {
        Some((_, theirs)) => theirs,
        None => std::env::var_os("LD_PRELOAD"),
    }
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

    /// The same program with these words, without the plugins and without a say in the terminal.
    /// It ends early where it would change a file, or start another program.
    pub fn again(&self, words: &[BString]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(words.iter().skip(1).map(|word| OsStr::from_bytes(word)));
        additions::withdraw(&mut command).stdin(Stdio::null()).stderr(Stdio::null());
        command.env("LD_PRELOAD", after(their_libraries(), folder().join(SEAL)));
        command
    }
}
