//! The folder that holds the clone, the recordings and the logs, and how far the replay has come.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rtrace_selector::replay::{Commit, Report};
use serde::{Deserialize, Serialize};

/// Also shows that the folder is replay's own, to delete things in.
const LOCK: &str = "rtrace-replay.lock";
const STATE: &str = "unfinished.json";
const CLONE: &str = "clone";
const INDEXES: &str = "indexes";
const LOGS: &str = "logs";

pub struct Scratch {
    folder: PathBuf,
    /// The user named the folder, and may want to look around in it.
    is_kept: bool,
    _lock: File,
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// A digest of all that must be the same to go on.
    key: String,
    /// How many commits of the range are done.
    pub done: usize,
    /// The positions of those that were recorded.
    pub recorded: Vec<usize>,
    pub commits: Vec<Commit>,
}

fn digest(text: &str) -> String {
    let text = format!("{} {text}", env!("CARGO_PKG_VERSION"));
    blake3::hash(text.as_bytes()).to_hex()[..12].into()
}

/// Outside the project, since tools look for their settings in the folders above them.
fn default_folder(top: &Path, settings: &str) -> Result<PathBuf> {
    let given = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let caches = given.into_iter().chain(std::env::home_dir().map(|home| home.join(".cache")));
    let name = top.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(|sign: char| !sign.is_ascii_alphanumeric(), "-");
    let own = format!("rtrace-{}", nix::unistd::getuid());
    let places = caches.map(|cache| cache.join("rtrace")).chain([std::env::temp_dir().join(own)]);
    let mut folders = places
        .filter(|place| !place.starts_with(top) && is_own_folder(place))
        .map(|place| place.join(format!("replay/{name}-{}", digest(settings))));
    folders.next().context("found no place for the clone. Name a folder with --scratch")
}

/// Makes it if need be.
fn is_own_folder(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let found = fs::create_dir_all(folder).and_then(|()| folder.symlink_metadata());
    found.is_ok_and(|it| it.uid() == nix::unistd::getuid().as_raw())
}

/// Where a folder is, or would be once it is made.
fn real_place(folder: &Path) -> std::io::Result<PathBuf> {
    let mut place = PathBuf::new();
    for part in std::path::absolute(folder)?.components() {
        match part {
            std::path::Component::ParentDir => _ = place.pop(),
            name => place.push(name),
        }
        place = place.canonicalize().unwrap_or(place);
    }
    Ok(place)
}

impl Scratch {
    pub fn open(given: Option<&Path>, top: &Path, settings: &str) -> Result<Self> {
        let folder = given.map_or_else(|| default_folder(top, settings), |it| Ok(it.into()))?;
        let (folder, name) = (real_place(&folder)?, folder.display());
        let unusable = || format!("cannot work in {name}. Name another folder with --scratch");
        ensure!(
            !folder.starts_with(top) && !top.starts_with(&folder),
            "{name} overlaps the project. Name a folder outside it with --scratch"
        );
        fs::create_dir_all(&folder).with_context(unusable)?;
        ensure!(
            folder.join(LOCK).exists()
                || folder.read_dir().with_context(unusable)?.next().is_none(),
            "{name} has other files in it. Name an empty folder with --scratch"
        );
        let lock = File::create(folder.join(LOCK)).with_context(unusable)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another replay is at work in {name}. Wait for it, or use another --scratch");
        }
        Ok(Self { folder, is_kept: given.is_some(), _lock: lock })
    }

    /// The state of an unfinished replay with the same settings, or else a clean start.
    pub fn resume(&mut self, settings: &str, restart: bool) -> Result<State> {
        let key = digest(settings);
        let stored = fs::read(self.file(STATE)).ok();
        let stored = stored.and_then(|json| serde_json::from_slice::<State>(&json).ok());
        let is_whole = |state: &State| {
            // With no recording, the user may have stopped it to mend the set-up.
            !state.recorded.is_empty()
                && self.clone_folder().is_dir()
                && state.recorded.iter().all(|it| self.index(*it).exists())
        };
        if let Some(state) = stored.filter(|it| !restart && it.key == key && is_whole(it)) {
            return Ok(state);
        }
        self.forget();
        for name in [CLONE, INDEXES, LOGS] {
            self.remove(name)?;
        }
        for name in [INDEXES, LOGS] {
            fs::create_dir(self.file(name))?;
        }
        Ok(State { key, ..State::default() })
    }

    pub fn save(&self, state: &State) -> Result<()> {
        let draft = self.file("unfinished.new");
        let saved = fs::write(&draft, serde_json::to_vec(state)?);
        saved.and_then(|()| fs::rename(draft, self.file(STATE))).with_context(|| self.is_full())
    }

    /// So that the next replay starts anew.
    pub fn forget(&self) {
        let _ = fs::remove_file(self.file(STATE));
    }

    pub fn finish(&self, report: &Report) -> Result<()> {
        let json = serde_json::to_vec(report)?;
        fs::write(self.file("replay.json"), json).with_context(|| self.is_full())?;
        self.forget();
        for name in [CLONE, INDEXES].into_iter().filter(|_| !self.is_kept) {
            // The next replay says what is in the way, if it still is.
            let _ = self.remove(name);
        }
        Ok(())
    }

    /// Frees a recording that no later commit selects from.
    pub fn release(&self, position: usize) {
        if !self.is_kept {
            let _ = fs::remove_file(self.index(position));
        }
    }

    fn remove(&self, name: &str) -> Result<()> {
        let path = self.file(name);
        match fs::remove_dir_all(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            other => other.with_context(|| format!("cannot clear {}. Delete it", path.display())),
        }
    }

    pub fn is_full(&self) -> String {
        format!("cannot write in {}. Make room, or use --scratch", self.folder.display())
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn clone_folder(&self) -> PathBuf {
        self.file(CLONE)
    }

    /// The index as it was after the commit at this position of the range.
    pub fn index(&self, position: usize) -> PathBuf {
        self.file(INDEXES).join(position.to_string())
    }

    pub fn log(&self, commit: &str) -> PathBuf {
        self.file(LOGS).join(format!("{}.log", &commit[..12]))
    }
}
