//! Makes a package's sources its test's own, by opening them. A warm build compiles nothing, and
//! `go` itself reads the sources of every package.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use rtrace_model::name_matches;
use serde::Deserialize;

use crate::shared::additions::Additions;
use crate::shared::command::flags::is_in;
use crate::shared::markers;

/// Also tells this `go list` from the user's own.
pub const FIELDS: &str = "-json=ImportPath,Dir,Standard,Module,GoFiles,IgnoredGoFiles,CgoFiles,SFiles,\
HFiles,SysoFiles,IgnoredOtherFiles,EmbedFiles,EmbedPatterns,TestEmbedPatterns,XTestEmbedPatterns";
/// The flags of `go test` that change which files are built.
const WITH_VALUE: &str = "-tags -mod";
const SWITCHES: &str = "-race -msan -asan";
const OPAQUE: &str = "-overlay -toolexec -modfile";
/// Each file of the standard library that reads a variable has one of these.
const READS_VARIABLES: [&str; 4] = ["Getenv(", "getenv(", "LookupEnv(", "Environ("];
const SOURCES: &[u8] = b"*.go|*.s|*.c|*.h|*.syso";

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase", default)]
pub struct Package {
    import_path: String,
    dir: PathBuf,
    standard: bool,
    module: Option<Module>,
    go_files: Vec<PathBuf>,
    ignored_go_files: Vec<PathBuf>,
    cgo_files: Vec<PathBuf>,
    s_files: Vec<PathBuf>,
    h_files: Vec<PathBuf>,
    syso_files: Vec<PathBuf>,
    ignored_other_files: Vec<PathBuf>,
    embed_files: Vec<PathBuf>,
    embed_patterns: Vec<String>,
    test_embed_patterns: Vec<String>,
    x_test_embed_patterns: Vec<String>,
    /// For a package that is not the project's, the files that may name a variable that it reads.
    #[serde(skip)]
    readers: Vec<PathBuf>,
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase", default)]
struct Module {
    go_mod: Option<PathBuf>,
    /// Both are missing for the project's own modules. A vendored one has no folder.
    version: Option<String>,
    dir: Option<PathBuf>,
    replace: Option<Box<Module>>,
}

/// The `go test` that started this wrapper.
pub struct Build {
    additions: Additions,
    go: PathBuf,
    words: Vec<BString>,
    /// When it made its work folder, which is before it read any source.
    began: Option<SystemTime>,
}

fn unknown(what: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("rtrace cannot tell what the package was built from: {what}"))
}

pub fn settings_file() -> Option<PathBuf> {
    let given = |name| std::env::var_os(name).filter(|it| !it.is_empty()).map(PathBuf::from);
    let folder = given("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")));
    given("GOENV").or_else(|| Some(folder?.join("go/env")))
}

impl Build {
    pub fn of_parent(binary: &Path, additions: Additions) -> Self {
        let parent = PathBuf::from(format!("/proc/{}", parent_id()));
        let line = fs::read(parent.join("cmdline")).unwrap_or_default();
        Self {
            additions,
            go: parent.join("exe").read_link().unwrap_or_else(|_| "go".into()),
            words: line
                .split_str("\0")
                .take_while(|word| *word != b"-args")
                .map(Into::into)
                .collect(),
            began: binary.ancestors().nth(2).and_then(|work| work.metadata().ok()?.created().ok()),
        }
    }

    /// As in `go test a.go a_test.go`.
    pub fn named_files(&self) -> impl Iterator<Item = BString> {
        self.words.iter().filter(|word| word.ends_with(b".go")).cloned()
    }

    /// The package of the working folder, and all that it and its tests import.
    pub fn packages(&self) -> io::Result<Vec<Package>> {
        let mut list = Command::new(&self.go);
        self.additions.withdraw(&mut list).args(["list", "-deps", "-test", FIELDS]);
        let from_variable = std::env::var_os("GOFLAGS").unwrap_or_default();
        let from_variable = from_variable.as_bytes().fields_with(|sign| sign == ' ');
        let mut words = from_variable
            .chain(self.words.iter().map(|word| word.as_slice()))
            .map(|word| word.strip_prefix(b"-").filter(|it| it.starts_with(b"-")).unwrap_or(word));
        while let Some(word) = words.next() {
            if is_in(OPAQUE, word) || word.ends_with(b".go") {
                return Err(unknown(format!("go was given {}", word.as_bstr())));
            }
            let value = (is_in(WITH_VALUE, word) && !word.contains(&b'=')).then(|| words.next());
            // That would let `go list` rewrite `go.mod`.
            if word == b"-mod=mod" || word == b"-mod" && value == Some(Some(b"mod")) {
                list.arg("-mod=readonly");
            } else if is_in(WITH_VALUE, word) || is_in(SWITCHES, word) {
                list.args([word].into_iter().chain(value.flatten()).map(|it| it.to_os_str_lossy()));
            }
        }
        let listed = list.stdin(Stdio::null()).output().map_err(unknown)?;
        if !listed.status.success() {
            return Err(unknown(listed.stderr.trim_ascii().as_bstr()));
        }
        let packages = serde_json::Deserializer::from_slice(&listed.stdout).into_iter();
        packages.map(|it| it.map(Package::with_readers).map_err(unknown)).collect()
    }

    pub fn touch(&self, packages: &[Package]) -> io::Result<()> {
        let here = std::env::current_dir()?;
        let mut files = BTreeSet::from_iter([self.go.clone()].into_iter().chain(settings_file()));
        for folder in here.ancestors() {
            let names = ["go.mod", "go.sum", "go.work", "go.work.sum", "vendor/modules.txt"];
            files.extend(names.map(|name| folder.join(name)));
            if rtrace_model::Control::at(folder).is_some() {
                break;
            }
        }
        let above = here.ancestors().map(|folder| folder.join("go.work"));
        files.extend(
            std::env::var_os("GOWORK")
                .map(PathBuf::from)
                .into_iter()
                .chain(above)
                .filter(|it| it.is_file()),
        );
        files.extend(packages.iter().flat_map(|package| package.readers.iter().cloned()));
        for package in packages.iter().filter(|it| it.is_own() && !it.is_test_main()) {
            if !package.cgo_files.is_empty() {
                return Err(unknown(format!("{} uses cgo", package.import_path)));
            }
            files.extend(package.module.as_ref().and_then(|module| module.go_mod.clone()));
            files.extend(package.files().map(|file| package.dir.join(file)));
            files.extend(package.assembly_headers());
            package.list();
        }
        let is_new = |file: fs::File| {
            self.began.is_some() && file.metadata().and_then(|it| it.modified()).ok() > self.began
        };
        // Each is opened, so that the tracer sees it.
        let new =
            Vec::from_iter(files.iter().filter(|file| fs::File::open(file).is_ok_and(is_new)));
        match new.first() {
            Some(file) => Err(unknown(format!("{} changed during the build", file.display()))),
            None => Ok(()),
        }
    }
}

impl Package {
    /// The module cache never changes, and `go.sum` pins what is taken from it.
    fn is_own(&self) -> bool {
        let module = self.module.as_ref().map(|module| module.replace.as_deref().unwrap_or(module));
        !self.standard && !module.is_some_and(|it| it.version.is_some() && it.dir.is_some())
    }

    /// go writes its one source.
    fn is_test_main(&self) -> bool {
        self.import_path.ends_with(".test") && self.go_files.iter().all(|file| file.is_absolute())
    }

    /// A test binary is gone after the run, so a variable's name can be looked for only in its sources.
    fn with_readers(mut self) -> Self {
        let reads = |file: &PathBuf| {
            fs::read(file).is_ok_and(|text| READS_VARIABLES.iter().any(|it| text.contains_str(it)))
        };
        let built = self.go_files.iter().chain(&self.cgo_files).chain(&self.embed_files);
        let foreign = built.filter(|_| !self.is_own()).map(|file| self.dir.join(file));
        self.readers = foreign.filter(|file| !self.standard || reads(file)).collect();
        self
    }

    /// An assembly file may include one from another folder.
    fn assembly_headers(&self) -> BTreeSet<PathBuf> {
        let mut queue = Vec::from_iter(self.s_files.iter().map(|file| self.dir.join(file)));
        let mut found = BTreeSet::new();
        while let Some(file) = queue.pop() {
            let text = fs::read_to_string(file).unwrap_or_default();
            let includes = text.lines().filter(|line| line.trim_start().starts_with("#include"));
            let headers = includes.filter_map(|line| Some(self.dir.join(line.split('"').nth(1)?)));
            queue.extend(headers.filter(|header| found.insert(header.clone())));
        }
        found
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let built =
            [&self.go_files, &self.s_files, &self.h_files, &self.syso_files, &self.embed_files];
        // An edit may bring one of these in.
        built.into_iter().chain([&self.ignored_go_files, &self.ignored_other_files]).flatten()
    }

    /// Shows where a new file would join the package.
    fn list(&self) {
        scan(&self.dir, SOURCES);
        let all = [&self.embed_patterns, &self.test_embed_patterns, &self.x_test_embed_patterns];
        // Only the package under test has its tests built.
        let is_tested = std::env::current_dir().ok() == self.dir.canonicalize().ok();
        for pattern in all.into_iter().take(if is_tested { 3 } else { 1 }).flatten() {
            let mut level = vec![self.dir.clone()];
            for part in pattern.trim_start_matches("all:").split('/') {
                level = level.iter().flat_map(|folder| matches(folder, part)).collect();
            }
            // A folder is embedded with all that is in it.
            level.iter().filter(|it| it.is_dir()).flat_map(walkdir::WalkDir::new).for_each(drop);
        }
    }
}

/// Lists a folder for the names that match.
fn scan(folder: &Path, only: &[u8]) -> Vec<PathBuf> {
    markers::send("scan", &[("folder", folder.as_os_str().as_bytes()), ("only", only)]);
    let entries = Vec::from_iter(folder.read_dir().into_iter().flatten().flatten());
    markers::send("end-scan", &[]);
    let fitting = entries.iter().filter(|it| name_matches(it.file_name().as_bytes(), Some(only)));
    fitting.map(fs::DirEntry::path).collect()
}

/// What one part of a pattern may match. A scan's pattern has one `*`, so it may match more.
fn matches(folder: &Path, part: &str) -> Vec<PathBuf> {
    const WILD: [char; 5] = ['*', '?', '[', ']', '\\'];
    match (part.split_once(WILD), part.rsplit_once(WILD)) {
        (Some((start, _)), Some((_, end))) => scan(folder, format!("{start}*{end}").as_bytes()),
        _ => vec![folder.join(part)],
    }
}
