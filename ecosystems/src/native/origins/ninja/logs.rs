//! Ninja's two logs. Ninja itself may rewrite or delete them as it reads them, even under `-n`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hashbrown::HashMap;

use crate::shared::paths::join;

/// `.ninja_deps`, which has the headers of the rules with `deps = gcc` or `deps = msvc`.
#[derive(Default)]
pub struct Deps {
    paths: Vec<PathBuf>,
    by_output: HashMap<PathBuf, Vec<u32>>,
}

impl Deps {
    /// `None` for a log that is damaged, or of another version.
    pub fn read(log: &Path, folder: &Path) -> Option<Self> {
        const LISTS_INPUTS: u32 = 1 << 31;
        let (bytes, mut deps) = (std::fs::read(log).ok()?, Self::default());
        let mut rest = bytes.strip_prefix(b"# ninjadeps\n")?.strip_prefix(&4u32.to_ne_bytes())?;
        while let Some((head, after)) = rest.split_first_chunk() {
            let head = u32::from_ne_bytes(*head);
            let record;
            (record, rest) = after.split_at_checked((head & !LISTS_INPUTS) as usize)?;
            if head & LISTS_INPUTS == 0 {
                let (name, check) = record.split_last_chunk()?;
                (!u32::from_ne_bytes(*check) as usize == deps.paths.len()).then_some(())?;
                let name = name.split(|byte| *byte == 0).next()?;
                deps.paths.push(join(folder, OsStr::from_bytes(name)));
            } else {
                let numbers =
                    Vec::from_iter(record.as_chunks().0.iter().map(|it| u32::from_ne_bytes(*it)));
                let [output, _, _, inputs @ ..] = &numbers[..] else { return None };
                deps.by_output.insert(deps.paths.get(*output as usize)?.clone(), inputs.into());
            }
        }
        Some(deps)
    }

    pub fn of(&self, output: &Path) -> Option<Vec<PathBuf>> {
        let inputs = self.by_output.get(output)?.iter();
        inputs.map(|input| self.paths.get(*input as usize).cloned()).collect()
    }
}

/// From `.ninja_log`, when each output was last found to be up to date. A step that has nothing new
/// to write leaves the file's own time as it was.
pub fn times(log: &Path, folder: &Path) -> HashMap<PathBuf, SystemTime> {
    let text = std::fs::read_to_string(log).unwrap_or_default();
    let entry = |line: &str| {
        let mut fields = line.split('\t').skip(2);
        let time = UNIX_EPOCH + Duration::from_nanos(fields.next()?.parse().ok()?);
        Some((join(folder, fields.next()?), time))
    };
    text.lines().filter_map(entry).collect()
}
