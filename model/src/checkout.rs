//! What the project's version control says of its files: git, Mercurial or Subversion.

use std::io;
use std::process::Command;

use bstr::{BString, ByteSlice};
use hashbrown::HashSet;

use crate::control::{Control, is_records_folder};
use crate::project::{Project, split_path};

/// What `hg status` or `svn status` says of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Tracked,
    Untracked,
    Ignored,
}

impl Project {
    /// `None` in a plain folder.
    pub fn control(&self) -> Option<Control> {
        self.root.ancestors().find_map(Control::at)
    }

    pub fn has_git(&self) -> bool {
        self.control() == Some(Control::Git)
    }

    fn ask(&self, control: Control, arguments: &[&str]) -> io::Result<Vec<u8>> {
        let mut command = Command::new(control.name());
        // These keep a user's settings and language out of the answer.
        command.args(arguments).env("HGPLAIN", "1").env("LC_ALL", "C.UTF-8");
        command.current_dir(&self.root);
        self.output(command, b"")
    }

    fn in_state(&self, control: Control, wanted: State) -> io::Result<Vec<BString>> {
        if control == Control::Mercurial {
            let flags = ["-macd", "-u", "-i"][wanted as usize];
            // With a pattern, the paths start at the working folder.
            let said = self.ask(control, &["status", flags, "-n0", "--subrepos", "."])?;
            return Ok(said
                .split_str("\0")
                .filter(|it| !it.is_empty())
                .map(|it| self.stored(it))
                .collect());
        }
        let said = self.ask(control, &["status", "--verbose", "--no-ignore", "--xml"])?;
        let entries = svn_entries(&said).map_err(io::Error::other)?;
        let paths =
            entries.into_iter().filter(|it| it.1 == wanted).map(|it| self.stored(it.0.as_bytes()));
        Ok(match wanted {
            State::Ignored => paths.collect(),
            State::Tracked => paths.filter(|path| !self.locate(path).is_dir()).collect(),
            // It names a new folder, and not what is in it.
            State::Untracked => paths.flat_map(|path| self.files_in(&path)).collect(),
        })
    }

    fn files_in(&self, path: &[u8]) -> Vec<BString> {
        let walk = walkdir::WalkDir::new(self.locate(path)).follow_root_links(false).into_iter();
        let entries = walk.filter_entry(|it| !is_records_folder(it.file_name().as_encoded_bytes()));
        let files = entries.flatten().filter(|it| !it.file_type().is_dir());
        files.map(|it| self.shorten(it.path().as_os_str().as_encoded_bytes())).collect()
    }

    /// The files under version control, also in submodules. `None` in a plain folder.
    pub fn tracked(&self) -> Option<io::Result<Vec<BString>>> {
        Some(match self.control()? {
            Control::Git => self.git_paths(&["ls-files", "-z", "--recurse-submodules"], b""),
            other => self.in_state(other, State::Tracked),
        })
    }

    /// The files that are neither tracked nor ignored. `None` in a plain folder, or if that cannot be told.
    pub fn untracked(&self) -> Option<Vec<BString>> {
        let files = match self.control()? {
            Control::Git => {
                self.git_paths(&["ls-files", "-z", "--others", "--exclude-standard"], b"")
            }
            other => self.in_state(other, State::Untracked),
        };
        Some(Vec::from_iter(files.ok()?.into_iter().filter(|it| !it.starts_with(b".rtrace/"))))
    }

    /// Which of these paths, all of them in this checkout, are ignored. If that cannot be told, none.
    pub fn ignored(&self, paths: &[BString]) -> HashSet<BString> {
        let Some(control) = self.control().filter(|_| !paths.is_empty()) else {
            return HashSet::new();
        };
        if control == Control::Git {
            let question = paths.iter().flat_map(|it| [b"./", it.as_slice(), b"\0"]);
            let question = bstr::concat(question);
            let ask = |flags: &str| self.git(&Vec::from_iter(flags.split(' ')), &question);
            // With the index, git refuses a path in a submodule.
            let said = ask("check-ignore -z --stdin")
                .or_else(|_| ask("check-ignore -z --stdin --no-index"));
            let said = said.unwrap_or_default();
            return said
                .split_str("\0")
                .filter_map(|it| Some(it.strip_prefix(b"./")?.into()))
                .collect();
        }
        // These two speak only of what exists. Mercurial speaks only of files, and a folder that has
        // no others counts as ignored.
        let ignored = self.in_state(control, State::Ignored).unwrap_or_default();
        let mut ignored = HashSet::<&[u8]>::from_iter(ignored.iter().map(|it| it.as_slice()));
        let others = [self.tracked().and_then(Result::ok), self.untracked()].into_iter().flatten();
        let others = Vec::from_iter(others.flatten());
        let in_use = HashSet::<_>::from_iter(others.iter().flat_map(|it| with_folders(it)));
        let folders = ignored.iter().flat_map(|it| with_folders(it));
        ignored.extend(Vec::from_iter(folders.filter(|it| *it != b"." && !in_use.contains(it))));
        let is_ignored = |path: &&BString| with_folders(path).any(|it| ignored.contains(it));
        paths.iter().filter(is_ignored).cloned().collect()
    }
}

fn with_folders(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(path), |it| (!matches!(*it, b"." | b"/")).then(|| split_path(it).0))
}

fn svn_entries(xml: &[u8]) -> Result<Vec<(String, State)>, quick_xml::Error> {
    use quick_xml::events::Event;
    let (mut reader, mut entries, mut path) =
        (quick_xml::Reader::from_reader(xml), Vec::new(), String::new());
    loop {
        let element = match reader.read_event()? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(entries),
            _ => continue,
        };
        let attribute = |name| -> Result<Option<String>, quick_xml::Error> {
            let Some(found) = element.try_get_attribute(name)? else { return Ok(None) };
            Ok(Some(found.normalized_value(quick_xml::XmlVersion::Implicit1_0)?.into()))
        };
        path = attribute("path")?.unwrap_or(path);
        let state = match attribute("item")?.as_deref() {
            None | Some("deleted" | "external") => continue,
            Some("unversioned") => State::Untracked,
            Some("ignored") => State::Ignored,
            Some(_) => State::Tracked,
        };
        entries.push((path.clone(), state));
    }
}
