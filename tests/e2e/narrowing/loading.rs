//! A change to what runs before the tests selects those that can reach what it comes to.

use super::*;

/// The tests that ran in the last pass, by the ends of their names.
fn ran(suite: &Suite, change: &str, flags: &str) -> String {
    suite.project.sh(change);
    let line =
        format!("rtrace select -- {} -m pytest -q -pno:cacheprovider -rA {flags}", suite.python);
    let ran = suite.project.try_sh(&line);
    suite.project.sh("git checkout -q .; git clean -fdqx -e .rtrace");
    let last = ran.stdout.rsplit("short test summary").next().unwrap();
    let lines = last.lines().filter(|it| it.starts_with("PASSED") || it.starts_with("FAILED"));
    assert!(ran.status.code().is_some_and(|it| it < 2), "{change}\n{}{}", ran.stdout, ran.stderr);
    short(lines.map(|it| it.split(' ').nth(1).unwrap().into()).collect())
}

fn shop(suite: &Suite) -> &Suite {
    suite.module(
        "shop.py",
        "
        import dataclasses, re
        __version__ = '1.0'
        VERSION = tuple(__version__.split('.'))
        def table(): return {'tea': 3}
        PRICES = table()
        CODE = re.compile('[a-z]+')
        @dataclasses.dataclass
        class Cart:
            size: int = 5
        EMPTY = Cart()
        def limit(most=2 * 8): return most",
    );
    suite.module(
        "test_it.py",
        "
        import pytest, shop
        def test_version(): assert shop.VERSION
        def test_prices(): assert shop.PRICES
        def test_code(): assert shop.CODE.match('a')
        def test_empty(): assert repr(shop.EMPTY)
        def test_limit(): assert shop.limit()
        def test_other(): pass",
    );
    suite.record("functions")
}

const ALL: &str = "code empty limit other prices version";

on_each_python! {
    fn only_the_readers_of_a_value_that_differs_run(suite) {
        shop(suite);
        for (change, tests) in [
            ("sed -i s/1.0/1.1/ shop.py", "version"),
            ("sed -i s/3/4/ shop.py", "prices"),
            ("sed -i 's/: 3/: 1 + 2/' shop.py", ""),
            ("sed -i s/a-z/a-y/ shop.py", "code"),
            ("sed -i 's/dataclass$/dataclass(repr=False)/' shop.py", "empty"),
            ("sed -i s/8/9/ shop.py", "limit"),
            ("printf '@pytest.mark.parametrize(\"n\", [1])\\ndef test_new(n): pass' >> test_it.py", "new[1]"),
        ] {
            assert_eq!(ran(suite, change, ""), tests, "{change}");
        }
        assert_eq!(suite.after("sed -i s/3/4/ shop.py"), ALL);
        assert_eq!(ran(suite, "sed -i s/3/4/ shop.py", "-n2"), "prices");
    }

    fn an_import_with_any_other_effect_keeps_the_floor(suite) {
        shop(suite);
        for change in [
            "echo 'import os; os.umask(0)' >> shop.py",
            "echo 'import os; os.environ[\"SHOP\"] = \"1\"' >> shop.py",
            "echo 'import sys; sys.modules[\"fake\"] = sys' >> shop.py",
            "echo 'open(\"made\", \"w\").close()' >> shop.py",
            "echo 'import logging; logging.getLogger(\"a\").setLevel(1)' >> shop.py",
            "echo 'import yaml' >> shop.py",
            "echo 'def __getattr__(name): raise AttributeError' >> shop.py",
            "printf '@pytest.fixture(autouse=True)\\ndef always(): pass' >> test_it.py",
            "echo 'pytestmark = pytest.mark.filterwarnings(\"error\")' >> test_it.py",
        ] {
            assert_eq!(ran(suite, change, ""), ALL, "{change}");
        }
    }

    fn a_case_that_was_read_at_collection_belongs_to_its_test(suite) {
        suite.data(&["cases/a.txt", "cases/b.txt"]).project.write("sums.list", "1\n2\n");
        suite.module("test_it.py", "
            import pathlib, pytest
            CASES = {it.stem: [it.read_text()] for it in sorted(pathlib.Path('cases').iterdir())}
            @pytest.mark.parametrize('case', CASES.values(), ids=CASES)
            def test_file(case): assert case");
        suite.module("conftest.py", "
            import pytest
            class Sum(pytest.Item):
                def runtest(self): assert self.line
            class Sums(pytest.File):
                def collect(self):
                    for at, line in enumerate(self.path.read_text().split()):
                        item = Sum.from_parent(self, name=f'test_{at}')
                        item.line = line
                        yield item
            def pytest_collect_file(file_path, parent):
                if file_path.suffix == '.list': return Sums.from_parent(parent, path=file_path)");
        suite.record("functions");
        assert_eq!(ran(suite, "echo more >> cases/b.txt", ""), "file[b]");
        assert_eq!(ran(suite, "sed -i s/2/3/ sums.list", ""), "1");
    }

    fn a_module_that_a_test_imports_counts_for_its_users(suite) {
        suite.module("shop/__init__.py", "").module("shop/late.py", "RATE = int('20')");
        suite.module("test_it.py", "
            import shop
            def test_a(): import shop.late
            def test_b(): assert shop.late.RATE
            def test_c(): from shop import late
            def test_d(): pass").record("functions");
        assert_eq!(suite.after("sed -i s/20/21/ shop/late.py"), "a b c");
    }

    fn a_counter_carries_nothing_to_code_that_only_sorts_by_it(suite) {
        suite.data(&["a.txt"]).module("lib.py", "
            class Field:
                order = 0
                def __init__(self):
                    self.order = Field.order
                    Field.order += 1
            def form(*fields): return sorted(fields, key=lambda it: it.order)");
        suite.module("test_it.py", "
            from lib import *
            def test_a(): [Field() for _ in open('a.txt')]
            def test_b(): assert Field().order == 1
            def test_c(): assert form(Field(), Field())").record("functions");
        assert_eq!(suite.after_edit_of("a.txt"), "a b");
    }
}

mod with_tools {
    use super::*;

    #[test]
    fn python_3_a_value_that_comes_from_a_secret_is_kept_under_the_key() {
        let suite = Suite::new("3.11");
        suite.module("settings.py", "import os\nWORD = os.environ['DB_PASSWORD']\nSIZE = int('1')");
        suite.module(
            "test_it.py",
            "import settings\ndef test_a(): settings.SIZE\ndef test_b(): settings.WORD",
        );
        let line = |verb| {
            format!(
                "DB_PASSWORD=swordfish rtrace {verb} -- {} -m pytest -pno:cacheprovider",
                suite.python
            )
        };
        suite.project.commit().sh(&line("run"));
        let index = suite.project.unpacked_index();
        let stored = index.split('\0').find(|it| it.ends_with("  WORD")).unwrap();
        assert!(stored.contains(" value k"), "{stored}");
        suite.project.sh("sed -i s/1/22/ settings.py");
        assert!(suite.project.sh(&line("select")).stdout.contains("1 passed, 1 deselected"));
    }
}
