//! What rtrace does with a broken index or a pasted list, and what it advises.

use crate::sandbox::{Sandbox, repository};

const SUITE: &str = "for id in a b c d e f g h i j k l; do rtrace case $id -- cat shared $id; done";

fn recorded() -> Sandbox {
    let project = Sandbox::new();
    project.script("suite", SUITE).sh("touch shared a b c d e f g h i j k l; echo 1 > l");
    project.commit().sh("rtrace run -- ./suite");
    project
}

#[test]
fn an_index_or_a_configuration_that_cannot_be_used_stops_no_test() {
    let project = recorded();
    project.sh("cp .rtrace/index ../whole");
    for damage in [
        "truncate -s 100 .rtrace/index",
        "printf XXXX | dd of=.rtrace/index bs=1 seek=200 conv=notrunc",
        "printf '\\143' | dd of=.rtrace/index bs=1 seek=8 conv=notrunc",
        "echo text > .rtrace/index",
    ] {
        project.sh(&format!("cp ../whole .rtrace/index; {damage}; cp .rtrace/index ../damaged"));
        let run = project.sh("rtrace run --affected -- ./suite").says("running every test");
        assert_eq!(run.says("will not be recorded").stdout, "1\n", "{damage}");
        project.sh("cmp .rtrace/index ../damaged");
        project.try_sh("rtrace run --affected -- sh -c 'exit 3'").exits(3);
    }
    project.sh("cp ../whole .rtrace/index; echo '= no' > rtrace.toml");
    assert_eq!(project.sh("rtrace run --affected -- ./suite").says("has a mistake").stdout, "1\n");
}

#[test]
fn a_list_is_read_as_git_prints_it_and_a_stray_line_is_named() {
    let project = recorded();
    project.sh("echo >> a; git mv l renamed; git add -A");
    for list in [
        "diff --name-status HEAD",
        "diff -z --name-status HEAD",
        "status -s",
        "diff --stat HEAD",
        "diff --numstat HEAD",
    ] {
        assert_eq!(
            project.sh(&format!("git {list} | rtrace select --changed -")).lines(),
            ["a", "l"],
            "{list}"
        );
    }
    let run = project.sh("printf 'a b\\r\\n  c\\nsharde\\n' | rtrace select --changed -");
    assert_eq!(run.says("sharde is neither on disk nor in the index").lines(), ["a", "b", "c"]);
}

#[test]
fn no_advice_would_hide_a_file_that_tests_use() {
    let project = recorded();
    let said =
        project.sh("echo >> shared; rtrace select").says("one cause selects 12 tests").stderr;
    assert!(!said.contains("ignore"), "{said}");
}

#[test]
fn an_index_of_format_1_vouches_for_no_test_and_takes_new_recordings() {
    let project = Sandbox::new();
    let old = repository().join("tests/released/format-1/index");
    project
        .files(&["tax.py", "main.c", "rates.csv"])
        .sh(&format!("mkdir .rtrace; cp '{}' .rtrace", old.display()));
    let before = project.export();
    assert!(before.iter().all(|test| test["outdated"] == true));
    let answer = project.sh("rtrace select --changed --format json").says("older rtrace").json();
    assert_eq!(answer["selected"].as_array().unwrap().len(), before.len());

    project.record("rtrace case new -- true");
    let (new, old): (Vec<_>, Vec<_>) =
        project.export().into_iter().partition(|it| it["id"] == "new");
    assert_eq!((new.len(), old), (1, before));
    assert_eq!(project.sh("rtrace select --changed --skipped").lines(), ["new"]);
}

#[test]
fn a_run_that_fails_with_no_failed_test_vouches_for_none() {
    let project = Sandbox::new();
    let script = "rtrace case A -- touch ../a; rtrace case B -- true; ! rm ../a";
    project.rtrace(&["run", "--", "sh", "-c", script]).exits(1);
    assert_eq!(project.gaps("B"), ["failed-run"]);
    project.rtrace(&["select", "--", "sh", "-c", script]).exits(1);
}

#[test]
fn tests_that_need_each_other_are_selected_together() {
    let project = Sandbox::new();
    project.files(&["first", "second", "third"]).script(
        "runner",
        r#"mark() { test -e /dev/null/rtrace/1/$1 || :; }
           for id in first second third; do (
               mark begin/kind=test/id=$id; read line < $id
               test $id != second || mark needs/id=first
               mark end/kind=test/id=$id/outcome=passed
           ) done"#,
    );
    project.commit().record("./runner");
    for changed in ["first", "second"] {
        assert_eq!(project.selected(&["--changed", changed]), ["first", "second"]);
    }
    assert_eq!(project.selected(&["--changed", "third"]), ["third"]);
}

#[test]
fn the_file_that_keeps_a_needed_folder_is_not_called_unused() {
    let project = Sandbox::new();
    project.write("data/out/.gitkeep", "").files(&["data/out/old", "data/idle/.gitkeep"]).commit();
    project.record("rtrace case A -- sh -c 'echo > data/out/report; rm data/out/report'");
    assert_eq!(project.sh("rtrace unused data").lines(), ["data/idle/.gitkeep", "data/out/old"]);
}

#[test]
fn a_test_that_gives_up_for_want_of_another_runs_again_after_it() {
    let check = "    assert open('rate').read() == '20'";
    // Only the kernel keeps this state, so no recording shows the need.
    let done = "import os\ndone = lambda: (mask := os.umask(0), os.umask(mask))[0] == 7";
    let plain = format!("import pytest\n{done}\ndef test_a(): os.umask(7)");
    for (command, source) in [
        ("pytest", format!("{plain}\ndef test_b():\n    done() or pytest.xfail()\n{check}")),
        ("pytest", format!("{plain}\n@pytest.mark.skipif('not done()')\ndef test_b():\n{check}")),
        (
            "python3 -m unittest",
            format!(
                "import unittest\n{done}\nclass T(unittest.TestCase):\n  def test_a(self): os.umask(7)\n  \
                 def test_b(self):\n    done() or self.skipTest('early')\n{check}"
            ),
        ),
    ] {
        let project = Sandbox::new();
        project.write("test_it.py", source).write("rate", "20").commit();
        project.sh(&format!("rtrace run -- {command}"));
        let run = project.try_sh(&format!("echo 25 > rate; rtrace select -- {command}"));
        run.says("selected 1 of 2 tests").exits(1);
    }
}
