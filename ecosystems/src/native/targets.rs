//! The CMake targets that make what some tests use. `docs/native.md` states the rule.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::BString;
use rtrace_model::*;

use super::origins::{cmake_folder, ninja_outputs};
use crate::shared::paths::{file_name, has_name, text_of};

const EVERYTHING: &str = "all";
/// `--target` needs some name, and each generator has this one.
const NOTHING: &str = "rebuild_cache";
const TEST_LIST: &str = "CTestTestfile.cmake";
const BUILD_FILES: &str = "CMakeLists.txt|CMake*Presets.json|*.cmake|*.cmake.in";
/// CMake writes these for ctest.
const OF_CTEST: &[u8] = b"*.cmake|DartConfiguration.tcl|CTestConfiguration.ini|CMakeCache.txt";

/// `None` if the index has no test of CTest. `changed` has the project's files that differ.
pub fn cmake_targets(
    graph: &Graph,
    project: &Project,
    tests: Vec<ScopeId>,
    changed: &[BString],
) -> Option<Vec<BString>> {
    let known = BTreeSet::from_iter(graph.facts.iter().map(|fact| graph.path(fact.path)));
    let lists = known.iter().filter(|it| file_name(it) == TEST_LIST.as_bytes());
    let lists = Vec::from_iter(lists.map(|it| project.locate(it)));
    let builds = BTreeSet::from_iter(lists.iter().map(|it| cmake_folder(it)));
    let build = (*builds.first()?).filter(|_| builds.len() == 1);
    // Such a change may give a target its first test.
    let may_add_tests = |file: &BString| {
        let is_unknown = !known.contains(bstr::BStr::new(file)) && !is_prose(file);
        (is_unknown || is_named(file_name(file), BUILD_FILES))
            && build.is_none_or(|it| it == project.root || !project.locate(file).starts_with(it))
    };
    // ctest adds a clean-up by itself.
    let cleans_up =
        |list: &PathBuf| text_of(list).is_some_and(|it| it.contains("FIXTURES_CLEANUP"));
    let build =
        build.filter(|_| !changed.iter().any(may_add_tests) && !lists.iter().any(cleans_up));
    let targets = build.and_then(|build| {
        let mut files = files_of(graph, project, tests);
        files.extend(outdated(graph, project, build));
        files.retain(|it| it.starts_with(build) && !has_name(it, OF_CTEST) && !it.is_dir());
        let makers = makers(build)?;
        files.iter().map(|file| makers.get(file).cloned()).collect::<Option<BTreeSet<_>>>()
    });
    // A shell would split or expand any other name.
    let is_plain =
        |name: &BString| name.iter().all(|it| it.is_ascii_alphanumeric() || b"_.+-/".contains(it));
    Some(match targets.filter(|it| it.iter().all(is_plain)) {
        None => vec![EVERYTHING.into()],
        Some(targets) if targets.is_empty() => vec![NOTHING.into()],
        Some(targets) => targets.into_iter().collect(),
    })
}

/// What the tests use themselves, and not what that was made from.
fn files_of(graph: &Graph, project: &Project, mut pending: Vec<ScopeId>) -> BTreeSet<PathBuf> {
    let (mut seen, mut paths) = (BTreeSet::new(), BTreeSet::new());
    while let Some(scope) = pending.pop() {
        if seen.insert(scope) {
            let facts = graph.facts_of(scope).map(|it| graph.fact(it));
            paths.extend(facts.filter(|it| is_use(it.kind)).map(|it| it.path));
            for used in &graph.scope(scope).contents.uses {
                match (used.relation, graph.scope(used.scope).kind) {
                    (Relation::Origin(path), ScopeKind::Origin) => _ = paths.insert(path),
                    _ => pending.push(used.scope),
                }
            }
        }
    }
    paths.into_iter().map(|path| project.locate(graph.path(path))).collect()
}

/// The programs that are there, and not as they were recorded. Their tests would run as they are.
fn outdated(graph: &Graph, project: &Project, build: &Path) -> Vec<PathBuf> {
    let mut programs: HashMap<_, Vec<_>> = HashMap::new();
    for fact in
        graph.facts.iter().filter(|it| matches!(it.kind, AccessKind::Exec | AccessKind::Load))
    {
        programs.entry(fact.path).or_default().push(fact.fingerprint.hash());
    }
    let differing = programs.into_iter().filter_map(|(path, hashes)| {
        let file = Some(project.locate(graph.path(path))).filter(|it| it.starts_with(build))?;
        (!hashes.contains(&Some(&hash_file(&file).ok()?.0))).then_some(file)
    });
    differing.collect()
}

/// For each file that the build makes, a name that `--target` takes.
fn makers(build: &Path) -> Option<HashMap<PathBuf, BString>> {
    if let Some(outputs) = ninja_outputs(build) {
        return Some(outputs.into_iter().map(|it| (build.join(&it), it.into())).collect());
    }
    let mut makers = HashMap::new();
    for folder in text_of(&build.join("CMakeFiles/TargetDirectories.txt"))?.lines().map(Path::new) {
        let (name, rules) = (folder.file_stem()?, text_of(&folder.join("build.make")));
        let outputs = rules.iter().flat_map(|it| it.lines()).filter_map(|it| it.split_once(':'));
        for (output, _) in outputs.filter(|it| !it.0.starts_with(['\t', '#'])) {
            makers.entry(build.join(output.trim_end())).or_insert_with(|| name.as_bytes().into());
        }
    }
    Some(makers)
}
