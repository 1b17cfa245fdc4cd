//! What a build's own scripts read or looked for as they chose its steps.

mod cmake;
mod cmake_syntax;
mod make;
mod values;
mod written;

use std::path::{Path, PathBuf};

use rtrace_collector::{Checkout, Inputs};

pub use self::cmake::read as cmake;
pub use self::make::read as make;
pub use self::written::Written;
use super::shell;
use crate::shared::paths::{has_name, join, text_of};

const BUILD_FILES: &[u8] = b"Makefile|makefile|GNUmakefile|Makefile.*|*.mk|CMakeLists.txt|*.cmake|\
CMakePresets.json|meson.build|meson_options.txt|meson.options|*.wrap|configure|configure.ac|*.in|\
*.gn|*.gni|*.ld|*.lds|*.map";

/// One build may start another, so all of these count for each.
pub fn build_files(checkout: &Checkout) -> Inputs {
    let configures = |file: &Path| {
        file.parent() == Some(checkout.root())
            && has_name(file, b"*.sh")
            && text_of(file).is_some_and(|text| text.contains("cmake ") || text.contains("meson "))
    };
    let files = checkout.files().filter(|file| has_name(file, BUILD_FILES) || configures(file));
    Inputs { build_files: files.cloned().collect(), ..Inputs::default() }
}

/// `read` are the files that would make Meson configure the build again. It has no globs.
pub fn meson(checkout: &Checkout, read: &[PathBuf], inputs: &mut Inputs) {
    for file in read.iter().filter(|file| checkout.owns(file) && file.is_file()) {
        inputs.build_files.push(file.clone());
        let text = text_of(file).filter(|_| has_name(file, b"meson.build")).unwrap_or_default();
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let text = Vec::from_iter(lines).join("\n");
        // The first argument of each call, if it is a plain string.
        let calls = |name| {
            text.split(name).skip(1).map(|rest: &str| {
                let (value, after) = rest.trim_start().strip_prefix('\'')?.split_once('\'')?;
                after.trim_start().starts_with([',', ')']).then_some(value)
            })
        };
        let is_query = |program: Option<&str>| {
            program.is_some_and(|it| shell::is_query(&[it.into()]) && !it.contains('/'))
        };
        let looks = [".exists(", ".is_file(", ".is_dir(", ".is_symlink(", ".hash(", ".size("];
        let looks = Vec::from_iter(looks.into_iter().flat_map(calls));
        let searches = text.contains("find_library(") && text.contains("dirs");
        if searches || looks.contains(&None) || !calls("run_command(").all(is_query) {
            inputs.add_opaque_step(checkout, &text);
        }
        let folder = file.parent().unwrap_or(file);
        inputs.build_files.extend(looks.into_iter().flatten().map(|name| join(folder, name)));
        if ["has_header", "check_header"].iter().any(|call| text.contains(call))
            && text.contains("include_directories")
        {
            let names = calls("has_header(").chain(calls("check_header(")).flatten();
            let folders = std::collections::BTreeSet::from_iter(
                checkout.files().flat_map(|it| it.ancestors().skip(1)),
            );
            let is_named = |it: &&&Path| {
                **it == folder
                    || it.file_name().is_some_and(|name| text.contains(&*name.to_string_lossy()))
            };
            let folders = Vec::from_iter(
                folders.iter().filter(|it| it.starts_with(checkout.root())).filter(is_named),
            );
            inputs
                .probes
                .extend(names.flat_map(|name| folders.iter().map(move |it| join(it, name))));
        }
    }
}
