//! Hears which of the project's files are saved.
//!
//! It watches folders, so a file that an editor replaces by a rename needs nothing special.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use bstr::BString;
use hashbrown::HashMap;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify, WatchDescriptor};
use rtrace_ecosystems::conventions;
use rtrace_model::{Project, is_named};

/// What editors keep beside a file while it is open, or write on the way to saving it.
const OF_EDITORS: &str =
    "*~|.*.swp|.*.swo|.*.swx|4913|.#*|#*#|*___jb_tmp___|*___jb_old___|.goutputstream-*|.rtrace-*";

pub struct Saves<'a> {
    project: &'a Project,
    inotify: Inotify,
    folders: HashMap<WatchDescriptor, PathBuf>,
    /// What has been created since the paths were last taken.
    created: BTreeSet<BString>,
    /// Stored paths. The root stands for events that the kernel has dropped.
    pub paths: BTreeSet<BString>,
}

impl<'a> Saves<'a> {
    pub fn of(project: &'a Project) -> Result<Self> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        let mut saves = Self {
            project,
            inotify,
            folders: HashMap::new(),
            created: BTreeSet::new(),
            paths: BTreeSet::new(),
        };
        saves.watch(vec![project.root.clone()])?;
        Ok(saves)
    }

    fn stored(&self, path: &Path) -> BString {
        self.project.shorten(path.as_os_str().as_encoded_bytes())
    }

    /// With all the folders below them that are not ignored, a level at a time.
    fn watch(&mut self, mut folders: Vec<PathBuf>) -> Result<()> {
        let events = Flags::IN_CLOSE_WRITE
            | Flags::IN_CREATE
            | Flags::IN_DELETE
            | Flags::IN_MOVE
            | Flags::IN_ATTRIB
            | Flags::IN_ONLYDIR
            | Flags::IN_DONT_FOLLOW;
        while !folders.is_empty() {
            let stored = Vec::from_iter(folders.iter().map(|it| self.stored(it)));
            let ignored = self.project.ignored(&stored);
            let counts = |(folder, stored): &(PathBuf, BString)| {
                stored == "." || !ignored.contains(stored) && !is_of_tools(folder)
            };
            for (folder, _) in std::mem::take(&mut folders).into_iter().zip(stored).filter(counts) {
                match self.inotify.add_watch(&folder, events) {
                    Ok(watch) => _ = self.folders.insert(watch, folder.clone()),
                    Err(Errno::ENOSPC) => bail!(
                        "the project has more folders than one user may watch. Have its version \
                         control ignore some, or raise fs.inotify.max_user_watches"
                    ),
                    // It is gone again, or not this user's to read.
                    Err(_) => continue,
                }
                let entries = folder.read_dir().into_iter().flatten().flatten();
                let below = entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
                folders.extend(below.map(|it| it.path()));
            }
        }
        Ok(())
    }

    /// The paths so far, less the files that came and went again, as an editor's temporary ones do.
    pub fn take(&mut self) -> BTreeSet<BString> {
        let mut gone = std::mem::take(&mut self.created);
        gone.retain(|path| self.project.locate(path).symlink_metadata().is_err());
        &std::mem::take(&mut self.paths) - &gone
    }

    /// Returns whether anything happened within that time.
    pub fn listen(&mut self, patience: Duration) -> Result<bool> {
        let mut wait = [PollFd::new(self.inotify.as_fd(), PollFlags::POLLIN)];
        let _ = poll(&mut wait, PollTimeout::try_from(patience)?);
        let (mut has_heard, mut new) = (false, Vec::new());
        while let Ok(events) = self.inotify.read_events() {
            for event in events {
                let path = match (self.folders.get(&event.wd), event.name) {
                    _ if event.mask.contains(Flags::IN_Q_OVERFLOW) => self.project.root.clone(),
                    (Some(_), Some(name)) if is_named(name.as_encoded_bytes(), OF_EDITORS) => {
                        continue;
                    }
                    (Some(folder), Some(name)) => folder.join(name),
                    _ => continue,
                };
                let has_come = event.mask.intersects(Flags::IN_CREATE | Flags::IN_MOVED_TO);
                if has_come && event.mask.contains(Flags::IN_ISDIR) || path == self.project.root {
                    new.push(path.clone());
                }
                if !is_of_tools(&path) {
                    has_heard = true;
                    let stored = self.stored(&path);
                    if self.paths.insert(stored.clone()) && event.mask.contains(Flags::IN_CREATE) {
                        self.created.insert(stored);
                    }
                }
            }
        }
        self.watch(new).map(|()| has_heard)
    }
}

fn is_of_tools(path: &Path) -> bool {
    conventions().is_left_out_of_listings(path)
        || path.is_dir() && conventions().is_tools_folder(path)
}
