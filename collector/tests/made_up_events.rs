//! The collector from events to the index, with no tracer and no privilege.

use std::collections::BTreeSet;
use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rtrace_collector::{
    Baseline, Collector, Destination, Ecosystems, EventStream, Purpose, Role, Settings, Tool,
};
use rtrace_model::{
    AllConventions, Graph, Journal, Outcome, Project, Recording, TestEntry, TestName,
};
use rtrace_tracer::{Action, Event, Exec, File, Found, Inode, Lookup};
use tempfile::TempDir;

const COMMAND: u32 = 1;

/// One made-up runner, which names a test in its environment.
const ECOSYSTEMS: Ecosystems = Ecosystems {
    role: |exec| {
        let name = TestName { unit: "".into(), id: exec.variable("TEST")?.into() };
        Some(Role::Test { runner: "made-up", name })
    },
    tool: |_| Tool::default(),
    observers: Vec::new,
    origin_sources: Vec::new,
    source_maps: Vec::new,
};

/// Hands over one event at a time.
struct Replay {
    events: std::vec::IntoIter<Event>,
    /// How many events are left when Ctrl-C comes.
    interruption: Option<usize>,
}

impl EventStream for Replay {
    fn root(&self) -> u32 {
        COMMAND
    }

    fn next_batch(&mut self) -> Option<Vec<Event>> {
        self.events.next().map(|event| vec![event])
    }

    fn interrupted(&self) -> bool {
        self.interruption.is_some_and(|left| self.events.len() <= left)
    }
}

struct Run {
    folder: TempDir,
    root: PathBuf,
    events: Vec<Event>,
    interruption: Option<usize>,
}

impl Run {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        Self { folder, root, events: Vec::new(), interruption: None }
    }

    fn push(&mut self, process: u32, action: Action) -> &mut Self {
        self.events.push(Event { process, thread: process, view: None, action });
        self
    }

    fn lookup(&self, name: &str, follow: bool) -> Lookup {
        Lookup { base: self.root.as_os_str().as_bytes().into(), name: name.into(), follow }
    }

    fn exec(&self, test: &str) -> Action {
        let exec = Exec {
            lookup: self.lookup("/proc/program", true),
            program: File { path: None, inode: Inode::default() },
            arguments: Vec::new(),
            environment: vec![format!("TEST={test}").into()],
            streams: Vec::new(),
            time: Duration::from_secs(1),
        };
        Action::Exec(exec.into())
    }

    fn start(&mut self, process: u32, test: &str) -> &mut Self {
        let exec = self.exec(test);
        self.push(COMMAND, Action::Fork { child: process }).push(process, exec)
    }

    fn miss(&mut self, process: u32, name: &str) -> &mut Self {
        self.push(process, Action::Look { lookup: self.lookup(name, true), found: Found::Missing })
    }

    fn exit(&mut self, process: u32) -> &mut Self {
        let (status, time) = (ExitStatus::default(), Duration::from_secs(3));
        self.push(process, Action::Exit { status, time })
    }

    fn collect(&mut self) -> Recorded {
        let (project, index) = (Project::at(&self.root).unwrap(), self.folder.path().join("index"));
        let baseline = Baseline::scan(&project);
        baseline.settle();
        let settings = Settings {
            project,
            conventions: AllConventions::default(),
            excluded: Vec::new(),
            ignore_outside: true,
            purpose: Purpose::Tests { whole_command: None },
            replace: false,
            command: Vec::new(),
            notes: Vec::new(),
        };
        let recording = Recording::new(1, 1, "default".into());
        let journal = Journal::open(&index, recording.id).unwrap();
        let destination = Destination {
            journal,
            recording,
            previous: Graph::open(&[&index]).unwrap().into(),
            on_outcome: Box::new(|_, _| {}),
        };
        self.exit(COMMAND);
        let events = std::mem::take(&mut self.events).into_iter();
        let events = Replay { events, interruption: self.interruption };
        let collector =
            Collector::start(events, settings, ECOSYSTEMS, baseline, destination).unwrap();
        collector.finish().unwrap().1.unwrap();
        Recorded(Graph::open(&[&index]).unwrap())
    }
}

struct Recorded(Graph);

impl Recorded {
    fn test(&self, id: &str) -> &TestEntry {
        self.0.tests.iter().find(|test| test.name.id == id).unwrap()
    }

    /// Each like `absent a`.
    fn accesses(&self, id: &str) -> BTreeSet<String> {
        let manifest = self.0.manifest(&self.0.reach([self.test(id).scope]));
        let facts = manifest.into_iter().map(|(fact, _)| fact);
        facts.map(|fact| format!("{} {}", fact.kind.name(), self.0.path(fact.path))).collect()
    }

    fn has_gap(&self, id: &str) -> bool {
        !self.0.gaps(&self.0.reach([self.test(id).scope])).is_empty()
    }
}

#[test]
fn a_loss_is_a_gap_for_running_and_later_tests_but_not_for_finished_ones() {
    let mut run = Run::new();
    run.start(2, "finished").exit(2).start(3, "running").push(0, Action::Lost(5)).exit(3);
    let recorded = run.start(4, "later").exit(4).collect();
    assert_eq!(
        ["finished", "running", "later"].map(|id| recorded.has_gap(id)),
        [false, true, true]
    );
}

#[test]
fn a_process_id_that_is_used_again_starts_afresh() {
    let mut run = Run::new();
    let recorded =
        run.start(2, "A").miss(2, "a").exit(2).start(2, "B").miss(2, "b").exit(2).collect();
    assert_eq!(Vec::from_iter(recorded.accesses("B")), ["absent b"]);
    assert_eq!(recorded.test("B").duration, Duration::from_secs(2));
}

#[test]
fn a_test_whose_end_never_comes_has_not_passed() {
    let recorded = Run::new().start(2, "A").miss(2, "a").collect();
    assert_eq!(recorded.test("A").outcome, Outcome::Unknown);
    assert!(recorded.accesses("A").contains("absent a"));
}

#[test]
fn a_test_that_exits_0_after_ctrl_c_is_not_stored() {
    let mut run = Run { interruption: Some(1), ..Run::new() };
    let Recorded(graph) = run.start(2, "A").exit(2).start(3, "B").exit(3).collect();
    assert_eq!(Vec::from_iter(graph.tests.iter().map(|test| test.name.label())), ["A"]);
    assert!(!graph.recordings[0].ended_normally());
}

#[test]
fn a_very_deep_process_tree_is_followed() {
    let mut run = Run::new();
    run.start(2, "A");
    for parent in 2..50_000 {
        run.push(parent, Action::Fork { child: parent + 1 });
    }
    assert!(run.miss(50_000, "a").exit(2).collect().accesses("A").contains("absent a"));
}

#[test]
fn an_ended_process_is_kept_for_as_long_as_a_test_can_inherit_from_it() {
    let mut run = Run::new();
    run.push(COMMAND, Action::Fork { child: 2 }).push(2, Action::Fork { child: 3 });
    run.start(4, "A").push(4, Action::Fork { child: 5 }).exit(4).miss(2, "late").exit(2);
    for _ in 0..5000 {
        run.push(COMMAND, Action::Fork { child: 6 }).exit(6);
    }
    let exec = run.exec("B");
    let recorded = run.push(3, exec).miss(5, "orphan").exit(3).collect();
    assert_eq!(Vec::from_iter(recorded.accesses("B")), ["absent late", "absent orphan"]);
}

/// Where the kernel says that a path leads.
fn ask_kernel(path: &Path, follow: bool) -> Option<PathBuf> {
    let flags = nix::libc::O_PATH | if follow { 0 } else { nix::libc::O_NOFOLLOW };
    let file = fs::File::options().read(true).custom_flags(flags).open(path).ok()?;
    Some(fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap())
}

const LINKS: [&str; 6] = ["k", "l", "a/k", "a/l", "b/k", "a/b/l"];

fn names(most: usize) -> impl Strategy<Value = String> {
    let name = prop::sample::select(&["a", "a", "b", "f", "k", "k", "l", "..", "..", ".", ""][..]);
    prop::collection::vec(name, 1..=most).prop_map(|names| format!("./{}", names.join("/")))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), cases: 32, ..Config::default() })]

    #[test]
    fn paths_resolve_as_in_the_kernel_and_name_each_link_that_matters(
        targets in prop::array::uniform6((names(2), prop::bool::weighted(0.3))),
        lookups in prop::collection::vec((names(4), any::<bool>()), 60),
    ) {
        let mut run = Run::new();
        let root = run.root.clone();
        for folder in ["a/b", "a", "b", "."] {
            fs::create_dir_all(root.join(folder)).unwrap();
            fs::write(root.join(folder).join("f"), "").unwrap();
        }
        for (link, (target, absolute)) in LINKS.iter().zip(&targets) {
            let target = if *absolute { root.join(target) } else { target.into() };
            symlink(target, root.join(link)).unwrap();
        }
        let answers = || -> Vec<_> {
            lookups.iter().map(|(name, follow)| ask_kernel(&root.join(name), *follow)).collect()
        };
        let truth = answers();
        for (number, (name, follow)) in lookups.iter().enumerate() {
            let found = if truth[number].is_some() { Found::Something } else { Found::Missing };
            let look = Action::Look { lookup: run.lookup(name, *follow), found };
            run.start(2, &number.to_string()).push(2, look).exit(2);
        }
        let recorded = run.collect();
        let accesses = |number: usize| recorded.accesses(&number.to_string());

        for (number, path) in truth.iter().enumerate() {
            let Some(path) = path.as_ref().and_then(|path| path.strip_prefix(&root).ok()) else { continue };
            let path = path.to_str().filter(|path| !path.is_empty()).unwrap_or(".");
            let mut ends = Vec::from_iter(accesses(number).into_iter().filter(|access| !access.starts_with("link ")));
            // The way back out of a folder needs that folder too.
            let goes_back = lookups[number].0.contains("..") || targets.iter().any(|it| it.0.contains(".."));
            ends.retain(|end| !goes_back || *end == format!("stat {path}") || !root.join(&end[5..]).is_dir());
            prop_assert_eq!(ends, [format!("stat {path}")], "{:?}", lookups[number]);
        }
        for link in LINKS {
            let (place, aside) = (root.join(link), root.join("aside"));
            fs::rename(&place, &aside).unwrap();
            fs::create_dir(&place).unwrap();
            for (number, answer) in answers().iter().enumerate() {
                let named = accesses(number).contains(&format!("link {link}"));
                prop_assert!(named || *answer == truth[number], "{link} in {:?}", lookups[number]);
            }
            fs::remove_dir(&place).unwrap();
            fs::rename(&aside, &place).unwrap();
        }
    }
}
