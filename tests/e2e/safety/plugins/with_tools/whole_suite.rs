//! Checks of the whole suite, in a run that leaves tests out.

use super::super::*;

const NOT_CHECKED: &str = "the coverage threshold was not checked";

/// Full coverage passes when it is recorded and when some or all tests are left out.
#[track_caller]
fn threshold_is_spared(project: &Sandbox, command: &str) {
    let recorded = record(project, command);
    assert!(!recorded.stdout.contains("rtrace"), "{}", recorded.stdout);
    assert!(!recorded.stderr.contains(NOT_CHECKED));
    for change in ["true", "echo 2 > data.txt"] {
        project.sh(change);
        let ran = select(project, command).exits(0);
        assert_eq!((ran.stdout + &ran.stderr).matches(NOT_CHECKED).count(), 1, "{command}");
    }
    project.sh("git checkout -q .");
}

/// A threshold that the whole suite misses fails the selected run too, since that leaves none out.
#[track_caller]
fn threshold_is_kept(project: &Sandbox, command: &str) {
    let recorded = project.try_sh(&format!("rtrace run --replace -- {command}"));
    assert!(!recorded.status.success(), "{recorded:?}");
    select(project, command).exits(recorded.status.code().unwrap());
}

#[test]
fn pythons_coverage_thresholds() {
    let tests = "
        import shop
        def test_vat(): shop.vat()
        def test_total(): shop.total()";
    let project = project(&[
        ("shop.py", "def vat():\n    open('data.txt').close()\ndef total():\n    return 1"),
        ("test_shop.py", tests),
        (
            "pyproject.toml",
            "[tool.coverage.report]\nfail_under = 100\ninclude = ['shop.py', '*rtrace*']",
        ),
        ("data.txt", "1"),
    ]);
    let coverage = "$TOOLS/pytest-plugins/bin/python -m coverage";
    let commands = [
        format!("{PYTEST} -p pytest_cov.plugin --cov=shop"),
        format!("{PYTEST} -p pytest_cov.plugin -p xdist.plugin -n2 --cov=shop --cov-fail-under=99"),
        format!(
            "sh -c \"{coverage} run -m pytest --disable-plugin-autoload && {coverage} report\""
        ),
    ];
    commands.iter().for_each(|command| threshold_is_spared(&project, command));
    project.sh("printf 'def unused():\\n    pass\\n' >> shop.py");
    commands.iter().for_each(|command| threshold_is_kept(&project, command));
}

fn node_project() -> Sandbox {
    let test = |name| {
        format!(
            "(globalThis.test || require('node:test'))('it', () => void require('./shop').{name}());"
        )
    };
    let shop = "
        exports.vat = () => {
            return require('fs').readFileSync('data.txt');
        };
        exports.total = () => {
            return 1;
        };";
    project(&[
        (
            "package.json",
            r#"{"jest": {"collectCoverageFrom": ["shop.js"], "coverageThreshold": {"global": {"lines": 100}}}}"#,
        ),
        ("shop.js", shop),
        ("vat.test.js", &test("vat")),
        ("total.test.js", &test("total")),
        ("data.txt", "1"),
    ])
}

fn check_node(command: &str) {
    let project = node_project();
    threshold_is_spared(&project, command);
    project.sh("printf 'exports.unused = () => {\\n  return 1;\\n};\\n' >> shop.js");
    threshold_is_kept(&project, command);
}

#[test]
fn jests_coverage_threshold() {
    check_node(&format!("{JEST} -i --coverage"));
}

#[test]
fn nodes_coverage_threshold() {
    check_node(&format!(
        "{NEW_NODE} --test --experimental-test-coverage --test-coverage-lines=100"
    ));
}

#[test]
fn the_threshold_of_c8() {
    check_node("c8 --100 --all --include shop.js node --test");
}

#[test]
fn the_threshold_of_nyc() {
    check_node(
        "nyc --cache=false --check-coverage --lines 100 --all --include shop.js node --test",
    );
}

#[test]
fn snapshots_of_tests_that_are_left_out_stay() {
    let tests = "
        import pytest
        @pytest.mark.parametrize('name', ['one', 'two'])
        def test_it(snapshot, name): assert open(name).read() == snapshot
        def test_other(snapshot): assert 1 == snapshot";
    let project = project(&[
        ("test_a.py", tests),
        ("test_b.py", "def test_gone(snapshot): assert 1 == snapshot"),
        ("one", "1"),
        ("two", "2"),
    ]);
    let command = format!("{PYTEST} -p syrupy -p xdist.plugin");
    let update = format!("{command} --snapshot-update");
    project.sh(&update);
    project.commit();
    record(&project, &update);
    project.write("one", "3\n");
    select(&project, &format!("{update} -k test")).exits(0);
    let changed = project.sh("git diff --numstat __snapshots__").stdout;
    assert_eq!(changed, "1\t1\t__snapshots__/test_a.ambr\n");
    record(&project, &command);
    project.sh("sed -i 's/  3/  1/' __snapshots__/test_a.ambr; git checkout -q one");
    select(&project, &command).exits(0);
    select(&project, &format!("{command} -n2")).exits(0);
    project.sh("rm test_b.py");
    select(&project, &command).exits(1);
}
