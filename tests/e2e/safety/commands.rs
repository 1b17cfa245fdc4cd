//! What a command line, a runner's own rules and rtrace's plugins may never hide or change.

mod compiled;
mod java;
mod native;

use crate::sandbox::Sandbox;

/// Runs a command under `rtrace select`, and gives the name of each file `../ran-NAME` that its tests write.
#[track_caller]
fn ran(project: &Sandbox, command: &str, status: i32) -> Vec<String> {
    project.try_sh(&format!("rm -f ../ran-*; rtrace select -- {command}")).exits(status);
    project.sh("ls .. | sed -n s/^ran-//p").lines()
}

/// The tests whose plugin saw them read a variable.
#[track_caller]
fn readers(project: &Sandbox, variable: &str) -> Vec<String> {
    let answer = project.sh(&format!("{variable}=1 rtrace select --format json")).json();
    let tests = answer["selected"].as_array().unwrap().iter();
    let readers = tests.filter(|test| test["reasons"].to_string().contains("read in its process"));
    readers.map(|test| test["id"].as_str().unwrap().into()).collect()
}

#[test]
fn only_the_flags_of_a_real_runner_are_no_context() {
    let project = Sandbox::new();
    let test = "import os\ndef test_a(): open('../ran-a', 'w')\n";
    project.write("tests/test_a.py", test).write("tests/sub/pytest.ini", "[pytest]\n");
    project.write("tests/sub/test_b.py", "def test_b(): pass\n");
    let option = "def pytest_addoption(parser): parser.addoption('--data', nargs='*')\n";
    project.write("conftest.py", option).write("Makefile", ".PHONY: pytest\npytest:\n\tpytest\n");
    project.script("bin/pytest", "pytest").write(".gitignore", "__pycache__/\n").commit();

    project.sh("rtrace run -- timeout 100 pytest -q");
    for flags in ["-k a -vx", "-n2 --junitxml=../r.xml", "tests/test_a.py::test_a"] {
        assert_eq!(ran(&project, &format!("timeout 100 pytest {flags}"), 0), [""; 0], "{flags}");
    }
    project.sh("rtrace select -- timeout 100 pytest tests/sub").says("selected 2 of 2");
    for (recorded, other) in [
        ("pytest --data Makefile", "pytest --data Makefile tests"),
        ("make pytest DB=a", "make pytest DB=b"),
        ("bin/pytest", "bin/pytest -q"),
    ] {
        project.sh(&format!("rtrace run -- {recorded}"));
        assert_eq!(ran(&project, recorded, 0), [""; 0], "{recorded}");
        assert_eq!(ran(&project, other, 0), ["a"], "{other}");
    }
}
