//! Ways to miss a dependency, and the opposite fault: each change, and what it must select.

use crate::sandbox::Sandbox;
use crate::selecting::NONE;

#[test]
fn the_callers_log_is_no_input_but_what_it_feeds_the_command_is() {
    let project = Sandbox::new();
    project.files(&["a.txt", "fed.txt"]).commit();
    for log in [">../log 2>&1", ">>../log", "1<>../log", "2<>../log", "3>../log"] {
        project.sh(&format!(
            "rtrace run --replace -- rtrace case a -- cat a.txt - <fed.txt {log}; rm ../log"
        ));
        project.selects_nothing();
        assert_eq!(project.selected_after("echo 1 >> fed.txt"), ["a"], "{log}");
    }
}

#[test]
fn a_cached_module_and_a_memoised_file_select_their_later_users() {
    let project = Sandbox::new();
    project.files(&["rates.csv"]).write("test_0.py", "def test_0(): pass\n");
    project.write(
        "m.py",
        "import functools\n@functools.cache\ndef load(): return open('rates.csv').read()\n",
    );
    project.write(
        "test_m.py",
        "def test_a():\n import m; m.load()\ndef test_b():\n import m; m.load()\n",
    );
    project.sh("python3 -c 'import m'");
    project.pytest_suite();
    for change in ["echo 'print()' >> m.py", "echo 1 >> rates.csv"] {
        assert_eq!(project.selected_after(change), ["test_m.py::test_a", "test_m.py::test_b"]);
    }
}

#[test]
fn what_collection_and_a_session_fixture_read_selects_the_tests_that_they_served() {
    let project = Sandbox::new();
    project.files(&["template", "db.sqlite", "cases/a.json"]).write(
        "test_x.py",
        "import glob, pytest\nT = open('template').read(), glob.glob('cases/*')\n\
         @pytest.fixture(scope='session')\ndef db(): return open('db.sqlite')\n\
         def test_0(): pass\ndef test_a(db): pass\ndef test_b(db): db.read()\n",
    );
    project.pytest_suite();
    assert_eq!(project.selected_after("echo 1 >> template").len(), 3);
    assert_eq!(project.selected_after("touch cases/b.json").len(), 3);
    assert_eq!(
        project.selected_after("echo 1 >> db.sqlite"),
        ["test_x.py::test_a", "test_x.py::test_b"]
    );
}

#[test]
fn a_module_that_an_import_missed_selects_when_it_appears() {
    let project = Sandbox::new();
    project.write(
        "test_x.py",
        "def test_0(): pass\ndef test_a():\n try: import speedups\n except ImportError: pass\n",
    );
    project.pytest_suite();
    assert_eq!(project.selected_after("touch speedups.py"), ["test_x.py::test_a"]);
    assert_eq!(
        project.selected_after("mkdir speedups; touch speedups/__init__.py"),
        ["test_x.py::test_a"]
    );
    assert_eq!(project.selected_after("touch unrelated.py"), NONE);
    assert_eq!(project.selected_after("touch conftest.py").len(), 2);
    assert_eq!(project.selected_after("touch pytest.ini").len(), 2);
}

#[test]
fn an_archive_that_is_opened_once_selects_all_its_users() {
    let project = Sandbox::new();
    project.files(&["entry"]).sh("python3 -m zipfile -c app.zip entry");
    project.write("test_x.py", "import zipfile\nZ = zipfile.ZipFile('app.zip')\ndef test_a(): Z.read('entry')\ndef test_b(): Z.read('entry')\n");
    project.pytest_suite();
    assert_eq!(
        project.selected_after("echo 2 > entry; python3 -m zipfile -c app.zip entry").len(),
        2
    );
}

#[test]
fn nothing_that_no_test_depends_on_selects_a_test() {
    let project = Sandbox::new();
    project.files(&["README.md", "tests/unused.txt", "tests/data/old.txt", "docs/guide.md"]);
    project.write(
        "tests/test_x.py",
        "import os, subprocess\ndef test_a(tmp_path):\n open('/dev/null').read(); open('/proc/self/stat').read()\n \
         (tmp_path / 'f').write_text('x'); (tmp_path / 'f').read_text()\n subprocess.run(['git', 'rev-parse', 'HEAD'])\n",
    );
    project.write(".gitignore", "__pycache__/\n").commit();
    project.rtrace(&["run", "--", "python3", "-m", "pytest"]).exits(0);
    for change in [
        "echo 1 >> README.md; touch NOTES.md tests/test_x.py",
        "rm tests/unused.txt; rm -r docs tests/data",
        "echo 'def test_new(): pass' > tests/test_new.py; mkdir tests/more; touch tests/more/a",
        "rm -r .pytest_cache tests/__pycache__; git branch other; git gc -q",
    ] {
        assert_eq!(project.selected_after(change), NONE, "{change}");
    }
    assert_eq!(
        project.selected(&[
            "--changed",
            "README.md",
            "docs/guide.md",
            "tests/unused.txt",
            ".git/HEAD"
        ]),
        NONE
    );
    project.fresh_clone().selects_nothing();
}

on_both_backends! {
    fn each_kind_of_access_selects_on_its_own_kind_of_change(project) {
        project.files(&["input.txt", "defaults", "cases/a.json", "cases/b.json", "flag", "v1/a", "v2/a", "deep/b", "deep/v/x", "sub/a", "a", "seed.db"]);
        project.script("tool", "true").sh("ln -s v1 current; ln -s deep/v far; cp /bin/sh interpreter");
        project.write("script", "#!./interpreter\n").sh("chmod +x script");
        project.suite(
            "RTRACE_TEST=fallback sh -c 'cat local.toml || cat defaults'
             RTRACE_TEST=glob sh -c 'set -- cases/*.json; cat $1'
             RTRACE_TEST=look sh -c 'test -s flag && test -x tool'
             RTRACE_TEST=link cat current/a far/../b
             RTRACE_TEST=chdir sh -c 'cd sub; cat a'
             RTRACE_TEST=script ./script
             (RTRACE_TEST=stdin cat < input.txt)
             t=$(mktemp -d); (cp seed.db $t/db; RTRACE_TEST=copy cat $t/db); rm -r $t",
        );
        for (change, expected) in [
            ("touch local.toml", &["fallback"][..]),
            ("touch cases/c.json", &["glob"]),
            ("rm cases/b.json", &["glob"]),
            ("echo 1 >> cases/b.json", &[]),
            ("rm flag", &["look"]),
            (": > flag", &["look"]),
            ("chmod -x tool", &["look"]),
            ("ln -sfn v2 current", &["link"]),
            ("echo 1 >> v1/a", &["link"]),
            ("echo 1 >> deep/b", &["link"]),
            ("echo 1 >> sub/a", &["chdir"]),
            ("echo 1 >> a; echo 1 >> v2/a", &[]),
            ("echo 1 >> interpreter", &["script"]),
            ("chmod -x script", &["script"]),
            ("echo 1 >> input.txt", &["stdin"]),
            ("echo 1 >> seed.db", &["copy"]),
        ] {
            assert_eq!(project.selected_after(change), expected, "{change}");
        }
    }

    fn a_reader_follows_its_writer_and_brings_it_along(project) {
        project.files(&["in.txt", "b.txt", "c.txt"]).write(".gitignore", "out.bin\n");
        project.suite("rtrace case A -- cp in.txt out.bin; rtrace case B -- cat out.bin b.txt; rtrace case C -- cat c.txt");
        assert_eq!(project.selected_after("echo 1 >> in.txt"), ["A", "B"]);
        assert_eq!(project.reasons(&["--changed", "b.txt"]), ["A: needed", "B: changed"]);
        project.fresh_clone().selects_nothing();
    }

    fn a_child_that_outlives_its_test_selects_the_test_that_ran_meanwhile(project) {
        project.files(&["late"]).write(".gitignore", "*.fifo\n");
        project.suite(
            "rm -f *.fifo; mkfifo go.fifo done.fifo
             rtrace case A -- sh -c '(read x < go.fifo; cat late > done.fifo) &'
             rtrace case B -- sh -c 'echo > go.fifo; cat done.fifo'",
        );
        assert_eq!(project.selected_after("echo 1 >> late"), ["A", "B"]);
    }

    fn a_static_program_with_raw_syscalls_is_selected_and_a_32_bit_call_always_runs(project) {
        project.files(&["a"]).write(
            "t.c",
            r#"#include <unistd.h>
               int main(int count, char **words) {
                   static const char name[] = "a";
                   long how[3] = {0}, result = 5;
                   if (count == 1) return syscall(437, -100, name, how, sizeof how) < 0;
                   __asm__ volatile("int $0x80" : "+a"(result) : "b"(name), "c"(0) : "memory");
                   return result < 0;
               }"#,
        );
        project.sh("gcc -static -o t t.c");
        project.commit().record("RTRACE_TEST=raw ./t; RTRACE_TEST=old ./t 32");
        assert_eq!(project.reasons(&[]), ["old: gap"]);
        assert_eq!(project.selected_after("echo 1 >> a"), ["old", "raw"]);
    }

    fn a_file_that_was_edited_during_the_recording_is_compared_as_the_test_saw_it(project) {
        project.files(&["a"]).commit();
        project.record("RTRACE_TEST=A cat a; echo edited > a; RTRACE_TEST=B true");
        assert_eq!(project.selected(&[]).first().unwrap(), "A");
        project.sh("git checkout -q a").exits(0);
        assert_eq!(project.selected(&[]), NONE);
    }

    fn a_test_that_rewrites_a_tracked_file_is_not_selected_for_that(project) {
        project.files(&["golden"]);
        project.suite("rtrace case A -- sh -c 'x=$(cat golden); echo other > golden; cat golden; echo $x > golden'");
        assert_eq!(project.selected_after("echo 1 >> golden"), ["A"]);
    }
}

mod as_root {
    use super::*;

    on_both_backends! {
        fn a_test_in_its_own_namespaces_is_selected_by_the_projects_paths(project) {
            project.files(&["a", "b"]).write("inner.sh", "RTRACE_TEST=A unshare -m sh -ec 'mount --bind . /mnt; cat /mnt/a'").commit();
            project.sh("unshare -pf --mount-proc rtrace run -- sh inner.sh");
            assert_eq!(project.selected_after("echo 1 >> b"), NONE);
            assert_eq!(project.selected_after("echo 1 >> a"), ["A"]);
        }
    }
}

#[test]
fn work_that_is_handed_to_an_outside_daemon_always_runs() {
    let project = Sandbox::new();
    let _daemon =
        std::os::unix::net::UnixListener::bind(project.folder.path().join("docker.sock")).unwrap();
    project.record("RTRACE_TEST=A python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"../docker.sock\")'");
    assert_eq!(project.reasons(&[]), ["A: gap"]);
}

#[test]
fn a_test_that_clears_away_its_last_output_is_not_selected_for_that() {
    let project = Sandbox::new();
    project.write(".gitignore", "out/\n").commit();
    let test =
        "rtrace run -- rtrace case a -- sh -c 'rm -rf out; mkdir -p out/deep; date > out/deep/it'";
    project.sh(&format!("{test}; {test}"));
    project.selects_nothing();
}

#[test]
fn failed_and_skipped_tests_always_run() {
    let project = Sandbox::new();
    project.write("test_x.py", "import pytest\ndef test_ok(): pass\ndef test_skip(): pytest.skip()\ndef test_bad(): assert 0\n");
    project.commit().with_pytest(&["run"], &["--tb=no"]).exits(1);
    assert_eq!(
        project.reasons(&[]),
        ["test_x.py::test_bad: failed", "test_x.py::test_skip: skipped"]
    );
    assert_eq!(project.selected(&["--skipped"]), ["test_x.py::test_ok"]);
}

#[test]
fn an_old_index_is_compared_by_content_not_by_history() {
    let project = Sandbox::new();
    project.files(&["a", "b"]).suite("rtrace case A -- cat a; rtrace case B -- cat b");
    project.write("a", "new").commit().write("b", "new").commit().sh("git checkout -q HEAD~2 -- b");
    assert_eq!(project.commit().fresh_clone().selected(&[]), ["A"]);
}

#[test]
fn a_toolchain_outside_the_root_selects_and_the_summary_names_it() {
    let project = Sandbox::new();
    project.script("../tool", "true").suite(&format!(
        "for t in A B; do rtrace case $t -- {}/../tool; done",
        project.root.display()
    ));
    project.script("../tool", "true # 2");
    let ran = project
        .rtrace(&["select"])
        .says("one cause selects 2 tests")
        .says("/tool changed. Record again here");
    assert_eq!(ran.lines(), ["A", "B"]);
    assert_eq!(project.selected(&["--outside", "ignore"]), NONE);
}

#[test]
fn cautious_counts_the_size_of_what_a_launcher_looked_at() {
    let project = Sandbox::new();
    project.files(&["flag"]).suite("test -s flag; rtrace case A -- true");
    project.write("flag", "1");
    assert_eq!(project.selected(&[]), NONE);
    assert_eq!(project.selected(&["--cautious"]), ["A"]);
}
