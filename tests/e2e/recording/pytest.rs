//! pytest in one process: outcomes, and what Python's caches hide.

use super::{accesses, outcomes};
use crate::sandbox::{Ran, Sandbox};

fn pytest(project: &Sandbox) -> Ran {
    project.rtrace(&["run", "--", "python3", "-m", "pytest", "-q"])
}

fn through(project: &Sandbox, test: &str, path: &str) -> String {
    let manifest = project.manifest(test);
    let file = manifest["files"].as_array().unwrap().iter().find(|file| file["path"] == path);
    file.unwrap()["through"].as_str().unwrap_or("own").into()
}

on_both_backends! {
    fn outcomes_are_those_of_pytest(project) {
        project.write("test_a.py", r#"
import pytest, unittest
@pytest.fixture
def bad_start(): raise OSError
@pytest.fixture
def bad_end():
    yield
    raise OSError
def test_pass(): pass
def test_fail(): assert False
def test_skip(): pytest.skip()
@pytest.mark.xfail
def test_expected(): assert False
@pytest.mark.xfail(strict=True)
def test_unexpected(): pass
def test_set_up(bad_start): pass
def test_tear_down(bad_end): pass
@pytest.mark.parametrize("x", ["a/b %41 =", "y" * 5000])
def test_value(x): pass
class Old(unittest.TestCase):
    def test_method(self): self.fail()
"#);
        pytest(project).exits(1).says("no gaps");
        let expected = [
            "Old::test_method failed",
            "test_expected skipped",
            "test_fail failed",
            "test_pass passed",
            "test_set_up failed",
            "test_skip skipped",
            "test_tear_down failed",
            "test_unexpected failed",
            "test_value[a/b %41 =] passed",
            &format!("test_value[{}] passed", "y".repeat(5000)),
        ];
        assert_eq!(outcomes(project), expected.map(|line| format!("test_a.py::{line}")));
    }

    fn a_crash_fails_its_test_and_keeps_the_earlier_ones(project) {
        project.write("test_a.py", "import os
def test_first(): pass
def test_crash(): os.kill(os.getpid(), 9)
def test_never(): pass");
        assert_eq!(pytest(project).status.code(), None);
        assert_eq!(outcomes(project), ["test_a.py::test_crash failed", "test_a.py::test_first passed"]);
    }

    fn a_run_that_collects_nothing_records_no_test(project) {
        project.write("test_a.py", "import not_installed");
        pytest(project).exits(2).says("recorded no tests");
        assert!(project.export().is_empty());
    }

    fn warm_bytecode_leads_to_its_source(project) {
        project.write("m.py", "X = 1").write("test_a.py", "def test_a(): import m");
        project.sh("python3 -m pytest -q; ls __pycache__/m.*.pyc __pycache__/test_a.*.pyc");
        pytest(project).exits(0);
        let files = accesses(&project.manifest("test_a.py::test_a"));
        assert!(files["m.py"].contains("read") && files["test_a.py"].contains("read"), "{files:#?}");
        assert!(!files.keys().any(|path| path.contains("__pycache__")));
    }

    fn bytecode_of_a_linked_source_leads_to_its_target(project) {
        project.write("real.txt", "X = 1").sh("ln -s real.txt m.py; python3 -c 'import m'");
        let ran = project.record("rtrace case A -- python3 -c 'import m'");
        assert!(!ran.stderr.contains("no fingerprint"), "{}", ran.stderr);
        assert!(project.own("A").is_superset(&["link m.py".into(), "read real.txt".into()].into()));
    }

    fn bytecode_under_a_cache_prefix_leads_to_its_source(project) {
        project.write("m.py", "X = 1").sh("PYTHONPYCACHEPREFIX=$PWD/../cache python3 -c 'import m'");
        project.record("PYTHONPYCACHEPREFIX=$PWD/../cache rtrace case A -- python3 -c 'import m'");
        assert!(project.own("A").contains("read m.py"));
    }

    fn cached_modules_files_and_fixtures_count_for_their_later_users(project) {
        project.files(&["rates.csv", "template", "seed", "README.md", "docs/unread.md"]);
        project.write("m.py", "X = 1").write("test_a.py", r#"
import functools, pytest
TEMPLATE = open("template").read()
load = functools.lru_cache(lambda: open("rates.csv").read())
@pytest.fixture(scope="session")
def db(): return open("seed").read()
def test_a(db): import m; load()
def test_b(db): import m; load()
"#);
        pytest(project).exits(0);
        let (a, b) = ("test_a.py::test_a", "test_a.py::test_b");
        for path in ["m.py", "rates.csv", "template", "seed"] {
            assert_eq!(project.who(path), [a, b], "{path}");
        }
        assert_eq!(project.who_owns("rates.csv"), [a]);
        assert_eq!(through(project, b, "template"), "module");
        assert_eq!([through(project, a, "seed"), through(project, b, "seed")], ["fixture"; 2]);
        assert!(project.who("README.md").is_empty() && project.who("docs/unread.md").is_empty());
        assert!(!accesses(&project.manifest(a)).contains_key("docs"));
    }

    fn an_import_that_fails_from_a_cached_listing_names_the_module(project) {
        project.write("test_a.py", "import pytest
def test_a():
    with pytest.raises(ImportError): import speedups");
        pytest(project).exits(0);
        assert_eq!(project.who("speedups.py"), ["test_a.py::test_a"]);
    }

    fn a_pytest_that_a_test_starts_belongs_to_that_test(project) {
        project.files(&["a"]).write("inner/check.py", "def test_inner(): open('a').close()");
        project.write("test_a.py", "import pytest, subprocess, sys
def test_child(): subprocess.run([sys.executable, '-m', 'pytest', 'inner/check.py'], check=True)
def test_inline(): assert pytest.main(['inner/check.py']) == 0");
        pytest(project).exits(0).says("no gaps");
        assert_eq!(project.who_owns("a"), ["test_a.py::test_child", "test_a.py::test_inline"]);
        assert_eq!(project.export().len(), 2);
    }

    fn python_keeps_its_own_sitecustomize_and_search_path(project) {
        project.write("site/sitecustomize.py", "import builtins; builtins.MINE = 1");
        project.write("look.py", "import sys, builtins
print(sys.path, getattr(builtins, 'MINE', 0), getattr(sys.modules.get('sitecustomize'), '__file__', 0))");
        for setting in ["PYTHONPATH=site", ""] {
            let plain = project.sh(&format!("{setting} python3 look.py"));
            assert_eq!(project.sh(&format!("{setting} rtrace run -- python3 look.py")).stdout, plain.stdout);
        }
    }
}
