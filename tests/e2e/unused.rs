//! `rtrace unused`, and the writes that `show` names.

use serde_json::json;

use crate::published::{assert_valid, example};
use crate::sandbox::{Ran, Sandbox};

fn project_with(files: &[&str]) -> Sandbox {
    let project = Sandbox::new();
    project.files(files).commit();
    project
}

#[track_caller]
fn unused(project: &Sandbox, arguments: &[&str]) -> Ran {
    project.rtrace(&[&["unused"], arguments].concat()).exits(0)
}

#[test]
fn reading_running_and_following_are_use_but_looking_and_listing_are_not() {
    let project = Sandbox::new();
    project
        .files(&["d/read", "d/target", "d/seen", "d/old/a", "d/old/deep/b"])
        .script("d/run", ":");
    project.sh("ln -s target d/link; ln -s read d/idle");
    project
        .commit()
        .record("rtrace case T -- sh -c 'cat d/read d/link; d/run; test -e d/seen; ls d/old'");
    let ran = unused(&project, &["d"])
        .says("looked at 8 files in d")
        .says("suite default (1 test), from .rtrace/index")
        .says("unused: 4 of 8 files, 32 B of 66 B")
        .says("d/old: 2 of 2 files, 21 B of 21 B")
        .says("1 folder wholly unused: d/old\n")
        .says("1 file only looked at, which a test may still need: d/seen");
    assert_eq!(ran.lines(), ["d/idle", "d/old/a", "d/old/deep/b", "d/seen"]);
    assert!(!ran.stderr.contains("partial") && !ran.stderr.contains("safe"), "{}", ran.stderr);
    assert_eq!(project.sh("git status --porcelain").stdout, "");
}

#[test]
fn with_no_path_it_looks_at_tracked_fixtures_and_says_where() {
    let project = project_with(&[
        "src/a.c",
        "src/test_data/input.c",
        "tables/t.csv",
        "tests/README.md",
        "tests/helper.py",
        "tests/sub/a.json",
    ]);
    project.files(&["tests/untracked.json"]).record("true");
    let ran =
        unused(&project, &[]).says("3 fixture and data files in src/test_data, tables, tests");
    assert_eq!(ran.lines(), ["src/test_data/input.c", "tables/t.csv", "tests/sub/a.json"]);
    let bare = project_with(&["src/a.c"]);
    bare.record("true");
    bare.rtrace(&["unused"]).exits(2).says("rtrace unused PATH");
}

#[test]
fn ignored_and_deleted_files_are_not_listed_and_git_is_optional() {
    let project = Sandbox::new();
    project.files(&["d/a", "d/gone", "d/x.log", "d/__pycache__/m.pyc"]).record("true");
    assert_eq!(unused(&project, &["."]).lines(), ["d/a", "d/gone", "d/x.log"]);
    project.write(".gitignore", "*.log\n*.pyc\n").commit().files(&["d/new"]).sh("rm d/gone");
    assert_eq!(unused(&project, &["d"]).lines(), ["d/a", "d/new"]);
    assert_eq!(project.sh("cd d; rtrace unused a").lines(), ["d/a"]);
    unused(&project, &["d/x.log"]).says("git ignores it");
}

#[test]
fn a_copy_counts_for_its_source_and_a_whole_copied_folder_is_called_out() {
    let project =
        project_with(&["d/one", "d/dead", "d/all/a", "d/all/b", "d/all/c", "d/all/sub/e"]);
    project.record(
        "rtrace case copier -- cp -r d/all ../copy; rtrace case picky -- cat d/all/a
         cp d/one copied; rtrace case reader -- cat copied",
    );
    let ran = unused(&project, &["d"]).says("3 files under d/all may only look used: test copier");
    assert_eq!(ran.lines(), ["d/dead"]);
    project.record("rtrace case picky -- cat d/all/a d/all/b d/all/c");
    assert!(!unused(&project, &["d"]).stderr.contains("crawler"));
}

#[test]
fn a_copy_or_a_build_from_before_the_run_counts_for_its_source() {
    let project = project_with(&["d/copied", "d/embedded", "d/dead"]);
    project.sh("cp d/copied copy; rtrace build -- sh -c 'tr a-z A-Z < d/embedded > built'");
    project.record("rtrace case T -- cat copy built");
    assert_eq!(unused(&project, &["d"]).lines(), ["d/dead"]);
}

#[test]
fn what_the_harness_reads_after_the_last_test_is_not_listed() {
    let project = project_with(&["d/input", "d/dead"]);
    project.write("d/expected", "d/input\n").commit();
    project.record("rtrace case T -- cat d/input > ../out; cmp ../out d/expected");
    let ran = unused(&project, &["d"]).says("no test depends on that: d/expected");
    assert_eq!(ran.lines(), ["d/dead"]);
}

#[test]
fn suites_and_indexes_are_joined_and_named() {
    let project = project_with(&["d/both", "d/unit", "d/system", "d/dead"]);
    project.sh("rtrace run --suite unit --index ../u -- cat d/both d/unit
                rtrace run --suite system --index ../s -- cat d/both d/system");
    let joined = |more: &[&str]| {
        project.rtrace(&[&["unused", "d", "--index", "../u", "--index", "../s"], more].concat())
    };
    let ran = joined(&[]).says("suites system (1 test), unit (1 test), from ../u, ../s");
    assert_eq!(ran.says("1 file used only by suite unit: d/unit").lines(), ["d/dead"]);
    assert_eq!(joined(&["--only-used-by", "system"]).exits(0).lines(), ["d/system"]);
    assert_eq!(joined(&["--suite", "unit"]).says("leaves out").lines(), ["d/dead", "d/system"]);
    joined(&["--only-used-by", "sytem"]).exits(2).says("Did you mean system?");
}

#[test]
fn a_test_of_the_same_name_in_another_index_hides_no_use() {
    let project = project_with(&["d/a", "d/b", "d/dead"]);
    project.sh("for n in a b; do rtrace run --index ../$n -- rtrace case T -- cat d/$n; done");
    assert_eq!(unused(&project, &["d", "--index", "../a", "--index", "../b"]).lines(), ["d/dead"]);
}

#[test]
fn newer_files_are_flagged_but_a_fresh_clone_is_not() {
    let project = project_with(&["d/old", "d/edited"]);
    project.record("true");
    project.files(&["d/added"]).write("d/edited", "other").commit().sh("git clone -q . ../clone");
    let ran = project.sh("rtrace unused --root ../clone --index .rtrace/index ../clone/d");
    let ran = ran.says("2 files newer than the recording, so record again: d/added, d/edited\n");
    assert_eq!(ran.lines().len(), 3);
}

fn partly_run_project() -> Sandbox {
    let project = project_with(&["tests/slow.json", "tests/other.json"]);
    project.write(
        "tests/test_a.py",
        "import os, pytest
def test_fails(): assert False
def test_left_out(): open('tests/other.json')
def test_slow():
    if os.path.exists('tests/slow.json'): pytest.skip()
",
    );
    project.rtrace(&["run", "--", "pytest", "-k", "not left_out"]).exits(1);
    project
}

#[test]
fn partial_evidence_is_named_with_the_skipped_tests_that_looked() {
    let ran = unused(&partly_run_project(), &[])
        .says("partial: 1 test failed, 1 test skipped, a run deselected tests")
        .says("tests/slow.json was looked at by skipped tests/test_a.py::test_slow");
    assert_eq!(ran.lines(), ["tests/other.json", "tests/slow.json"]);
}

#[test]
fn gaps_and_interruptions_make_the_evidence_partial() {
    let project = project_with(&["d/a"]);
    let script = "rtrace case T -- sh -c '! test -e /dev/null/rtrace/nonsense'; kill -9 $$";
    project.rtrace(&["run", "--", "sh", "-c", script]);
    unused(&project, &["d"]).says("partial: 1 test with a gap, a run was interrupted");
}

#[test]
fn check_fails_until_the_keep_list_covers_what_is_unused() {
    let project = project_with(&["tests/data/windows/a.txt", "tests/data/b.LICENSE"]);
    project.record("true");
    project.rtrace(&["unused", "--check"]).exits(1).says("the check failed on 2 files");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Ran::of(project.command("rtrace").args(["unused", "--check"]).stdout(writer)).exits(1);
    project.write("rtrace.toml", example("unused.md", "toml"));
    let ran = unused(&project, &["--check"]).says("2 files left off the list by `keep`");
    assert!(ran.stdout.is_empty() && !ran.stderr.contains("wholly"));
}

#[test]
fn mistakes_are_named_with_their_cure() {
    let project = project_with(&["tests/fixtures/a"]);
    project.rtrace(&["unused"]).exits(2).says("there is no index");
    project.record("true");
    project.rtrace(&["unused", "tests/fixtrues"]).exits(2).says("Did you mean tests/fixtures?");
    project.rtrace(&["unused", ".."]).exits(2).says("outside the root");
    for mistake in ["kep = []", "keep = 'a'", "keep = ['[']", "keep = [a]"] {
        project.write("rtrace.toml", format!("\n[unused]\n{mistake}\n"));
        project.rtrace(&["unused"]).exits(2).says("rtrace.toml").says("line 3");
    }
}

#[test]
fn any_name_comes_out_exactly() {
    let project = Sandbox::new();
    project.sh(r"mkdir d; : > 'd/a
b'; : > $(printf 'd/\377')");
    project.commit().record("true");
    let output = project.command("rtrace").args(["unused", "-z", "d"]).output().unwrap();
    assert_eq!(output.stdout, b"d/a\nb\0d/\xff\0");
    assert_eq!(
        unused(&project, &["d", "--format", "json"]).json()["unused"][1]["path_exact"],
        "d/%FF"
    );
}

fn project_with_writes() -> Sandbox {
    let project = project_with(&["tracked", "removed"]);
    project.record(
        "rtrace case editor -- sh -c 'echo > tracked; rm removed'
         rtrace case maker -- sh -c 'echo > made; echo > private; cat private; echo > log'
         rtrace case user -- sh -c 'cat made; echo >> log'
         echo > built; rtrace case bystander -- cat built",
    );
    project
}

#[test]
fn show_names_the_tests_that_write_tracked_files_or_read_what_another_wrote() {
    let project = project_with_writes();
    let mut lines = project.rtrace(&["show"]).exits(0).lines();
    lines.retain(|line| line.contains("written by"));
    let expected = [
        "the tracked file removed is written by editor",
        "the tracked file tracked is written by editor",
        "made is written by maker and read by user",
    ];
    assert_eq!(lines, expected);
    assert!(project.rtrace(&["show", "user"]).stdout.contains("reads made, written by maker"));
    assert!(project.rtrace(&["show", "editor"]).stdout.contains("writes the tracked file removed"));
}

mod with_tools {
    use super::*;

    #[test]
    fn the_json_of_unused_matches_its_schema() {
        let project = partly_run_project();
        project.files(&["tests/all/a", "tests/all/b", "tests/all/c", "tests/last", "tests/old/a"]);
        project
            .write(".gitignore", "__pycache__")
            .write("rtrace.toml", "unused.keep = ['**/other.json']")
            .commit();
        project.record("rtrace case copier -- cp -r tests/all ../copy; cat tests/last");
        let audit = unused(&project, &["--format", "json"]).json();
        assert_eq!(audit["unused"][1]["skipped_tests"][0]["id"], "tests/test_a.py::test_slow");
        assert_eq!(audit["sweeps"][0]["by"], json!({"kind": "test", "name": "copier"}));
        assert_eq!(audit["wholly_unused"], json!([{"path": "tests/old"}]));
        let exclusive = unused(&project, &["--format", "json", "--only-used-by", "default"]).json();
        assert_valid(&project, "unused", &[audit, exclusive]);
    }

    #[test]
    fn the_json_of_show_matches_its_schema() {
        let project = project_with_writes();
        let index = project.rtrace(&["show", "--format", "json"]).exits(0).json();
        assert_eq!(index["shared_writes"][0]["readers"][0]["id"], "user");
        assert_valid(&project, "show", &[index]);
    }
}
