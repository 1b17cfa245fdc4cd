//! pytest keeps its IDs whatever starts it.

use super::outcomes;
use crate::sandbox::Sandbox;

fn suite(project: &Sandbox) -> &Sandbox {
    project
        .files(&["a", "b"])
        .write("test_a.py", "def test_a(): open('a').close()\ndef test_b(): open('b').close()")
}

#[track_caller]
fn assert_split(project: &Sandbox) {
    assert_eq!(outcomes(project), ["test_a.py::test_a passed", "test_a.py::test_b passed"]);
    assert_eq!(project.who_owns("a"), ["test_a.py::test_a"]);
    assert_eq!(project.who_owns("b"), ["test_a.py::test_b"]);
}

on_both_backends! {
    fn a_new_file_on_pythonpath_counts_only_if_it_could_be_imported(project) {
        suite(project).commit().sh("PYTHONPATH=. rtrace run -- pytest");
        let after = |change: &str| {
            let line = format!("{change}; PYTHONPATH=. rtrace select; git clean -qfd -e .rtrace");
            project.sh(&line).lines().len()
        };
        assert_eq!(after("touch NOTES.md"), 0);
        assert_eq!(after("touch encodings.py"), 2);
        assert_eq!(after("mkdir encodings; touch encodings/__init__.py"), 2);
    }

    fn a_script_that_adds_to_pythonpath(project) {
        suite(project).script("check", "PYTHONPATH=src:$PYTHONPATH python3 -m pytest");
        project.sh("rtrace run -- ./check");
        assert_split(project);
        assert_eq!(project.who("check").len(), 2);
    }

    fn a_script_that_replaces_pythonpath_is_one_test_and_hears_why(project) {
        suite(project).script("check", "PYTHONPATH=src python3 -m pytest");
        project.sh("rtrace run -- ./check").says("something replaced PYTHONPATH");
        assert_eq!(project.who("b"), ["./check"]);
    }

    fn a_script_that_runs_it_in_two_folders(project) {
        for folder in ["x", "y"] {
            project.write(format!("{folder}/test_a.py"), format!("def test_a(): '{folder}'"));
        }
        project.record("for folder in x y; do (cd $folder; python3 -m pytest); done");
        assert_eq!(project.who("x/test_a.py"), ["x test_a.py::test_a"]);
        assert_eq!(project.who("y/test_a.py"), ["y test_a.py::test_a"]);
    }
}

mod with_tools {
    use super::*;

    on_both_backends! {
        fn make(project) {
            suite(project).write("Makefile", "test:\n\tpytest\n").sh("rtrace run -- make test");
            assert_split(project);
            assert_eq!(project.who("Makefile").len(), 2);
        }

        fn xdist(project) {
            suite(project).sh("rtrace run -- pytest -n 2").says("no gaps");
            assert_split(project);
        }

        fn tox(project) {
            let settings = "[tox]\nno_package = true\n[testenv]\nallowlist_externals = pytest
    set_env = PYTHONPATH = src\ncommands = pytest\n";
            suite(project).write("tox.ini", settings);
            // With no pip the environment is quick to make, but tox cannot list what it holds.
            project.sh("export VIRTUALENV_NO_SEED=1 VIRTUALENV_OVERRIDE_APP_DATA=../data
                        rtrace run -- tox --no-list-dependencies");
            assert_split(project);
        }
    }
}
