//! From a linked program or library to the `.d` files of its objects, through its symbols.
//!
//! A `.d` file says nothing of the link. But a binary names each source that went into it, so it
//! also shows when some object has no `.d` file, and the origin would be incomplete.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};

use super::{Inputs, depfile};

/// The sources of the C runtime's own start-up objects.
const RUNTIME: [&str; 10] = [
    "",
    "crtstuff.c",
    "Scrt1.o",
    "crt1.o",
    "crti.o",
    "crtn.o",
    "init.c",
    "abi-note.c",
    "elf-init.c",
    "static-reloc.c",
];

#[derive(Default)]
struct Symbols {
    sources: HashSet<Box<[u8]>>,
    globals: HashSet<Box<[u8]>>,
}

fn symbols(path: &Path) -> Option<Symbols> {
    let bytes = std::fs::read(path).ok()?;
    let mut found = Symbols::default();
    for symbol in ElfFile64::<Endianness>::parse(bytes.as_slice()).ok()?.symbols() {
        let name = symbol.name_bytes().ok()?;
        if symbol.kind() == SymbolKind::File {
            found.sources.insert(
                Path::new(OsStr::from_bytes(name))
                    .file_name()
                    .unwrap_or_default()
                    .as_bytes()
                    .into(),
            );
        } else if symbol.is_global()
            && !symbol.is_undefined()
            && !symbol.is_weak()
            && name != b"main"
        {
            found.globals.insert(name.into());
        }
    }
    Some(found)
}

/// One compilation.
pub struct Compiled {
    target: PathBuf,
    /// The source, and then its headers.
    inputs: Vec<PathBuf>,
    symbols: Option<Symbols>,
}

impl Compiled {
    pub fn read(depfile: &Path) -> Option<Self> {
        let rule = depfile::read(depfile)?;
        let target = rule.targets.first()?;
        // Its paths start at the compiler's working folder, which it does not name.
        let fits = |folder: &&Path| folder.join(&rule.inputs[0]).is_file();
        let folders = || depfile.ancestors().skip(1).filter(fits);
        let folder =
            folders().find(|folder| folder.join(target).exists()).or_else(|| folders().next())?;
        let (target, inputs) =
            (folder.join(target), rule.inputs.iter().map(|input| folder.join(input)).collect());
        let is_object = target.extension().is_some_and(|extension| extension == "o");
        Some(Self { symbols: is_object.then(|| symbols(&target)).flatten(), target, inputs })
    }

    fn source_name(&self) -> &[u8] {
        self.inputs[0].file_name().unwrap_or_default().as_bytes()
    }
}

pub fn inputs(binary: &Path, compiled: &[Compiled]) -> Option<Inputs> {
    let linked = symbols(binary)?;
    let is_runtime = |name: &[u8]| RUNTIME.iter().any(|known| known.as_bytes() == name);
    let sources: Vec<&[u8]> =
        linked.sources.iter().map(AsRef::as_ref).filter(|name| !is_runtime(name)).collect();
    let described: HashSet<&[u8]> = compiled.iter().map(Compiled::source_name).collect();
    if sources.is_empty() || !sources.iter().all(|name| described.contains(name)) {
        return None;
    }
    // Some linkers drop the name of a source that has no local symbol.
    let shares_symbol = |object: &Symbols| !object.globals.is_disjoint(&linked.globals);
    let is_linked = |object: &&Compiled| {
        object.target == binary
            || linked.sources.contains(object.source_name())
            || object.symbols.as_ref().is_some_and(shares_symbol)
    };
    let sources =
        compiled.iter().filter(is_linked).flat_map(|object| object.inputs.iter().cloned());
    Some(Inputs { sources: sources.collect(), ..Inputs::default() })
}
