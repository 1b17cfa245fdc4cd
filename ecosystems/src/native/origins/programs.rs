//! From a linked program or library to the `.d` files of its objects, through its symbols.
//!
//! A `.d` file says nothing of the link. But a binary names each source that went into it, so it
//! also shows when some object has no `.d` file, and the origin would be incomplete.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};
use rtrace_collector::{Checkout, Inputs};

use super::flags::{Flags, Reader};
use super::headers::{Compilation, Headers, SearchPath};
use super::makefiles::{Configuration, Makefiles, cmake_folder};
use super::shell;
use crate::native::depfiles::DEPFILES;
use crate::shared::depfile;
use crate::shared::paths::{has_name, join, text_of};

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
    /// Where the compiler ran.
    folder: PathBuf,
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
            (join(folder, target), rule.inputs.iter().map(|input| join(folder, input)).collect());
        let is_object = target.extension().is_some_and(|extension| extension == "o");
        Some(Self {
            symbols: is_object.then(|| symbols(&target)).flatten(),
            target,
            folder: folder.into(),
            inputs,
        })
    }

    fn source_name(&self) -> &[u8] {
        self.inputs[0].file_name().unwrap_or_default().as_bytes()
    }
}

/// The archives and objects that are tracked or installed, each with the names in it. They have no
/// sources here, and are inputs as they are.
struct Vendored(Vec<(PathBuf, HashSet<Box<[u8]>>)>);

impl Vendored {
    fn read(checkout: &Checkout, cmake: Option<&Path>) -> Self {
        let mut linked = Inputs::default();
        let targets = cmake.and_then(|it| text_of(&it.join("CMakeFiles/TargetDirectories.txt")));
        for target in targets.iter().flat_map(|it| it.lines()) {
            read_cmake_target(target.as_ref(), checkout, &mut linked);
        }
        let installed = linked.sources.iter().filter(|it| {
            !it.starts_with(checkout.root()) && cmake.is_none_or(|build| !it.starts_with(build))
        });
        let files = BTreeSet::from_iter(checkout.tracked_below(checkout.root()).chain(installed));
        let read = |file: &PathBuf| {
            let bytes = std::fs::read(file).ok()?;
            // For an object that names no source, the linker takes the name of the member.
            let members =
                ArchiveFile::parse(bytes.as_slice()).into_iter().flat_map(|it| it.members());
            let members = members.map_while(Result::ok).map(|it| it.name());
            let names = bytes.split_str("\0").filter(|it| it.is_ascii()).chain(members);
            Some((file.clone(), names.map(Into::into).collect()))
        };
        Self(files.into_iter().filter(|it| has_name(it, b"*.a|*.o")).filter_map(read).collect())
    }

    /// Whether one has this name in its symbols. Adds those that do.
    fn accounts_for(&self, name: &[u8], inputs: &mut Inputs) -> bool {
        let holders = Vec::from_iter(self.0.iter().filter(|(_, names)| names.contains(name)));
        inputs.sources.extend(holders.iter().map(|(path, _)| path.clone()));
        !holders.is_empty()
    }
}

/// The compilations that went into a binary. `None` if some source has no `.d` file.
fn linked<'a>(
    binary: &Path,
    names: &Symbols,
    all: &'a [Compiled],
    mut is_vendored: impl FnMut(&[u8]) -> bool,
) -> Option<Vec<&'a Compiled>> {
    let is_runtime = |name: &[u8]| RUNTIME.iter().any(|known| known.as_bytes() == name);
    let sources: Vec<&[u8]> =
        names.sources.iter().map(AsRef::as_ref).filter(|name| !is_runtime(name)).collect();
    let described: HashSet<&[u8]> = all.iter().map(Compiled::source_name).collect();
    let is_described = |name: &&[u8]| described.contains(name);
    if !sources.iter().any(is_described)
        || !sources.iter().all(|name| is_described(name) || is_vendored(name))
    {
        return None;
    }
    // Some linkers drop the name of a source that has no local symbol.
    let shares_symbol = |object: &Symbols| !object.globals.is_disjoint(&names.globals);
    let is_linked = |object: &&Compiled| {
        object.target == binary
            || names.sources.contains(object.source_name())
            || object.symbols.as_ref().is_some_and(shares_symbol)
    };
    Some(all.iter().filter(is_linked).collect())
}

/// Whether the binary defines something that none of the objects does, as it would from an object
/// with no source name. The runtime's and the linker's own names start with `_`.
fn has_strangers(
    names: &Symbols,
    objects: &[&Compiled],
    mut is_vendored: impl FnMut(&[u8]) -> bool,
) -> bool {
    let known = objects.iter().map(|it| it.symbols.as_ref()).collect::<Option<Vec<_>>>();
    let is_stranger = |name: &[u8]| {
        let is_plain = (!name.starts_with(b"_") || name.starts_with(b"_Z"))
            && !name.contains(&b'@')
            && !matches!(name, b"atexit" | b"data_start" | b"etext" | b"edata" | b"end");
        name.starts_with(b"_binary_")
            || is_plain
                && known.as_ref().is_some_and(|all| !all.iter().any(|it| it.globals.contains(name)))
    };
    names.globals.iter().any(|name| is_stranger(name) && !is_vendored(name))
}

/// The builds that left `.d` files.
#[derive(Default)]
pub struct LinkedPrograms {
    /// By the top of the tree that was searched.
    compiled: HashMap<PathBuf, Rc<[Compiled]>>,
    vendored: HashMap<Option<PathBuf>, Vendored>,
    pub makefiles: Makefiles,
}

impl LinkedPrograms {
    pub fn inputs(
        &mut self,
        binary: &Path,
        checkout: &Checkout,
        headers: &mut Headers,
    ) -> Option<Inputs> {
        let names = symbols(binary)?;
        let cmake = cmake_folder(binary);
        // A build outside the root has its `.d` files near its programs.
        let top = if binary.starts_with(checkout.root()) { checkout.root() } else { cmake? };
        let find = || {
            let files = checkout.walk(top).filter(|it| it.file_type().is_file());
            files
                .filter(|it| has_name(it.path(), DEPFILES.as_bytes()))
                .filter_map(|it| Compiled::read(it.path()))
                .collect()
        };
        let all = self.compiled.entry_ref(top).or_insert_with(find).clone();
        let (vendored, mut inputs) = (
            self.vendored
                .entry(cmake.map(Into::into))
                .or_insert_with(|| Vendored::read(checkout, cmake)),
            Inputs::default(),
        );
        let objects =
            linked(binary, &names, &all, |name| vendored.accounts_for(name, &mut inputs))?;
        if has_strangers(&names, &objects, |name| vendored.accounts_for(name, &mut inputs)) {
            inputs.add_opaque_step(checkout, "");
        }
        let near = objects.iter().map(|it| it.folder.as_path()).chain(binary.parent());
        let Configuration { inputs: shared, search, .. } =
            self.makefiles.around(binary, near, checkout);
        inputs.configuration = Some(shared.clone());
        for object in objects {
            let mut search = search.clone();
            if cmake.is_none()
                || add_cmake_target(object, checkout, &mut search, &mut inputs).is_none()
            {
                (inputs.has_unknown_flags, search.is_unordered) = (true, true);
                // The flags may have come from make's own command line.
                let own = object.inputs.iter().filter(|it| it.starts_with(checkout.root()));
                let above = own.flat_map(|header| header.ancestors().skip(1).take(2));
                search.plain.extend(BTreeSet::from_iter(above).into_iter().map(Into::into));
            }
            inputs.sources.extend(object.inputs.iter().cloned());
            let Compiled { folder, inputs: listed, .. } = object;
            headers.add(&Compilation { checkout, folder, search: &search, listed }, &mut inputs);
        }
        Some(inputs)
    }
}

/// CMake's makefiles keep each target's flags and link command in `CMakeFiles/TARGET.dir`.
fn add_cmake_target(
    object: &Compiled,
    checkout: &Checkout,
    search: &mut SearchPath,
    inputs: &mut Inputs,
) -> Option<()> {
    let target = object.target.ancestors().find(|it| it.join("flags.make").exists())?;
    *search = read_cmake_target(target, checkout, inputs)?;
    Some(())
}

fn read_cmake_target(
    target: &Path,
    checkout: &Checkout,
    inputs: &mut Inputs,
) -> Option<SearchPath> {
    let folder = target.parent()?.parent()?;
    let build = cmake_folder(target)?;
    let is_output = |path: &Path| {
        !checkout.owns(path)
            && (path.starts_with(build)
                || path.starts_with(checkout.root())
                || !has_name(path, b"*.a"))
    };
    let reader = Reader { checkout, folder, is_output: &is_output };
    let mut flags = Flags::default();
    for file in ["flags.make", "link.txt"].map(|name| target.join(name)) {
        let text = text_of(&file).unwrap_or_default();
        // The flags of single sources are in comments.
        let text = text.replace(';', " ").replace('#', "");
        reader.read(&shell::commands(&text).concat(), &mut flags, inputs);
        inputs.build_records.push(file);
    }
    reader.find_libraries(&mut flags, inputs);
    Some(flags.search)
}
