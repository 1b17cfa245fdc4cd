//! Build folders.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;

/// A build folder of CMake, Meson or autoconf has a file that names its sources' folder.
pub fn is_build_of(folder: &Path, root: &Path) -> bool {
    ["CMakeCache.txt", "meson-info/meson-info.json", "config.status"].iter().any(|sign| {
        std::fs::read(folder.join(sign))
            .is_ok_and(|text| text.contains_str(root.as_os_str().as_bytes()))
    })
}
