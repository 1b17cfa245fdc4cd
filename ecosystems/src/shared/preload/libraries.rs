//! Putting libraries into `LD_PRELOAD`.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use nix::unistd::{AccessFlags, access};
use object::{Object, ObjectSection, ReadCache};

use crate::shared::additions::{self, Addition};
use crate::shared::injection::Injection;
use crate::shared::processor::PROCESSOR;
use crate::shared::wrapper;

pub const ADDITION: Addition = Addition::beside("LD_PRELOAD", ":");
/// The one library that takes itself out of the environment. AddressSanitizer refuses to start unless
/// the first library has `libasan.so` in its name.
pub const NATIVE_LIBRARY: &str = "not-libasan.so";
pub const HELPER: &str = "rtrace-helper";
/// glibc's loader puts the processor's name in the place of this. Another leaves it as it is.
const PLATFORM: &str = "${PLATFORM}";

/// Preloads a library that asks a helper. Returns false if no program could load it.
pub fn add(injection: &mut Injection, name: &str, bytes: &[u8]) -> io::Result<bool> {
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
pub fn for_any_program(library: &Path) -> io::Result<PathBuf> {
    let name = library.file_name().ok_or(io::ErrorKind::InvalidInput)?;
    let [own, foreign] = PROCESSOR.platforms;
    for link in own.iter().chain([&PLATFORM]).map(|platform| library.with_file_name(platform)) {
        if !link.is_symlink() {
            symlink(".", link)?;
        }
    }
    for folder in foreign.iter().map(|platform| library.with_file_name(platform)) {
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join(name), include_bytes!(concat!(env!("OUT_DIR"), "/empty.so")))?;
    }
    Ok(library.with_file_name(PLATFORM).join(name))
}

/// The injection's folder, in a helper.
pub fn folder() -> PathBuf {
    let folder = wrapper::file("");
    folder.parent().filter(|_| folder.ends_with(PLATFORM)).unwrap_or(&folder).into()
}

/// `None` if no program could load it from there.
pub fn write_library(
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
pub fn after(theirs: Option<OsString>, library: PathBuf) -> OsString {
    let theirs = theirs.filter(|theirs| !theirs.is_empty());
    Vec::from_iter(theirs.into_iter().chain([library.into()])).join(":".as_ref())
}

/// This process's `LD_PRELOAD`, less the plugins.
pub fn their_libraries() -> Option<OsString> {
    match additions::split("LD_PRELOAD", ":", |_| false) {
        Some((_, theirs)) => (!theirs.is_empty()).then(|| OsString::from_vec(theirs)),
        None => std::env::var_os("LD_PRELOAD"),
    }
}

/// Whether a section of an ELF program holds a text.
pub fn holds(program: &Path, section: &str, text: &str) -> bool {
    let Ok(data) = std::fs::File::open(program).map(ReadCache::new) else { return false };
    let Ok(elf) = object::File::parse(&data) else { return false };
    let contents = elf.section_by_name(section).and_then(|section| section.data().ok());
    contents.is_some_and(|contents| contents.contains_str(text))
}
