//! Follows how tests end in a run that is not traced, from what their runners report.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::SystemTime;

use bstr::{BString, ByteSlice};
use rtrace_collector::modified;
use rtrace_model::TestName;

use crate::native::ctest;
use crate::shared::injection::Injection;
use crate::shared::outcomes::FILE;

/// A file that another process is adding to.
struct GrowingFile {
    /// CTest 4 adds some letters to the name.
    path: PathBuf,
    /// An older one is left from a run that was killed.
    since: Option<SystemTime>,
    file: Option<File>,
    unread: Vec<u8>,
}

impl GrowingFile {
    fn new(path: PathBuf, since: Option<SystemTime>) -> Self {
        Self { path, since, file: None, unread: Vec::new() }
    }

    fn open(&self) -> Option<File> {
        let start = self.path.as_os_str().as_encoded_bytes();
        let mut paths = self.path.parent()?.read_dir().ok()?.flatten().map(|it| it.path());
        let is_it = |it: &PathBuf| {
            it.as_os_str().as_encoded_bytes().starts_with(start) && modified(it) >= self.since
        };
        File::open(paths.find(is_it)?).ok()
    }

    /// The new bytes, up to the last `end`.
    fn take(&mut self, end: &[u8]) -> Vec<u8> {
        self.file = self.file.take().or_else(|| self.open());
        // A test with no outcome only teaches nothing.
        let _ = self.file.as_mut().map(|file| file.read_to_end(&mut self.unread));
        let whole = self.unread.rfind(end).map_or(0, |at| at + end.len());
        self.unread.drain(..whole).collect()
    }
}

pub struct Outcomes {
    reports: GrowingFile,
    /// ctest's verdicts come only at its end, but its log grows with each test.
    logs: Vec<GrowingFile>,
}

impl Outcomes {
    /// Asks the runners to report.
    pub fn ask(injection: &Injection) -> io::Result<Self> {
        let path = injection.write(FILE, "")?;
        let since = modified(&path);
        Ok(Self { reports: GrowingFile::new(path, since), logs: Vec::new() })
    }

    /// The attempts that have passed or failed since the last call, each with whether it failed.
    pub fn take(&mut self) -> Vec<(TestName, bool)> {
        let mut attempts = Vec::new();
        for report in self.reports.take(b"\0").split_str("\0") {
            let field = |key: &str| -> BString {
                let value =
                    report.split_str("/").find_map(|field| field.strip_prefix(key.as_bytes()));
                percent_encoding::percent_decode(value.unwrap_or_default()).collect()
            };
            let name = TestName { unit: field("unit="), id: field("id=") };
            match field("outcome=").as_slice() {
                outcome @ (b"passed" | b"failed") => attempts.push((name, outcome == b"failed")),
                _ if report.starts_with(b"log/") => self.logs.push(GrowingFile::new(
                    field("file=").to_path_lossy().into(),
                    self.reports.since,
                )),
                _ => {}
            }
        }
        for log in &mut self.logs {
            attempts
                .extend(ctest::failures(&log.take(b"\" time elapsed: ")).map(|name| (name, true)));
        }
        attempts
    }
}
