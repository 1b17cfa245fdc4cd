//! The variables that a package's tests read, from the log that Go keeps for its own cache.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use crate::shared::command::flags::is_in;
use crate::shared::{markers, wrapper};

pub struct Log(PathBuf);

impl Log {
    /// A fuzzer hands its arguments to its workers, which would each start the log anew.
    pub fn for_run(arguments: &[BString]) -> Option<Self> {
        let is_taken = arguments.iter().any(|word| is_in("-test.testlogfile -test.fuzz", word));
        (!is_taken).then(|| Self(wrapper::file(&format!("go-log-{}", std::process::id()))))
    }

    pub fn flag(&self) -> String {
        format!("-test.testlogfile={}", self.0.display())
    }

    pub fn report(self) {
        // A binary that ended before its tests began has written none.
        let log = std::fs::read(&self.0).unwrap_or_default();
        let names = BTreeSet::from_iter(log.lines().filter_map(|it| it.strip_prefix(b"getenv ")));
        names.into_iter().for_each(|name| markers::send("variable", &[("name", name)]));
        let _ = std::fs::remove_file(self.0);
    }
}
