//! Tests that need other tests.

use super::super::*;

const PLUGINS: &str =
    "-p pytest_dependency -p pytest_order.plugin -p pytest_depends -p xdist.plugin";

/// The tests that passed, in order and with no file names.
fn passed(ran: &Ran) -> String {
    let lines = ran.lines().into_iter().filter(|line| line.starts_with("PASSED "));
    Vec::from_iter(lines.map(|line| line.rsplit_once("::test_").unwrap().1.to_owned())).join(" ")
}

#[test]
fn what_a_test_declares_comes_along() {
    let first = "
        import pytest
        @pytest.mark.dependency(name='root')
        def test_root(): pass
        @pytest.mark.dependency()
        def test_same(): pass";
    let second = "
        import pytest
        @pytest.mark.dependency(depends=['root'], scope='session')
        def test_same(): pass
        def test_bystander(): pass
        class TestIt:
            @pytest.mark.dependency(depends=['test_same'])
            def test_inner(self): pass
            @pytest.mark.dependency(depends=['test_inner'], scope='class')
            def test_dependency(self): open('dependency.txt').close()
        @pytest.mark.order(before='test_order')
        def test_early(): pass
        @pytest.mark.parametrize('n', [1])
        def test_earlier(n): pass
        @pytest.mark.order(after='test_earlier')
        def test_order(): open('order.txt').close()
        @pytest.mark.depends(name='base')
        def test_base(): pass
        @pytest.mark.depends(on=['base'])
        def test_depends(): open('depends.txt').close()";
    let project = project(&[
        ("test_a.py", first),
        ("test_b.py", second),
        ("dependency.txt", "1"),
        ("order.txt", "1"),
        ("depends.txt", "1"),
    ]);
    let command = format!("{PYTEST} {PLUGINS} -rp");
    record(&project, &command);
    project.selects_nothing();
    let sorted = |names: String| {
        let mut names = Vec::from_iter(names.split(' '));
        names.sort_unstable();
        names.join(" ")
    };
    for (name, wanted) in [
        ("dependency", "dependency inner root same"),
        ("order", "earlier[1] early order"),
        ("depends", "base depends"),
    ] {
        project.write(format!("{name}.txt"), "2");
        let ran = project.sh(&format!("rtrace select --order risk -- {command}"));
        assert_eq!(sorted(passed(&ran)), wanted);
        assert_eq!(project.selected(&[]).len(), wanted.split(' ').count());
        project.sh("git checkout -q .");
    }
    let new = "import pytest\n@pytest.mark.dependency(depends=['root'], scope='session')\ndef test_new(): pass\n";
    project.write("test_c.py", new);
    assert_eq!(passed(&select(&project, &command).exits(0)), "root new");
    assert_eq!(passed(&select(&project, &format!("{command} -n1")).exits(0)), "root new");
}

#[test]
fn a_test_does_not_turn_into_a_skip() {
    let conftest = "
        import os, pytest
        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item):
            # Only the kernel keeps this.
            if item.name == 'test_first': os.umask(0o007)
            return (yield)
        def pytest_runtest_setup(item):
            if item.name == 'test_second' and (mask := os.umask(0), os.umask(mask))[0] != 0o007:
                pytest.skip('too early')";
    let tests = "
        import pytest
        def test_first(): pass
        def test_second(): assert open('data.txt').read().strip() != 'bad'
        def test_never(): pytest.skip('always')
        def test_bystander(): pass";
    let project = project(&[("conftest.py", conftest), ("test_a.py", tests), ("data.txt", "1")]);
    let command = format!("{PYTEST} {PLUGINS} -rp");
    record(&project, &command);
    prints(select(&project, &command).exits(0), "1 skipped, 3 deselected");
    project.write("data.txt", "2");
    let ran = project.sh(&format!("rtrace run --affected -- {command}"));
    prints(ran, "2 passed, 1 skipped");
    project.write("data.txt", "bad");
    select(&project, &command).exits(1);
    prints(select(&project, &format!("{command} -n1")).exits(1), "1 failed, 1 skipped");
}
