//! The names that a program shares with the libraries that it needs.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use hashbrown::HashMap;
use object::{Object, ObjectSymbol, ReadCache};

use super::image::{Elf, Image};
use crate::shared::paths::library_folders;

/// Each name that a library defines or needs, with whether it defines it.
pub type Names = Arc<HashMap<String, bool>>;

/// Each needed library's own name, and its names if it is found.
pub fn needed_by<'a>(image: &'a Image, program: &Path) -> Vec<(&'a str, Option<Names>)> {
    let here = program.parent().unwrap_or(program).to_string_lossy();
    let given = image.run_path.replace("${ORIGIN}", &here).replace("$ORIGIN", &here);
    let given = given.split(':').filter(|it| !it.is_empty()).map(PathBuf::from);
    let folders = Vec::from_iter(given.chain(library_folders()).chain([here.into_owned().into()]));
    let find = |name: &String| folders.iter().find_map(|folder| names(&folder.join(name)));
    image.needed.iter().map(|name| (name.as_str(), find(name))).collect()
}

fn names(library: &Path) -> Option<Names> {
    type Known = HashMap<(PathBuf, std::time::SystemTime), Option<Names>>;
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let read = || {
        let data = ReadCache::new(File::open(library).ok()?);
        let elf = Elf::parse(&data).ok()?;
        let all = elf
            .dynamic_symbols()
            .filter_map(|it| Some((it.name().ok()?.into(), !it.is_undefined())));
        Some(Arc::new(all.collect()))
    };
    let key = (library.into(), library.metadata().ok()?.modified().ok()?);
    KNOWN.lock().ok()?.entry(key).or_insert_with(read).clone()
}
