//! The makefiles and shell scripts that may have made a file.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_collector::{Checkout, Inputs};

use super::headers::SearchPath;
use super::scripts::{self, Written};
use crate::shared::paths::{has_name, join, text_of};

pub struct Configuration {
    pub inputs: Rc<Inputs>,
    pub search: SearchPath,
    pub written: Written,
    /// A `%` stands for any text.
    targets: Vec<PathBuf>,
}

/// By the folders in which they ran.
#[derive(Default)]
pub struct Makefiles(HashMap<BTreeSet<PathBuf>, Configuration>);

pub fn cmake_folder(file: &Path) -> Option<&Path> {
    file.ancestors().skip(1).find(|folder| folder.join("CMakeCache.txt").exists())
}

impl Makefiles {
    /// Those of the CMake build that the file is in, or else those in and above the `near` folders.
    pub fn around<'a>(
        &mut self,
        file: &Path,
        near: impl Iterator<Item = &'a Path>,
        checkout: &Checkout,
    ) -> &Configuration {
        let above = near.flat_map(Path::ancestors).filter(|it| it.starts_with(checkout.root()));
        let folders = match cmake_folder(file) {
            Some(folder) => BTreeSet::from([folder.into()]),
            None => above.map(Into::into).collect(),
        };
        self.0.entry(folders).or_insert_with_key(|folders| Configuration::read(folders, checkout))
    }

    /// For a file that no compiler made, if some rule is for it. A rule's recipe may read anything.
    pub fn inputs_of_target(&mut self, file: &Path, checkout: &Checkout) -> Option<Inputs> {
        let has_makefile = |folder: &&Path| {
            ["Makefile", "makefile", "GNUmakefile"].iter().any(|it| folder.join(it).is_file())
        };
        let folders = Vec::from_iter(file.ancestors().skip(1).filter(has_makefile));
        let found = self.around(file, folders.first().into_iter().copied(), checkout);
        let is_it = |target: &PathBuf| {
            let (target, file) = (target.as_os_str().as_bytes(), file.as_os_str().as_bytes());
            match (target.split_once_str("%"), target.rsplit_once_str("%")) {
                (Some((start, _)), Some((_, end))) => {
                    file.starts_with(start) && file.ends_with(end)
                }
                _ => file == target,
            }
        };
        found.targets.iter().any(is_it).then_some(())?;
        let mut inputs = Inputs { configuration: Some(found.inputs.clone()), ..Inputs::default() };
        let texts = found.inputs.build_files.iter().filter_map(|file| text_of(file));
        inputs.add_opaque_step(checkout, &String::from_iter(texts));
        Some(inputs)
    }
}

impl Configuration {
    fn read(folders: &BTreeSet<PathBuf>, checkout: &Checkout) -> Self {
        let (mut inputs, mut search, mut targets) =
            (Inputs::default(), SearchPath::default(), Vec::new());
        let mut written = Written::default();
        if !folders.is_empty() {
            inputs = scripts::build_files(checkout);
        }
        for folder in folders {
            if folder.join("CMakeCache.txt").exists() {
                written = scripts::cmake(checkout, folder, &cmake_inputs(folder), &mut inputs);
                let rules =
                    text_of(&folder.join("CMakeFiles/CMakeRuleHashes.txt")).unwrap_or_default();
                targets.extend(
                    rules.lines().filter_map(|it| Some(join(folder, it.split_once(' ')?.1))),
                );
                continue;
            }
            let compiles = |it: &Path| {
                text_of(it).is_some_and(|it| it.contains(" -MD") || it.contains(" -MM"))
            };
            let is_script = |it: &PathBuf| {
                has_name(it, b"Makefile|makefile|GNUmakefile")
                    || has_name(it, b"*.sh") && compiles(it)
            };
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let found = Vec::from_iter(entries.map(|it| it.path()).filter(is_script));
            if found.iter().any(|it| !checkout.owns(it)) {
                inputs.add_opaque_step(checkout, "");
            }
            let more = scripts::make(checkout, folder, found, &mut inputs);
            search
                .plain
                .extend([more.search.quoted, more.search.plain, more.search.system].concat());
            search.forced.extend(more.search.forced);
            targets.extend(more.targets);
        }
        // A rule of the build may write a file of the same name.
        written
            .copies
            .extend(targets.iter().filter_map(|it| Some(it.file_name()?.to_string_lossy().into())));
        Self { inputs: inputs.into(), search, written, targets }
    }
}

/// What would make CMake write its makefiles again.
fn cmake_inputs(build: &Path) -> Vec<PathBuf> {
    let text = text_of(&build.join("CMakeFiles/Makefile.cmake")).unwrap_or_default();
    let list = text.split_once("set(CMAKE_MAKEFILE_DEPENDS").unwrap_or_default().1;
    let names = list.lines().skip(1).map_while(|it| it.trim().strip_prefix('"')?.strip_suffix('"'));
    names.map(|name| join(build, name)).collect()
}
