//! Changes that matter only to code that can reach them, by name or by reflection.

use super::*;

fn shop(suite: &Suite) -> &Suite {
    suite.module(
        "shop.py",
        r#"
        """The shop."""
        from __future__ import annotations
        import re
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            import os
        __version__ = "1.0"
        class Basket:
            """Holds prices."""
            rebate = 5
            def worth(self, prices: list):
                """Adds them up."""
                amount = sum(prices)
                return amount
            def rebated(self):
                return self.rebate
        class Hamper(Basket):
            pass
        def tidy(text):
            return re.escape(text)"#,
    );
    suite.module(
        "test_it.py",
        "
        import inspect, shop
        def test_a(): shop.Basket().worth([])
        def test_b(): shop.Hamper().rebated()
        def test_c(): shop.tidy('')
        def test_d(): assert inspect.getdoc(shop.Basket.worth)
        def test_e(): assert shop.__doc__ and shop.__version__
        def test_f(): inspect.signature(shop.Basket.worth)
        def test_g(): hasattr(shop.Basket(), 'wra' + 'pped')
        def test_h(): dir(shop.Basket)
        def test_z(): pass",
    );
    suite.record("functions")
}

on_each_python! {
    fn an_edit_selects_those_that_can_see_it(suite) {
        shop(suite);
        let all = "a b c d e f g h z";
        for (edit, selected) in [
            ("s/Adds them up/Sums/", "d"),
            ("s/Holds prices/Holds/", ""),
            ("s/The shop/A shop/", "e"),
            ("s/1.0/1.1/", "e"),
            ("s/prices: list/prices: tuple/", "f"),
            ("s/amount =/amount: int =/", ""),
            ("s/import os/import sys/", ""),
            ("s/^import re/import json, re/", ""),
            ("s/^import re/import json as re/", "c"),
            ("s/^import re/import re, missing/", all),
            ("s/^import re/from typing import Missing/", all),
            ("s/rebate = 5/rebate = 6/", "b h"),
            ("s/^    pass/    def rebated(self): pass/", "b"),
            ("s/rebate = 5/&\\n    def wrapped(self): pass/", "g h"),
            ("s/rebate = 5/&\\n    def __len__(self): return 0/", "a b d f g h"),
            ("s/rebate = 5/&\\n    def __init_subclass__(cls): pass/", all),
            ("$ a class Empty(ValueError): pass", ""),
            ("s/return re.escape/await re.escape/", all),
        ] {
            assert_eq!(suite.after(&format!("sed -i '{edit}' shop.py")), selected, "{edit}");
        }
    }

    fn a_class_whose_members_are_handed_over_is_judged_whole(suite) {
        suite.module("lib.py", "
            import enum
            class Colour(enum.Enum):
                RED = 1
            class Plain:
                BLUE = 2");
        suite.module("test_it.py", "import lib\ndef test_z(): pass").record("functions");
        assert_eq!(suite.after("sed -i 's/RED = 1/&; PINK = 3/' lib.py"), "z");
        assert_eq!(suite.after("sed -i 's/BLUE = 2/&; PINK = 3/' lib.py"), "");
    }

    fn a_fixture_matters_to_those_that_ask_for_it(suite) {
        suite.module("conftest.py", "import pytest\n@pytest.fixture\ndef prices(): return []");
        suite.module("test_it.py", "
            def test_a(prices): pass
            def test_b(tmp_path): pass
            def test_z(): pass").record("functions");
        let add = |text| suite.after(&format!("printf '{text}' >> conftest.py"));
        assert_eq!(add("def helper(): pass"), "");
        assert_eq!(add("@pytest.fixture\\ndef other(): pass"), "");
        assert_eq!(add("@pytest.fixture\\ndef tmp_path(): pass"), "b");
        assert_eq!(add("@pytest.fixture(autouse=True)\\ndef other(): pass"), "a b z");
        assert_eq!(add("def pytest_runtest_setup(): pass"), "a b z");
        assert_eq!(suite.after("sed -i 's/fixture$/fixture(scope=\"module\")/' conftest.py"), "a");
        assert_eq!(suite.after("echo 'def test_new(): pass' >> test_it.py"), "");
    }

    fn moved_lines_select_those_that_look_at_lines(suite) {
        suite.module("lib.py", "
            import logging, warnings
            def old(): warnings.warn('old'); logging.getLogger().error('old')
            def fail(): raise ValueError");
        suite.module("test_it.py", "
            import pytest, traceback, lib
            def test_a():
                with pytest.warns(UserWarning) as seen: lib.old()
                assert seen[0].lineno == 2
            def test_b():
                with pytest.warns(UserWarning): lib.old()
            def test_c():
                try: lib.fail()
                except ValueError as error: assert error.__traceback__.tb_next.tb_lineno == 3
            def test_d(caplog, recwarn): lib.old(); assert 'lib.py:2' in caplog.text
            def test_e():
                with pytest.raises(ValueError): lib.fail()");
        assert_eq!(suite.record("functions").after("sed -i '1i # A comment.' lib.py"), "a c d");
    }

    fn the_source_in_a_report_counts_for_no_later_test(suite) {
        suite.module("lib.py", "def fail(): raise ValueError\ndef idle(): pass").module("test_it.py", "
            import inspect, pytest, lib
            @pytest.mark.xfail
            def test_a(): lib.fail()
            def test_b(): inspect.getsource(lib.fail)
            def test_z(): pass");
        assert_eq!(suite.record("functions").after("sed -i s/pass/return/ lib.py"), "a b");
    }

    fn a_declared_skip_waits_for_its_condition(suite) {
        suite.module("test_it.py", "
            import os, pytest
            @pytest.mark.skip
            def test_a(): pass
            @pytest.mark.skipif(not os.path.exists('flag'), reason='')
            def test_b(): assert False
            @pytest.mark.xfail
            def test_c(): assert open('data.txt').read()
            def test_d(): pytest.skip()");
        suite.project.commit().sh(&format!("rtrace run -- {} -m pytest -pno:cacheprovider", suite.python));
        assert_eq!(suite.after("true"), "d");
        assert_eq!(suite.after("touch data.txt"), "c d");
        assert_eq!(suite.after("touch flag"), "a b c d");
    }

    fn pytest_uses_only_its_own_part_of_the_settings(suite) {
        suite.project.sh("rm pytest.ini");
        suite.module("pyproject.toml", "[project]\nversion = '1'\n[tool.pytest.ini_options]\nxfail_strict = true");
        suite.module("test_it.py", "def test_a(): open('pyproject.toml').close()\ndef test_z(): pass");
        assert_eq!(suite.record("functions").after("sed -i s/1/2/ pyproject.toml"), "a");
        assert_eq!(suite.after("sed -i s/true/false/ pyproject.toml"), "a z");
        assert_eq!(suite.after("echo '[' >> pyproject.toml"), "a z");
    }
}
