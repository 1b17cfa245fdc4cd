//! The sources and headers that CMake writes itself as it configures.

use std::path::Path;

use hashbrown::HashSet;

use crate::shared::paths::has_name;

/// For precompiled headers, unity builds and `generate_export_header`.
const BY_CMAKE: &[u8] = b"cmake_pch.*|unity_*|*_export.h";

/// By their last names.
#[derive(Default)]
pub struct Written {
    pub names: HashSet<String>,
    /// These have other origins, as a copy has.
    pub copies: HashSet<String>,
}

impl Written {
    /// For a file in a build folder that no step of the build makes.
    pub fn has(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        // `FetchContent` unpacks each download there.
        let is_download = |folder: &Path| {
            has_name(folder, b"*-src") && folder.parent().is_some_and(|it| it.ends_with("_deps"))
        };
        !self.copies.contains(&*name) && (self.names.contains(&*name) || has_name(file, BY_CMAKE))
            || file.ancestors().any(is_download)
    }
}
