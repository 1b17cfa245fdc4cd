//! The index file, through its writer and its readers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rtrace_index::Index;
use rtrace_model::*;

/// A run whose tests read numbered files.
struct Run {
    builder: Builder,
    journal: Journal,
    facts: BTreeMap<u32, FactId>,
}

impl Run {
    fn start(index: &Path, time: u64) -> Self {
        let id = time.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let recording = Recording::new(id, time, "default".into());
        let journal = Journal::open(index, id).unwrap();
        Self { builder: Builder::new(recording), journal, facts: BTreeMap::new() }
    }

    fn test(&mut self, id: &str, files: impl IntoIterator<Item = u32>) -> &mut Self {
        let builder = &mut self.builder;
        let facts = files.into_iter().map(|file| {
            *self.facts.entry(file).or_insert_with(|| {
                let name = format!("src/module{}/file{file}.txt", file / 100);
                let fingerprint = Fingerprint::content(blake3::hash(name.as_bytes()).into(), 0);
                let (path, kind) = (builder.path(name.as_bytes()), AccessKind::Read);
                builder.fact(Fact::new(path, kind, fingerprint))
            })
        });
        let facts = facts.collect();
        let scope = builder.scope(ScopeKind::Test, id.into());
        builder.extend(scope, facts, Contents::default());
        let name = TestName { id: id.into(), ..TestName::default() };
        builder.test(name, "case", Outcome::Passed, Duration::ZERO, scope);
        self
    }

    fn flush(&mut self) {
        self.builder.take_frames().iter().for_each(|frame| self.journal.append(frame).unwrap());
    }

    fn finish(mut self, replaces: bool) {
        self.builder.end(false, replaces, Vec::new(), None, Vec::new());
        self.flush();
        self.journal.close().unwrap();
    }
}

type Manifests = BTreeMap<String, BTreeSet<u32>>;

fn record(index: &Path, time: u64, tests: &Manifests) {
    let mut run = Run::start(index, time);
    for (id, files) in tests {
        run.test(id, files.iter().copied());
    }
    run.finish(false);
}

fn manifests(index: &Path) -> Manifests {
    let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
    let number =
        |path: String| path.split("file").last().unwrap().replace(".txt", "").parse().unwrap();
    let index = Index::open(index).unwrap();
    let manifest =
        |test: &rtrace_index::Test| test.manifest().map(|a| number(text(a.path()))).collect();
    index.tests().map(|test| (text(test.id()), manifest(&test))).collect()
}

fn tests(list: &[(&str, &[u32])]) -> Manifests {
    list.iter().map(|(id, files)| (id.to_string(), files.iter().copied().collect())).collect()
}

#[test]
fn the_api_leads_from_a_path_to_its_tests_and_what_they_saw() {
    let file = tempfile::NamedTempFile::new().unwrap();
    record(file.path(), 1, &tests(&[("a", &[1, 2]), ("b", &[2]), ("c", &[3])]));
    let (index, path) = (Index::open(file.path()).unwrap(), "src/module0/file2.txt");
    let users: Vec<_> = index.who(path).collect();
    assert_eq!(users.iter().map(|test| test.id()).collect::<Vec<_>>(), [b"a", b"b"]);
    assert_eq!(index.who("src/unknown").count(), 0);
    let access = users[1].manifest().next().unwrap();
    assert!(access.is_own() && !access.is_generated() && !access.lacks_origin());
    let hash = blake3::hash(path.as_bytes());
    assert!(
        matches!(access.fingerprint(), Fingerprint::Content { hash: seen, .. } if hash == *seen)
    );
}

#[test]
fn two_writers_at_once_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let index = folder.path().join("index");
    std::thread::scope(|threads| {
        for writer in 0..4u32 {
            let index = &index;
            threads.spawn(move || {
                for round in 0..10 {
                    let number = writer * 10 + round;
                    let mut run = Run::start(index, number.into());
                    run.test(&format!("a{number}"), [number]).flush();
                    run.test(&format!("b{number}"), [number, 99]);
                    run.finish(false);
                }
            });
        }
    });
    let found = manifests(&index);
    assert_eq!(found.len(), 80);
    assert_eq!(found["b37"], BTreeSet::from([37, 99]));
}

#[test]
fn a_write_torn_at_any_byte_keeps_finished_tests_and_takes_new_ones() {
    let folder = tempfile::tempdir().unwrap();
    let index = folder.path().join("index");
    record(&index, 1, &tests(&[("old", &[1])]));
    let mut run = Run::start(&index, 2);
    run.test("finished", [2]).flush();
    let whole = fs::read(&index).unwrap().len();
    run.test("torn", [3]).flush();
    drop(run);
    let bytes = fs::read(&index).unwrap();
    for length in whole..bytes.len() {
        fs::write(&index, &bytes[..length]).unwrap();
        assert_eq!(manifests(&index), tests(&[("old", &[1]), ("finished", &[2])]));
    }
    record(&index, 3, &tests(&[("new", &[4])]));
    assert_eq!(manifests(&index), tests(&[("old", &[1]), ("finished", &[2]), ("new", &[4])]));
}

#[test]
fn any_cut_or_flipped_byte_of_a_finished_index_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let index = folder.path().join("index");
    record(&index, 1, &tests(&[("a", &[1, 2])]));
    let bytes = fs::read(&index).unwrap();
    for position in 0..bytes.len() {
        fs::write(&index, &bytes[..position]).unwrap();
        assert!(matches!(Index::open(&index), Err(Error::Damaged(..))), "cut at {position}");
        let mut flipped = bytes.clone();
        flipped[position] ^= 0x10;
        fs::write(&index, flipped).unwrap();
        assert!(Index::open(&index).is_err(), "flip at {position}");
    }
}

#[test]
fn replace_forgets_tests_that_did_not_run_and_history_stays() {
    let folder = tempfile::tempdir().unwrap();
    let index = folder.path().join("index");
    record(&index, 1, &tests(&[("gone", &[1]), ("kept", &[2])]));
    let mut run = Run::start(&index, 2);
    run.test("kept", [3]);
    run.finish(true);
    assert_eq!(manifests(&index), tests(&[("kept", &[3])]));
    let graph = Graph::open(&[&index]).unwrap();
    assert_eq!(graph.tests[0].history, [(1, Outcome::Passed)]);
    assert_eq!(graph.recordings.len(), 1);
}

/// A tenth of 25,000 tests over 200,000 files, each with 1,800 shared paths and 200 of its own.
#[test]
fn shared_paths_are_stored_once() {
    let folder = tempfile::tempdir().unwrap();
    let index = folder.path().join("index");
    let mut state = 7u64;
    let mut random = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as u32 % 20_000
    };
    let shared: Vec<Vec<u32>> = (0..5).map(|_| (0..1800).map(|_| random()).collect()).collect();
    let mut run = Run::start(&index, 1);
    for test in 0..2500 {
        let own = (0..200).map(|_| random());
        run.test(&format!("test{test}"), shared[test / 500].iter().copied().chain(own));
    }
    run.finish(false);
    let size = fs::metadata(&index).unwrap().len();
    assert!(size < 2_500_000, "{size} bytes");
}

fn some_tests() -> impl Strategy<Value = Manifests> {
    prop::collection::btree_map("[a-h]", prop::collection::btree_set(0..90u32, 0..80), 1..6)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(4), cases: 40, ..Config::default() })]

    #[test]
    fn each_test_reads_back_from_its_newest_recording(runs in prop::collection::vec(some_tests(), 1..4)) {
        let folder = tempfile::tempdir().unwrap();
        let index = folder.path().join("index");
        let mut expected = Manifests::new();
        for (tests, time) in runs.into_iter().zip(1..) {
            record(&index, time, &tests);
            expected.extend(tests);
        }
        prop_assert_eq!(manifests(&index), expected);
    }

    /// The checksums are made right again, so that the damage reaches the records.
    #[test]
    fn damaged_records_are_refused_or_safe_to_use(
        tests in some_tests(),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let index = folder.path().join("index");
        record(&index, 1, &tests);
        let attempts = vec![(TestName::default(), true)];
        let lesson = RunOutcomes { id: 1, time: 1, suite: "default".into(), changed: None, attempts };
        Journal::add_history(&index, 7, &History::of(lesson)).unwrap();
        merge(std::slice::from_ref(&index), &index).unwrap();
        let whole = fs::read(&index).unwrap();
        let (mut records, mut frames) = (Vec::new(), &whole[24..]);
        while let Some((head, rest)) = frames.split_first_chunk::<20>() {
            let packed;
            (packed, frames) = rest.split_at(u32::from_le_bytes(head.as_chunks().0[1]) as usize);
            records.extend(zstd::decode_all(packed).unwrap());
        }
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut records) = *byte);
        let packed = zstd::bulk::compress(&records, 1).unwrap();
        let lengths = [packed.len() as u32, records.len() as u32].map(u32::to_le_bytes);
        let frame = [lengths.as_flattened(), &[0; 8], &packed].concat();
        let header = [&whole[..12], &24_u64.to_le_bytes()].concat();
        let sum = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes();
        fs::write(&index, [&header[..], &sum(&header), &sum(&frame), &frame].concat()).unwrap();
        match Graph::open(&[&index]) {
            Ok(graph) => {
                graph.manifest(&graph.reach(graph.tests.iter().map(|test| test.scope)));
                prop_assert!(graph.tests_with(|_| true).len() <= graph.tests.len());
                prop_assert!(merge(std::slice::from_ref(&index), &index).is_ok());
            }
            Err(error) => prop_assert!(matches!(error, Error::Damaged(..))),
        }
    }

    #[test]
    fn merging_ignores_order_and_repeats(shards in prop::array::uniform3(some_tests())) {
        let folder = tempfile::tempdir().unwrap();
        let [a, b, c, one, two] = ["a", "b", "c", "one", "two"].map(|name| folder.path().join(name));
        for ((path, tests), time) in [&a, &b, &c].into_iter().zip(&shards).zip(1..) {
            record(path, time, tests);
        }
        merge(&[a.clone(), b.clone(), c.clone()], &one).unwrap();
        merge(&[c.clone(), a.clone()], &two).unwrap();
        merge(&[b.clone(), two.clone(), c, a, b], &two).unwrap();
        prop_assert_eq!(fs::read(&one).unwrap(), fs::read(&two).unwrap());
        prop_assert_eq!(manifests(&one), shards.into_iter().flatten().collect::<Manifests>());
    }
}
