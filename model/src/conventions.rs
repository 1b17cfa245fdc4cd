//! What the names of files and variables mean in each ecosystem. The collector and the selector
//! ask here, and know no language or tool themselves.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::compiled::ProgramReader;
use crate::control::is_records_folder;
use crate::fingerprint::is_named;
use crate::language::{Form, Language};
use crate::launch::OpenBuiltCode;
use crate::outline::Outline;
use crate::project::split_path;

/// A larger file is judged as a whole.
const SOURCE_LIMIT: u64 = 4 << 20;
const ARCHIVE_LIMIT: u64 = 64 << 20;
/// An installer's own files are smaller.
const INSTALLED_LIMIT: u64 = 64 << 10;

/// Files in which a tool keeps notes for itself. `docs/recording.md` lists them.
pub struct Cache {
    pub has_name: fn(&[u8]) -> bool,
    /// Whether the tool puts such a file at this absolute path. A name alone proves nothing.
    pub is_at: fn(&Path) -> bool,
}

/// One ecosystem's conventions. A text is a pattern for [`is_named`], unless it says otherwise.
pub struct Conventions {
    /// The files that can be cut into functions.
    pub languages: &'static [&'static dyn Language],
    /// What else a build may hand to a compiler, once it exists.
    pub other_sources: &'static str,
    /// Files that are code rather than a test's data, in lower case.
    pub code: &'static str,
    /// The same for build scripts, by what comes before the extension.
    pub build_scripts: &'static str,

    pub caches: &'static [Cache],
    /// Folders that come and go with the caches in them.
    pub cache_folders: &'static str,
    /// Files that tests write for each other by design.
    pub shared_files: &'static str,

    /// Folders that hold installed packages.
    pub package_folders: &'static str,
    /// A folder that holds one of these paths is an environment of installed packages.
    pub environment_signs: &'static [&'static str],
    /// Whether no build takes its sources from this folder, so that a search for them may pass it by.
    pub is_foreign_folder: fn(&Path) -> bool,
    /// Whether a package manager put the file at this absolute path, in any other way.
    pub is_package: fn(&Path) -> bool,
    /// Folders and files of an installed package whose names hold its version, after the first `-`.
    pub versioned_folders: &'static str,
    /// Whether an installer writes the project's own place into the file at this absolute path.
    pub names_the_project: fn(&Path) -> bool,
    /// For those of them with this name, parts of the lines that differ from place to place.
    pub installer_lines: &'static [(&'static str, &'static [&'static str])],

    /// Files that stand at the top of a build folder.
    pub build_signs: &'static str,
    /// Whether the first folder holds a build of the project in the second.
    pub is_build_of: fn(&Path, &Path) -> bool,
    /// Files that a build writes for itself, and that are an input of it all the same.
    pub lock_files: &'static str,
    /// Compiled code, beside ELF files.
    pub compiled: &'static str,
    /// Compiled code that a clean build folder lacks.
    pub objects: &'static str,
    /// Archives that a build reads only to update them.
    pub updated_in_place: &'static str,
    /// Whether compilers and linkers only hand the file at this stored path to each other.
    pub is_intermediate: fn(&[u8]) -> bool,
    /// Generated files, each with signs of the lines that differ between two builds of the same.
    pub varying_lines: &'static [(&'static str, &'static [&'static str])],

    /// The variables that its tools read in ways that no search of a test's files would find.
    pub variables: &'static str,
    /// A verbose regular expression for code that reads a variable without spelling out its name.
    pub computed_variables: &'static str,
    /// Texts in a compiled program whose strings have nothing between them.
    pub signs_of_packed_strings: &'static [&'static str],

    /// Parts of the socket paths, and the ports, of daemons that do a build's or a test's work.
    pub daemon_sockets: &'static [&'static str],
    /// The same for sockets through which a program reaches into a process of its own run.
    pub own_sockets: &'static [&'static str],
    pub daemon_ports: &'static [u16],

    pub open_built_code: Option<OpenBuiltCode>,
    pub program_reader: Option<ProgramReader>,
    /// Whether a build may give the next version of the program of this name another, and leave this one.
    pub may_be_renamed: fn(&[u8]) -> bool,
    /// Generated files that only define tests, for a runner that compares those definitions itself.
    pub definitions: &'static str,

    /// A test's ID as its runner spells it in JUnit XML.
    pub name_in_reports: fn(&str) -> Option<String>,
}

impl Conventions {
    pub const NONE: Self = Self {
        languages: &[],
        other_sources: "",
        code: "",
        build_scripts: "",
        caches: &[],
        cache_folders: "",
        shared_files: "",
        package_folders: "",
        environment_signs: &[],
        is_foreign_folder: |_| false,
        is_package: |_| false,
        versioned_folders: "",
        names_the_project: |_| false,
        installer_lines: &[],
        build_signs: "",
        is_build_of: |_, _| false,
        lock_files: "",
        compiled: "",
        objects: "",
        updated_in_place: "",
        is_intermediate: |_| false,
        varying_lines: &[],
        variables: "",
        computed_variables: "",
        signs_of_packed_strings: &[],
        daemon_sockets: &[],
        own_sockets: &[],
        daemon_ports: &[],
        open_built_code: None,
        program_reader: None,
        may_be_renamed: |_| false,
        definitions: "",
        name_in_reports: |_| None,
    };
}

/// The conventions of every ecosystem, since a project may mix them.
#[derive(Clone, Copy, Default)]
pub struct AllConventions(pub &'static [&'static Conventions]);

fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

impl AllConventions {
    pub fn each(self) -> impl Iterator<Item = &'static Conventions> + Clone {
        self.0.iter().copied()
    }

    /// Whether a path's last name matches that pattern of any ecosystem.
    pub fn names(self, pattern: fn(&Conventions) -> &str, path: &[u8]) -> bool {
        let name = split_path(path).1;
        self.each().any(|it| is_named(name, pattern(it)))
    }

    pub fn language(self, path: &[u8]) -> Option<&'static dyn Language> {
        let mut all = self.each().flat_map(|it| it.languages).copied();
        all.find(|language| is_named(split_path(path).1, language.files()))
    }

    pub fn form(self, path: &[u8]) -> Option<Form> {
        Some(self.language(path)?.form())
    }

    /// Whether it is a source that can be cut into functions, and that a compiler reads.
    pub fn is_compiled_source(self, path: &[u8]) -> bool {
        matches!(self.form(path), Some(Form::MachineCode | Form::Bytecode))
    }

    fn size_limit(self, path: &[u8]) -> Option<u64> {
        Some(if self.form(path)? == Form::Archive { ARCHIVE_LIMIT } else { SOURCE_LIMIT })
    }

    /// The contents of a file, unless it can have no outline.
    pub fn read_source(self, path: &Path) -> Option<Vec<u8>> {
        let limit = self.size_limit(name_of(path))?;
        path.metadata().ok().filter(|found| found.is_file() && found.len() <= limit)?;
        std::fs::read(path).ok()
    }

    /// `None` for a file that can only be judged as a whole.
    pub fn outline(self, path: &[u8], bytes: &[u8]) -> Option<Outline> {
        self.size_limit(path).filter(|limit| bytes.len() as u64 <= *limit)?;
        self.language(path)?.outline(bytes)
    }

    pub fn is_cache_folder(self, name: &[u8]) -> bool {
        self.each().any(|it| is_named(name, it.cache_folders))
    }

    fn caches_named(self, name: &[u8]) -> impl Iterator<Item = &'static Cache> {
        self.each().flat_map(|it| it.caches).filter(|cache| (cache.has_name)(name))
    }

    /// Whether any cache has this name. It is quick, and looks at no file.
    pub fn has_cache_name(self, name: &[u8]) -> bool {
        self.is_cache_folder(name) || self.caches_named(name).next().is_some()
    }

    /// Whether a tool keeps its own notes at this absolute path. One that git tracks is the
    /// project's all the same, which is for the caller to check.
    pub fn is_cache(self, path: &Path) -> bool {
        self.caches_named(name_of(path)).any(|cache| (cache.is_at)(path))
    }

    /// Whether this member of a folder comes and goes with the tools, unless git tracks it.
    pub fn is_left_out_of_listings(self, path: &Path) -> bool {
        let name = name_of(path);
        is_records_folder(name) || self.is_cache_folder(name) || self.is_cache(path)
    }

    /// For the name of a folder that holds a version, the rest of it.
    pub fn unversioned(self, name: &[u8]) -> Option<&[u8]> {
        let dash = name.find_byte(b'-')?;
        self.each().any(|it| is_named(name, it.versioned_folders)).then(|| &name[..dash])
    }

    /// Where a path is now, if a folder on its way has only changed the version in its name.
    pub fn in_other_version(self, path: &Path) -> Option<PathBuf> {
        path.as_os_str().as_bytes().find_byte(b'-')?;
        let folder = path.ancestors().find(|it| self.unversioned(name_of(it)).is_some())?;
        let wanted = self.unversioned(name_of(folder)).filter(|_| !folder.exists())?;
        let mut others = folder.parent()?.read_dir().ok()?.flatten().map(|it| it.path());
        let other = others.find(|it| self.unversioned(name_of(it)) == Some(wanted))?;
        Some(other.join(path.strip_prefix(folder).ok()?).components().collect())
    }

    /// The hash that a file would have in any clone, if an installer wrote this one's place into it.
    /// `hash` is that of its bytes.
    pub fn portable_hash(self, path: &Path, hash: &[u8; 32], root: &Path) -> Option<[u8; 32]> {
        let own = self.each().find(|it| (it.names_the_project)(path))?;
        path.metadata().ok().filter(|found| found.len() <= INSTALLED_LIMIT)?;
        let bytes = std::fs::read(path).ok().filter(|bytes| blake3::hash(bytes) == *hash)?;
        let signs =
            own.installer_lines.iter().filter(|it| path.ends_with(it.0)).flat_map(|it| it.1);
        let stays = |line: &&[u8]| !signs.clone().any(|sign| line.contains_str(sign));
        let bytes = bstr::concat(bytes.lines_with_terminator().filter(stays));
        let environment = path.ancestors().find(|it| self.is_environment(it));
        let places = environment.filter(|it| !it.starts_with(root)).into_iter().chain([root]);
        let portable =
            |bytes: Vec<u8>, place: &Path| bytes.replace(place.as_os_str().as_bytes(), "\0root\0");
        Some(blake3::hash(&places.fold(bytes, portable)).into())
    }

    pub fn is_package_folder(self, name: &[u8]) -> bool {
        self.each().any(|it| is_named(name, it.package_folders))
    }

    pub fn is_environment(self, folder: &Path) -> bool {
        self.each().flat_map(|it| it.environment_signs).any(|sign| folder.join(sign).exists())
    }

    /// The environment that comes first on this process's `PATH`.
    pub fn active_environment(self) -> Option<PathBuf> {
        let path = std::env::var_os("PATH")?;
        let mut folders =
            std::env::split_paths(&path).filter_map(|it| it.parent()?.canonicalize().ok());
        folders.find(|it| self.is_environment(it))
    }

    /// Whether a folder holds only what tools have made or installed, unless git tracks it.
    pub fn is_tools_folder(self, folder: &Path) -> bool {
        self.is_cache_folder(name_of(folder))
            || folder.join("CACHEDIR.TAG").exists()
            || self.each().any(|it| (it.is_foreign_folder)(folder))
    }

    /// Signs of the lines of a generated file that differ between two builds of the same.
    pub fn varying_lines(self, path: &[u8]) -> Option<&'static [&'static str]> {
        let mut all = self.each().flat_map(|it| it.varying_lines);
        all.find(|(files, _)| is_named(split_path(path).1, files)).map(|(_, signs)| *signs)
    }
}
