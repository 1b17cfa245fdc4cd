//! The list that tells a runner which tests to skip. `docs/markers.md` describes its files.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use rtrace_model::{Report, TestName};

use super::markers;

const POLL: std::time::Duration = std::time::Duration::from_millis(2);
pub const VARIABLE: &str = "RTRACE_SELECTION";
/// Names the test that a process belongs to.
pub const TEST_VARIABLE: &str = "RTRACE_TEST";
const LIST: &str = "selection";
const ORDER: &str = "order";
pub(super) const ASKS: &str = "asks";
const SEEN: &str = "seen";
pub const EFFECTS: &str = "effects";
const DEFINITIONS: &str = "definitions";

/// Which of the tests that the list does not name should run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NewTests {
    /// From 1, or 0 for none.
    pub shard: u32,
    pub shards: u32,
}

impl Default for NewTests {
    fn default() -> Self {
        Self::ALL
    }
}

impl NewTests {
    pub const ALL: Self = Self { shard: 1, shards: 1 };
    pub const NONE: Self = Self { shard: 0, shards: 1 };
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    /// Whether each known test runs.
    pub known: BTreeMap<TestName, bool>,
    pub new: NewTests,
    /// What the runner said of how each test is run, where it said anything.
    pub definitions: Vec<(TestName, BString)>,
    /// The tests that their runner skipped when they were recorded.
    pub skipped: Vec<TestName>,
    /// The best first. Those that are marked keep their order among themselves.
    pub order: Vec<(TestName, bool)>,
    /// Set if the run is to be watched: the slots that the tests which are left out would write.
    pub slots: Option<Vec<BString>>,
    /// A runner that has loaded its tests may ask for a shorter list.
    pub asks: bool,
    /// Some tests shared a native process.
    pub shares_memory: bool,
}

/// Whether this process belongs to a test already. What a test starts is never skipped.
pub fn inside_test() -> bool {
    std::env::var_os(TEST_VARIABLE).is_some_and(|id| !id.is_empty())
}

fn key(name: &TestName) -> Vec<u8> {
    [name.unit.as_slice(), b"\0", &name.id, b"\0"].concat()
}

/// The tuples of `N` NUL-terminated fields in `bytes`.
fn rows<const N: usize>(bytes: &[u8]) -> Vec<[&[u8]; N]> {
    bytes.split_str(b"\0").collect::<Vec<_>>().as_chunks().0.to_vec()
}

impl Selection {
    pub fn of(known: BTreeMap<TestName, bool>, new: NewTests) -> Self {
        let (definitions, skipped, order, slots, asks, shares_memory) = Default::default();
        Self { known, new, definitions, skipped, order, slots, asks, shares_memory }
    }

    pub fn runs(&self, name: &TestName) -> bool {
        self.known.get(name).copied().unwrap_or_else(|| self.new_runs(name))
    }

    fn new_runs(&self, name: &TestName) -> bool {
        crc32fast::hash(&key(name)) % self.new.shards.max(1) + 1 == self.new.shard
    }

    /// Whether it leaves out any test at all.
    pub fn skips(&self) -> bool {
        self.asks || self.new != NewTests::ALL || self.known.values().any(|runs| !runs)
    }

    pub(crate) fn with_every_test(&self) -> Self {
        let known = self.known.keys().map(|name| (name.clone(), true)).collect();
        Self { known, new: NewTests::ALL, slots: None, asks: false, ..self.clone() }
    }

    pub(super) fn list(&self) -> Vec<u8> {
        let mut list = format!("1\0{}\0{}\0", self.new.shard, self.new.shards).into_bytes();
        for (name, runs) in &self.known {
            list.extend(if *runs { b"run\0".as_slice() } else { b"skip\0" });
            list.extend(key(name));
        }
        list
    }

    pub(crate) fn write(&self, folder: &Path) -> io::Result<()> {
        let write = |name, contents| std::fs::write(folder.join(name), contents);
        write(LIST, self.list())?;
        if self.asks {
            write(ASKS, Vec::new())?;
        }
        let rows =
            self.definitions.iter().map(|(name, it)| [key(name), it.to_vec(), vec![0]].concat());
        write(DEFINITIONS, bstr::concat(rows))?;
        write("skipped", bstr::concat(self.skipped.iter().map(key)))?;
        if let Some(slots) = &self.slots {
            write("slots", bstr::concat(slots.iter().flat_map(|slot| [slot.as_slice(), b"\0"])))?;
            write(EFFECTS, Vec::new())?;
        }
        if !self.order.is_empty() {
            let row = |(name, is_fixed): &(TestName, bool)| {
                [if *is_fixed { b"fixed\0".to_vec() } else { b"free\0".to_vec() }, key(name)]
                    .concat()
            };
            write(ORDER, bstr::concat(self.order.iter().map(row)))?;
        }
        Ok(())
    }
}

/// The selection that an rtrace further out handed to this process.
pub struct GivenSelection {
    folder: PathBuf,
    selection: Selection,
}

impl GivenSelection {
    /// Reads only the entries that `wanted` accepts. With no usable list, everything runs.
    pub fn read(wanted: impl Fn(&[u8], &[u8]) -> bool) -> Option<Self> {
        Self::read_answer(None, wanted)
    }

    /// As `read`, for a runner whose programs have been built. It has all units that start so.
    pub fn after_building(unit: &[u8], knows_definitions: bool) -> Option<Self> {
        let definitions = if knows_definitions { &b"1"[..] } else { b"" };
        let request = markers::text("built", &[("unit", unit), ("definitions", definitions)]);
        Self::read_answer(Some(&request), |known, _| known.starts_with(unit))
    }

    fn read_answer(request: Option<&str>, wanted: impl Fn(&[u8], &[u8]) -> bool) -> Option<Self> {
        let folder = PathBuf::from(std::env::var_os(VARIABLE).filter(|_| !inside_test())?);
        let answer = request.and_then(|it| ask(&folder, it));
        let list = answer.or_else(|| std::fs::read(folder.join(LIST)).ok())?;
        let rows = rows::<3>(&list);
        let ([b"1", shard, shards], tests) = rows.split_first()? else { return None };
        let number = |text: &[u8]| text.to_str().ok()?.parse().ok();
        let new = NewTests { shard: number(shard)?, shards: number(shards)? };
        let known =
            tests.iter().filter(|[_, unit, id]| wanted(unit, id)).map(|[verdict, unit, id]| {
                (TestName { unit: (*unit).into(), id: (*id).into() }, *verdict != b"skip")
            });
        let selection = Selection::of(known.collect(), new);
        Some(Self { folder, selection })
    }

    /// As `meet`, for a process that has one test to ask about.
    pub fn runs(name: &TestName) -> bool {
        Self::read(|_, id| id == name.id).is_none_or(|given| given.meet(name))
    }

    pub fn known(&self) -> impl Iterator<Item = &TestName> {
        self.selection.known.keys()
    }

    pub fn definitions(&self) -> BTreeMap<TestName, Vec<BString>> {
        let list = std::fs::read(self.folder.join(DEFINITIONS)).unwrap_or_default();
        let mut definitions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for [unit, id, definition] in rows(&list) {
            let name = TestName { unit: unit.into(), id: id.into() };
            definitions.entry(name).or_default().push(definition.into());
        }
        definitions
    }

    /// Whether the test runs. Also tells rtrace that it exists.
    pub fn meet(&self, name: &TestName) -> bool {
        let seen = std::fs::File::options().append(true).create(true).open(self.folder.join(SEEN));
        // Only the summary needs this.
        let _ = seen.and_then(|mut seen| seen.write_all(&key(name)));
        self.selection.runs(name)
    }
}

/// `None` if rtrace gives no answer.
fn ask(folder: &Path, request: &str) -> Option<Vec<u8>> {
    let is_open = || folder.join(ASKS).exists().then_some(());
    is_open()?;
    let mut draft = tempfile::Builder::new().prefix("question-").tempfile_in(folder).ok()?;
    let [asked, answer] = ["request", "answer"].map(|it| draft.path().with_extension(it));
    draft.write_all(request.as_bytes()).ok()?;
    draft.persist(asked).ok()?;
    loop {
        match std::fs::read(&answer) {
            Ok(list) => return Some(list),
            Err(_) => std::thread::sleep(is_open().map(|()| POLL)?),
        }
    }
}

pub fn read_effects(folder: &Path) -> Vec<Report> {
    let reports = std::fs::read(folder.join(EFFECTS)).unwrap_or_default();
    reports.split_str("\0").filter_map(rtrace_collector::parse_report).collect()
}

pub fn read_seen(folder: &Path) -> Option<Vec<TestName>> {
    let seen = std::fs::read(folder.join(SEEN)).ok()?;
    let names =
        rows(&seen).into_iter().map(|[unit, id]| TestName { unit: unit.into(), id: id.into() });
    Some(names.collect())
}
