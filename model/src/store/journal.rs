//! Appending one run's frames to an index that other runs may be appending to.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::builder::Encoder;
use super::container::{self, Byte, Frame, Frames, HEADER_BYTES, Lock};
use super::record::Record;
use super::rewrite;
use crate::error::Error;
use crate::graph::Graph;
use crate::history::History;
use crate::records::FORMAT;

/// After a run that has written this much, questions are worth a directory.
const LARGE_RUN: u64 = 1 << 20;

pub struct Journal {
    pub(super) path: PathBuf,
    pub(super) file: File,
    stream: u64,
    /// The end of the last frame that this writer knows to be whole.
    end: u64,
    written: u64,
}

impl Journal {
    /// Makes the index if there is none, and rewrites one of an older format. `stream` must be random.
    pub fn open(path: &Path, stream: u64) -> Result<Self, Error> {
        let failed = |error| Error::Write(path.into(), error);
        loop {
            let file = match File::options().read(true).write(true).open(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => {
                    create(path).map_err(failed)?;
                    continue;
                }
                other => other.map_err(failed)?,
            };
            let is_old = container::read_header(&file, path).is_ok_and(|it| it.format < FORMAT);
            let mode = if is_old { libc::F_WRLCK } else { libc::F_RDLCK };
            Lock::wait(&file, Byte::Writers, mode).map_err(failed)?.keep();
            let found = file.metadata().map_err(failed)?;
            if path.metadata().map_err(failed)?.ino() != found.ino() {
                continue;
            }
            let lock = Lock::wait(&file, Byte::Contents, libc::F_WRLCK).map_err(failed)?;
            // An empty file, as `mktemp` makes, is a new index.
            if found.is_file() && file.metadata().map_err(failed)?.len() == 0 {
                file.write_all_at(&container::header(HEADER_BYTES as u64), 0).map_err(failed)?;
            }
            let header = container::read_header(&file, path)?;
            drop(lock);
            let path = path.canonicalize().map_err(failed)?;
            let journal = Self { path, file, stream, end: header.sealed, written: 0 };
            if header.format == FORMAT {
                return Ok(journal);
            } else if is_old {
                journal.replace(&Graph::open(&[&journal.path])?).map_err(failed)?;
            }
        }
    }

    pub fn add_history(path: &Path, stream: u64, history: &History) -> Result<(), Error> {
        let (mut journal, mut encoder) = (Self::open(path, stream)?, Encoder::default());
        encoder.push(&Record::History(history.to_bytes()));
        encoder.take().iter().try_for_each(|frame| journal.append(frame))?;
        journal.close()
    }

    /// After an error the stream must not go on, since later frames build on this one.
    pub fn append(&mut self, frame: &Frame) -> Result<(), Error> {
        let append = || {
            let bytes = frame.pack(self.stream)?;
            let _lock = Lock::wait(&self.file, Byte::Contents, libc::F_WRLCK)?;
            let end = self.repair()?;
            if let Err(error) = self.file.write_all_at(&bytes, end) {
                let _ = self.file.set_len(end);
                return Err(error);
            }
            Ok((end, bytes.len() as u64))
        };
        let (start, length) = append().map_err(|error| Error::Write(self.path.clone(), error))?;
        self.end = start + length;
        self.written += length;
        Ok(())
    }

    /// Finds the end of the other writers' frames, and cuts off one that a killed writer tore.
    fn repair(&self) -> io::Result<u64> {
        let length = self.file.metadata()?.len();
        if length == self.end {
            return Ok(length);
        }
        let mut frames = Frames::from(&self.file, self.end)?;
        while frames.next_whole()?.is_some() {}
        let end = frames.end;
        if end < length {
            self.file.set_len(end)?;
        } else if end > length {
            return Err(io::Error::other("something truncated it during the run"));
        }
        Ok(end)
    }

    /// Makes the run's frames durable, and drops what they outdate if that is worth a rewrite.
    pub fn close(self) -> Result<(), Error> {
        let seal = || {
            if self.path.metadata().ok().map(|now| now.ino()) != Some(self.file.metadata()?.ino()) {
                return Err(io::Error::other("something removed it during the run"));
            }
            let _lock = Lock::wait(&self.file, Byte::Contents, libc::F_WRLCK)?;
            let end = self.repair()?;
            self.file.sync_data()?;
            self.file.write_all_at(&container::header(end), 0)?;
            Ok(end)
        };
        let end = seal().map_err(|error| Error::Write(self.path.clone(), error))?;
        let others = end - self.written - HEADER_BYTES as u64;
        // Small runs rewrite at random, so that the cost for each byte written stays the same.
        if self.written >= LARGE_RUN || others > 0 && self.stream % others < self.written * 4 {
            // The index is whole without this, so a failure here is none of the run's.
            let _ = self.compact();
        }
        Ok(())
    }

    fn compact(&self) -> Option<()> {
        let _alone = Lock::try_alone(&self.file, Byte::Writers)?;
        self.replace(&Graph::open(&[&self.path]).ok()?).ok()
    }

    pub(super) fn replace(&self, graph: &Graph) -> io::Result<()> {
        let bytes = rewrite::canonical(graph)?;
        let mut new = beside(&self.path)?;
        new.write_all(&bytes)?;
        new.as_file().set_permissions(self.file.metadata()?.permissions())?;
        new.as_file().sync_data()?;
        new.persist(&self.path)?;
        Ok(())
    }
}

fn beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut builder = tempfile::Builder::new();
    builder.prefix(".rtrace-").permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)
}

/// A reader never meets a file without its header.
fn create(path: &Path) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let mut new = beside(path)?;
    new.write_all(&container::header(HEADER_BYTES as u64))?;
    match new.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => Err(lost.error),
        _ => Ok(()),
    }
}
