//! A selected run is held against its recording, since changed code can harm a skipped test.

use super::*;

fn shop(suite: &Suite) -> &Suite {
    suite.module("shop.py", "basket = []\nformats = {}\ndef vat(): return 20\nclass Format: pass");
    suite.module("csv_format.py", "import shop\nshop.formats['csv'] = ','");
    suite.module(
        "test_a.py",
        "
        import csv_format, shop
        def test_adds():
            shop.basket.append('tea')
            shop.basket.clear()",
    );
    suite.module(
        "test_b.py",
        "
        import os, shop
        def test_empty(): assert shop.basket == []
        def test_vat(): assert shop.vat() == 20
        def test_csv(): assert shop.formats['csv']
        def test_variable(): assert 'CURRENCY' not in os.environ
        def test_formats(): assert not shop.Format.__subclasses__()",
    );
    suite.record("functions")
}

on_each_python! {
    fn the_tests_that_can_reach_a_new_effect_run_too(suite) {
        shop(suite);
        for (change, broken, deselected) in [
            ("sed -i /clear/d test_a.py", "empty", "4 deselected"),
            ("echo 'shop.vat = lambda: 0' >> test_a.py", "vat", "5 deselected"),
            ("sed -i 's/csv_format, //' test_a.py", "csv", "5 deselected"),
            ("rm test_a.py", "csv", "4 deselected"),
            ("printf 'import shop\\nclass Xml(shop.Format): pass' > test_new.py", "formats", "5 deselected"),
            ("printf 'import os\\nos.environ[\"CURRENCY\"] = \"\"' > test_new.py", "variable", "5 passed in"),
        ] {
            let said = suite.run_after(change).exits(1).stdout;
            let last = said.lines().last().unwrap();
            assert!(said.contains(&format!("FAILED test_b.py::test_{broken}")), "{change}\n{said}");
            assert!(last.contains(deselected), "{change}\n{said}");
        }
    }

    fn a_cache_that_is_now_filled_matters_to_those_who_go_round_it(suite) {
        suite.module("lib.py", "
            import contextvars
            memo, user = {}, contextvars.ContextVar('user', default=None)
            def get(key):
                if key not in memo: memo[key] = key * 2
                return memo[key]
            class Size:
                def get(self): return len(memo)
            def log_in(): user.set('ada')");
        suite.module("test_it.py", "
            import lib
            def test_a(): pass
            def test_b(): assert not lib.Size().get()
            def test_c(): assert not lib.user.get()
            def test_d(): lib.get(1)
            def test_e(): lib.get(1)
            def test_f(): assert lib.memo").record("functions");
        for (call, broken) in [("lib.get(2)", "b"), ("lib.log_in()", "c")] {
            let said = suite.run_after(&format!("sed -i 's/pass/{call}/' test_it.py")).exits(1).stdout;
            assert!(said.contains(&format!("FAILED test_it.py::test_{broken}")), "{said}");
        }
        let again = suite.run_after("sed -i 's/test_e():/& 1;/' test_it.py").exits(0).stdout;
        assert!(again.contains("1 passed, 5 deselected"), "{again}");
    }

    fn two_values_that_cannot_be_seen_into_are_not_taken_for_the_same(suite) {
        suite.module("lib.py", "ids = (it for it in range(9))\nlater = None").module("test_it.py", "
            import lib
            def test_a(): next(lib.ids); lib.later = (it for it in 'a')
            # new
            def test_c(): assert next(lib.ids) == 1
            def test_d(): assert next(lib.later) == 'a'").record("functions");
        for (body, broken) in [("next(lib.ids)", "c"), ("lib.later = (it for it in [0])", "d")] {
            let change = format!("sed -i 's/# new/def test_b(): {body}/' test_it.py");
            let said = suite.run_after(&change).exits(1).stdout;
            assert!(said.contains(&format!("FAILED test_it.py::test_{broken}")), "{said}");
        }
    }

    fn a_harmless_new_test_runs_once_and_alone(suite) {
        let ran = shop(suite).run_after("echo 'def test_new(): assert shop.vat()' >> test_a.py");
        assert!(!ran.stderr.contains("again"), "{}", ran.stderr);
        assert!(ran.exits(0).stdout.contains("1 passed, 6 deselected"));
    }

    fn a_test_that_comes_to_use_an_earlier_one_gets_it(suite) {
        suite.module("test_it.py", "
            users = []
            def test_a(): users.append('ada')
            def test_b(): pass").record("functions");
        let ran = suite.run_after("echo 'def test_c(): assert users' >> test_it.py").exits(0);
        ran.says("test_it.py::test_c now uses what it leaves in memory");
        suite.project.sh("echo 'def test_c(): assert not users' >> test_it.py");
        let line = format!("rtrace run --affected -- {} -m pytest -q -pno:cacheprovider", suite.python);
        suite.project.try_sh(&line).exits(1).says("running the command again, with 1 more test");
    }
}
