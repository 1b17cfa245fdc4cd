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
use serde::Deserialize;

use crate::flags::is_in;
use crate::{additions, markers};

/// Also tells this `go list` from the user's own.
pub const FIELDS: &str = "-json=ImportPath,Dir,Standard,Module,GoFiles,IgnoredGoFiles,CgoFiles,SFiles,\
HFiles,SysoFiles,IgnoredOtherFiles,EmbedFiles,EmbedPatterns";
/// The flags of `go test` that change which files are built.
const WITH_VALUE: &str = "-tags -mod";
const SWITCHES: &str = "-race -msan -asan";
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
}

#[derive(Deserialize, Default)]
#[serde(rename_all = "PascalCase", default)]
struct Module {
    go_mod: Option<PathBuf>,
}

/// The `go test` that started this wrapper.
pub struct Build {
    go: PathBuf,
    words: Vec<BString>,
    /// When it made its work folder, which is before it read any source.
    began: Option<SystemTime>,
}

fn unknown(what: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("rtrace cannot tell what the package was built from: {what}"))
}

impl Build {
    pub fn of_parent(binary: &Path) -> Self {
        let parent = PathBuf::from(format!("/proc/{}", parent_id()));
        let line = fs::read(parent.join("cmdline")).unwrap_or_default();
        Self {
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
        additions::withdraw(&mut list).args(["list", "-deps", "-test", FIELDS]);
        let mut words = self
            .words
            .iter()
            .map(|word| word.strip_prefix(b"-").filter(|it| it.starts_with(b"-")).unwrap_or(word));
        while let Some(word) = words.next() {
            if is_in("-overlay -toolexec -modfile", word) || word.ends_with(b".go") {
                return Err(unknown(format!("go was given {}", word.as_bstr())));
            }
            let value = (is_in(WITH_VALUE, word) && !word.contains(&b'=')).then(|| words.next());
            if is_in(WITH_VALUE, word) || is_in(SWITCHES, word) {
                list.args([word].into_iter().chain(value.flatten()).map(|it| it.to_os_str_lossy()));
            }
        }
        let listed = list.stdin(Stdio::null()).output().map_err(unknown)?;
        if !listed.status.success() {
            return Err(unknown(listed.stderr.trim_ascii().as_bstr()));
        }
        serde_json::Deserializer::from_slice(&listed.stdout)
            .into_iter()
            .map(|it| it.map_err(unknown))
            .collect()
    }

    pub fn touch(&self, packages: &[Package]) -> io::Result<()> {
        let here = std::env::current_dir()?;
        let mut files =
            BTreeSet::from_iter([self.go.clone()].into_iter().chain(super::settings_file()));
        for folder in here.ancestors() {
            let names = ["go.mod", "go.sum", "go.work", "go.work.sum", "vendor/modules.txt"];
            files.extend(names.map(|name| folder.join(name)));
            if folder.join(".git").exists() {
                break;
            }
        }
        // The module cache never changes, and `go.sum` pins what is taken from it.
        let is_own = |it: &&Package| {
            !it.standard
                && !it.dir.as_os_str().as_bytes().contains_str("@v")
                && !it.import_path.ends_with(".test")
        };
        for package in packages.iter().filter(is_own) {
            if !package.cgo_files.is_empty() {
                return Err(unknown(format!("{} uses cgo", package.import_path)));
            }
            files.extend(package.module.as_ref().and_then(|module| module.go_mod.clone()));
            files.extend(package.files().map(|file| package.dir.join(file)));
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
    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let built =
            [&self.go_files, &self.s_files, &self.h_files, &self.syso_files, &self.embed_files];
        // An edit may bring one of these in.
        built.into_iter().chain([&self.ignored_go_files, &self.ignored_other_files]).flatten()
    }

    /// Shows where a new file would join the package.
    fn list(&self) {
        markers::send("scan", &[("folder", self.dir.as_os_str().as_bytes()), ("only", SOURCES)]);
        self.dir.read_dir().into_iter().flatten().for_each(drop);
        markers::send("end-scan", &[]);
        for pattern in &self.embed_patterns {
            let parts = pattern.trim_start_matches("all:").split('/');
            let fixed = parts.take_while(|part| !part.contains(['*', '?', '[', '\\']));
            walkdir::WalkDir::new(self.dir.join(PathBuf::from_iter(fixed)))
                .into_iter()
                .for_each(drop);
        }
    }
}
