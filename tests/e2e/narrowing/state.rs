//! What one test leaves in memory for another. `random_suites.py` tries many more ways.

use super::*;
use crate::sandbox::repository;

/// `test_a` reads a file and does `leave` with it, and `test_b` does `take`.
fn handed_over(suite: &Suite, lib: &str, leave: &str, take: &str) -> String {
    let tests = format!(
        "import logging, os, sys, lib
def test_a(request):
    text = open('data.txt').read()
    {leave}
def test_b(request): {take}
def test_z(): pass"
    );
    suite.data(&["data.txt"]).module("lib.py", lib).module("test_it.py", &tests);
    suite.record("functions").after_edit_of("data.txt")
}

on_each_python! {
    fn a_holder_reaches_the_tests_that_name_it(suite) {
        for (lib, leave, take, selected) in [
            ("items = []", "lib.items.append(text)", "lib.items[0]", "a b"),
            ("items = []", "lib.items.append(text); lib.items.pop()", "len(lib.items)", "a"),
            ("class K: one = two = 0", "lib.K.one = text", "lib.K().two", "a"),
            ("import pickle\nclass K: pass\nk = K()", "lib.k.one = text", "lib.pickle.dumps(lib.k)", "a b"),
            ("import pickle\nclass K: __slots__ = 'one',\nk = K()", "lib.k.one = text", "lib.pickle.dumps([lib.k])", "a b"),
            ("import copy\nclass K: pass\nk = K()", "lib.k.one = text", "vars(lib.copy.copy(lib.k))", "a b"),
            ("import operator\nclass K: pass\nk = K()", "lib.k.one = text", "lib.operator.attrgetter('one')(lib.k)", "a b"),
            ("class K: pass\nk = K()", "lib.k.one = text", "'{0.one}'.format(lib.k)", "a b"),
            ("class K: pass\nk = K()", "lib.k.one = text", "lib.k.__getstate__() if sys.version_info > (3, 11) else vars(lib.k)", "a b"),
            ("", "request.config.kept = text", "request.config.kept", "a b"),
            ("import pytest; KEY = pytest.StashKey()", "request.config.stash[lib.KEY] = text", "request.config.stash[lib.KEY]", "a b"),
            ("import random; dice = random.Random(1)", "lib.dice.random()", "lib.dice.random()", "a b"),
            ("import random; dice = random.Random()", "lib.dice.random()", "lib.dice.random()", "a"),
            ("import random; random.seed(1)", "lib.random.random()", "lib.random.choice('ab')", "a b"),
            ("import random; random.Random(1)", "lib.random.random()", "lib.random.choice('ab')", "a"),
            ("import random", "lib.random.seed(text)", "lib.random.random()", "a b"),
            ("", "os.environ['KEPT'] = text", "pass", "a b z"),
        ] {
            assert_eq!(handed_over(suite, lib, leave, take), selected, "{leave}; {take}");
        }
    }

    fn a_change_is_seen_in_what_earlier_tests_found_unchanged(suite) {
        let large = "table = {n: n for n in range(999)}\ndef f(): return list(table.values())";
        for (lib, leave) in [
            ("def f(): return getattr(f, 'kept', 0)", "lib.f.kept = text"),
            ("def f(n=0): return n", "lib.f.__defaults__ = (text,)"),
            ("def f(*, n=0): return n", "lib.f.__kwdefaults__['n'] = text"),
            ("def f(): pass", "lib.f.__code__ = eval(f'lambda: {text!r}').__code__"),
            ("def f(): pass", "lib.f = lambda: text"),
            (large, "lib.table[5] = text"),
            (&format!("{large}\ntable[5] = []"), "lib.table[5].append(text)"),
        ] {
            let tests = format!(
                "import lib
def test_x(): lib.f()
def test_y(): lib.f()
def test_a():
    text = open('data.txt').read()
    {leave}
def test_b(): lib.f()
def test_z(): pass"
            );
            suite.data(&["data.txt"]).module("lib.py", lib).module("test_it.py", &tests);
            assert_eq!(suite.record("functions").after_edit_of("data.txt"), "a b", "{leave}");
        }
    }

    fn a_selected_test_brings_the_one_whose_state_it_needs(suite) {
        suite.data(&["data.txt"]).module("test_it.py", "
            users = []
            def test_a(): users.append('ada')
            def test_b(): pass
            def test_c(): assert open('data.txt').read() and users[0]");
        assert_eq!(suite.record("functions").after_edit_of("data.txt"), "a c");
        assert!(suite.run_after("echo >> data.txt").exits(0).stdout.contains("2 passed, 1 deselected"));
    }

    fn a_wider_fixture_carries_its_tear_down_and_what_its_users_put_in_it(suite) {
        suite.data(&["end.txt", "b.txt"]).module("test_it.py", "
            import pytest
            @pytest.fixture(scope='session')
            def rows():
                yield []
                open('end.txt').close()
            def test_a(rows): pass
            def test_b(rows): rows.append(open('b.txt').read())
            def test_c(rows): pass
            def test_y(): pass
            def test_z(): pass");
        assert_eq!(suite.record("functions").after_edit_of("b.txt"), "b c");
        assert_eq!(suite.after_edit_of("end.txt"), "a b c z");
    }

    fn watching_keeps_nothing_alive(suite) {
        suite.module("test_it.py", "
            import gc, weakref
            class Thing: pass
            kept = {'thing': Thing()}
            def test_a(): kept['class'] = type('Made', (), {})
            def test_b():
                references = [weakref.ref(kept.pop(name)) for name in list(kept)]
                gc.collect()
                assert [it() for it in references] == [None, None]");
        suite.record("functions");
    }

    fn random_suites_miss_nothing_and_stay_green(suite) {
        let script = repository().join("tests/e2e/narrowing/random_suites.py");
        let line = format!("{} -B {} --suites 4 --changes 5", suite.python, script.display());
        assert!(suite.project.sh(&line).stdout.ends_with(" 0 faults\n"));
    }
}
