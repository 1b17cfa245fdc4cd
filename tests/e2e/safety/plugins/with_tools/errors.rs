//! A recording in which a test did not run, or that ended in an error, is no pass.

use super::super::*;

/// The recorded run is red, and so is the selected run. Gives the tests that are selected.
#[track_caller]
fn stays_red(project: &Sandbox, command: &str) -> String {
    let recorded = project.try_sh(&format!("rtrace run --replace -- {command}"));
    assert!(!recorded.status.success(), "{recorded:?}");
    select(project, command).exits(recorded.status.code().unwrap());
    selected_with(project, "")
}

#[test]
fn a_failed_tear_down_takes_back_the_passes_of_its_users() {
    let fixtures = "
        import pytest
        @pytest.fixture(scope='module')
        def opened():
            opened = []
            yield opened
            assert not opened
        def test_leak(opened): opened.append(1)
        def test_last(): pass";
    let classes = "
        import unittest
        opened = []
        class Case(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): assert not opened
            def test_leak(self): opened.append(1)
            def test_quiet(self): pass
        class Other(unittest.TestCase):
            def test(self): pass";
    let project = project(&[
        ("test_a.py", "def test(): pass"),
        ("test_b.py", fixtures),
        ("cases.py", classes),
    ]);
    for more in ["", "-p xdist.plugin -n1"] {
        let selected = stays_red(&project, &format!("{PYTEST} {more}"));
        assert_eq!(selected, "test_b.py::test_last test_b.py::test_leak");
    }
    let selected = stays_red(&project, "python3 -m unittest cases");
    assert_eq!(selected, "cases.Case.test_leak cases.Case.test_quiet");
}

#[test]
fn a_late_error_takes_back_pytests_passes() {
    let conftest = "
        import os
        def pytest_sessionfinish(session):
            if os.path.exists('../left'):
                os.remove('../left')
                session.exitstatus = 1";
    let at_exit = "
        import atexit, os
        def test(): atexit.register(os._exit, 3)";
    let garbage = "
        import gc
        class Bad:
            def __del__(self): raise ValueError
        def test_litter():
            gc.disable()
            bad = Bad()
            bad.me = bad
        def test_sweep(): gc.collect()";
    let project = project(&[
        ("conftest.py", conftest),
        ("test_left.py", "def test(): open('../left', 'w').close()"),
        ("test_exit.py", at_exit),
        ("test_garbage.py", garbage),
    ]);
    for words in ["test_left.py", "test_exit.py", "test_garbage.py -Werror"] {
        stays_red(&project, &format!("{PYTEST} {words}"));
    }
}

#[test]
fn a_test_that_was_only_set_up_is_no_pass() {
    let project = project(&[("test_a.py", "def test(): assert False")]);
    for flag in ["--setup-only", "--setup-plan"] {
        record(&project, &format!("{PYTEST} {flag}"));
        assert_eq!(project.export()[0]["outcome"], "skipped");
    }
}

#[test]
fn a_jest_file_that_ran_no_test_is_no_pass() {
    let project = project(&[
        ("package.json", "{}"),
        ("empty.test.js", "// No test."),
        ("fine.test.js", "test('it', () => {}); test.todo('more');"),
        ("only.test.js", "test.only('it', () => {}); test('other', () => {});"),
        ("todo.test.js", "test.todo('it');"),
    ]);
    assert_eq!(stays_red(&project, JEST), "empty.test.js");
    record(&project, &format!("{JEST} --collectTests fine"));
    assert_eq!(project.export()[0]["outcome"], "skipped");
}

#[test]
fn a_failed_global_tear_down_takes_back_every_pass() {
    let check = "() => {
        const fs = require('fs');
        if (fs.existsSync('../left')) { fs.rmSync('../left'); throw new Error('left over'); }
    };";
    let test = "(globalThis.test || require('node:test'))('it', () => require('fs').writeFileSync('../left', ''));";
    let project = project(&[
        ("jest.config.js", &settings("globalTeardown: './jest-end.js',")),
        ("jest-end.js", &format!("module.exports = {check}")),
        ("node-end.js", &format!("exports.globalTeardown = {check}")),
        ("a.test.js", test),
    ]);
    stays_red(&project, &format!("{JEST} -i"));
    stays_red(&project, &format!("{JEST} {WORKERS}"));
    stays_red(&project, &format!("{NEW_NODE} --test --test-global-setup=./node-end.js"));
}

#[test]
fn a_filter_in_node_options_is_part_of_the_id() {
    let project = project(&[("a.test.js", "require('node:test')('it', () => { throw 1; });")]);
    project.sh("NODE_OPTIONS=--test-only rtrace run -- node --test");
    assert_eq!(project.export()[0]["id"], "a.test.js --test-only");
    select(&project, "node --test").exits(1);
}
