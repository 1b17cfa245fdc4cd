//! Whether a command's first word is the tool of that name, and not a project's own program.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rtrace_model::is_named;

use crate::shared::paths::file_name;

/// The scripts that start a tool are short.
const SCRIPT_BYTES: u64 = 1 << 16;

/// Where a command starts.
#[derive(Clone)]
pub struct StartingPoint {
    pub folder: PathBuf,
    pub path: OsString,
    /// A launcher looks among its own packages first, in a folder that only it knows.
    pub has_packages: bool,
}

impl StartingPoint {
    pub fn of_this_process() -> Option<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        Some(Self { folder: std::env::current_dir().ok()?, path, has_packages: false })
    }

    pub fn file(&self, word: &[u8]) -> PathBuf {
        self.folder.join(OsStr::from_bytes(word))
    }

    /// The file that an exec would find.
    pub fn program(&self, word: &[u8]) -> Option<PathBuf> {
        if word.contains(&b'/') {
            return Some(self.file(word));
        }
        let runs = |file: &PathBuf| {
            file.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
        };
        let folders = std::env::split_paths(&self.path).map(|folder| self.folder.join(folder));
        folders.map(|folder| folder.join(OsStr::from_bytes(word))).find(runs)
    }

    /// As `starts_tool`, for a word whose last name must match.
    pub fn starts(&self, word: &[u8], names: &str, signs: &[&str]) -> bool {
        is_named(file_name(word), names) && self.starts_tool(word, signs)
    }

    /// Whether the word starts an installed tool. If that is a script, it holds one of `signs`.
    pub fn starts_tool(&self, word: &[u8], signs: &[&str]) -> bool {
        match self.program(word) {
            Some(file) => self.is_tool(&file, signs),
            None => self.has_packages,
        }
    }

    pub fn is_tool(&self, file: &Path, signs: &[&str]) -> bool {
        let Ok(file) = file.canonicalize() else { return false };
        // A version manager's shim passes its arguments on.
        let is_shim = file.parent().is_some_and(|folder| folder.ends_with("shims"));
        !self.is_own(&file) && (is_shim || is_compiled_or_holds(&file, signs))
    }

    /// In the project, and not in a folder of installed packages there.
    fn is_own(&self, file: &Path) -> bool {
        let mut folders = self.folder.ancestors();
        let root =
            folders.find(|it| rtrace_model::Control::at(it).is_some()).unwrap_or(&self.folder);
        let has_packages = |folder: &Path| {
            folder.ends_with("node_modules")
                || ["pyvenv.cfg", "conda-meta", ".crates.toml"]
                    .iter()
                    .any(|sign| folder.join(sign).exists())
        };
        // From the top of the file system, or a home folder, every tool would be the project's.
        let is_project = root.parent().is_some() && Some(root) != std::env::home_dir().as_deref();
        let is_inside =
            if is_project { file.starts_with(root) } else { file.parent() == Some(root) };
        is_inside && !file.ancestors().take_while(|it| it.starts_with(root)).any(has_packages)
    }

    /// Whether the word starts the script that Maven or Gradle generates for a project.
    pub fn starts_wrapper(&self, word: &[u8], signs: &[&str]) -> bool {
        let text = self.program(word).and_then(|file| start_of(&file)).unwrap_or_default();
        signs.iter().any(|sign| text.contains_str(sign))
    }

    /// The contents of the nearest file of this name, from the working folder up.
    pub fn nearest(&self, name: &str) -> Option<Vec<u8>> {
        self.folder.ancestors().find_map(|folder| std::fs::read(folder.join(name)).ok())
    }
}

fn start_of(file: &Path) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    let file = Some(file).filter(|file| file.is_file())?;
    std::fs::File::open(file).ok()?.take(SCRIPT_BYTES).read_to_end(&mut text).ok()?;
    Some(text)
}

fn is_compiled_or_holds(file: &Path, signs: &[&str]) -> bool {
    let text = start_of(file).unwrap_or_default();
    text.starts_with(b"\x7fELF") || signs.iter().any(|sign| text.contains_str(sign))
}
