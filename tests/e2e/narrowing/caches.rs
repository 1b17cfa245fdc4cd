//! Data that a process keeps. In each case `test_z` comes last, and shows whether the floor applied.

use super::*;

const USERS: &str = "
    import lib
    def test_a(): assert lib.load()
    def test_b(): assert lib.load()
    def test_z(): pass";

fn with_loader(suite: &Suite, loader: &str) -> String {
    suite.data(&["data.txt"]).module("lib.py", loader).module("test_it.py", USERS).record("files");
    suite.after_edit_of("data.txt")
}

on_each_python! {
    fn an_import_in_the_middle_of_a_call_is_no_cache_hit(suite) {
        suite.data(&["a.txt", "b.txt", "c.txt"]).module("test_it.py", "
            def load(name, module):
                open(name).close(); __import__(module); open(name).close()
            def test_a(): load('a.txt', 'os')
            def test_b(): load('b.txt', 'colorsys')
            def test_c(): load('c.txt', 'os')");
        assert_eq!(suite.record("files").after_edit_of("a.txt"), "a");
    }

    fn an_lru_cache_hit_inherits_the_read(suite) {
        let loader = "
            import functools
            @functools.lru_cache
            def load(): return open('data.txt').read()";
        assert_eq!(with_loader(suite, loader), "a b");
        let ways = suite.project.rtrace(&["who", "--explain", "data.txt"]).lines();
        assert_eq!(ways, ["test_it.py::test_a  (own)", "test_it.py::test_b  (cache)"]);
        suite.project.sh("echo >> data.txt");
        assert!(suite.project.sh("rtrace select --explain").stdout.contains("load (project/lib.py:2), which may have answered it from a cache"));
        assert_eq!(short(suite.project.selected(&["--cautious"])), "a b z");
    }

    fn a_dictionary_cache(suite) {
        let loader = "
            from pathlib import Path
            kept = {}
            def load(name='data.txt'):
                if name not in kept: kept[name] = Path(name).read_text()
                return kept[name]";
        assert_eq!(with_loader(suite, loader), "a b");
    }

    fn a_lazy_singleton(suite) {
        let loader = "
            class Settings:
                only = None
                def __init__(self): self.text = open('data.txt').read()
            def load():
                Settings.only = Settings.only or Settings()
                return Settings.only";
        assert_eq!(with_loader(suite, loader), "a b");
    }

    fn a_cached_child_process(suite) {
        let loader = "
            import functools, subprocess
            @functools.cache
            def load(): return subprocess.check_output(['cat', 'data.txt'])";
        assert_eq!(with_loader(suite, loader), "a b");
    }

    fn a_cache_around_a_cache(suite) {
        suite.data(&["data.txt"]).module("test_it.py", "
            kept = {}
            def inner():
                if 'inner' not in kept: kept['inner'] = open('data.txt').read()
                return kept['inner']
            def outer():
                if 'outer' not in kept: kept['outer'] = inner().upper()
                return kept['outer']
            def test_a(): inner()
            def test_b(): outer()
            def test_c(): outer()
            def test_z(): pass");
        assert_eq!(suite.record("files").after_edit_of("data.txt"), "a b c");
    }

    fn a_hit_and_then_cache_clear(suite) {
        suite.data(&["data.txt"]).module("test_it.py", "
            import functools
            @functools.lru_cache
            def load(): return open('data.txt').read()
            def test_a(): load()
            def test_b(): load(); load.cache_clear()
            def test_z(): pass");
        assert_eq!(suite.record("files").after_edit_of("data.txt"), "a b");
    }

    fn a_template_engine_that_reuses_a_base(suite) {
        suite.data(&["pages/base.html"]).module("test_it.py", "
            import jinja2
            engine = jinja2.Environment(loader=jinja2.FileSystemLoader('pages'), auto_reload=False)
            def test_a(): engine.get_template('a.html').render()
            def test_b(): engine.get_template('b.html').render()
            def test_z(): pass");
        for page in ["pages/a.html", "pages/b.html"] {
            suite.project.write(page, "{% extends 'base.html' %}");
        }
        assert_eq!(suite.record("files").after_edit_of("pages/base.html"), "a b");
    }

    fn a_session_fixture_and_one_that_asks_for_it_by_name(suite) {
        suite.data(&["data.txt"]).module("test_it.py", "
            import pytest
            @pytest.fixture(scope='session')
            def text(): return open('data.txt').read()
            @pytest.fixture(scope='session')
            def upper(request): return request.getfixturevalue('text').upper()
            def test_a(text): pass
            def test_b(upper): pass
            def test_c(upper): pass
            def test_z(): pass");
        assert_eq!(suite.record("files").after_edit_of("data.txt"), "a b c");
        assert!(suite.project.sh("rtrace who --explain data.txt").stdout.ends_with("test_c  (fixture)\n"));
    }

    fn one_file_for_each_test_through_a_shared_helper_is_exact(suite) {
        suite.data(&["a.txt", "b.txt", "c.txt", "d.txt"]).module("test_it.py", "
            import os.path
            def read(name):
                assert os.path.exists(name)
                with open(name) as file: return file.read()
            def test_a(): read('a.txt')
            def test_b(): read('b.txt'); read('d.txt')
            def test_c(): read('c.txt')");
        suite.record("files");
        assert_eq!(suite.after_edit_of("a.txt"), "a");
        assert_eq!(suite.after("rm b.txt"), "b");
        assert_eq!(suite.after_edit_of("c.txt"), "c");
    }

    fn files_read_at_collection_belong_to_their_test_file(suite) {
        suite.data(&["cases/one.txt"]).module("test_z.py", "def test_z(): pass").module("test_it.py", "
            import pathlib, pytest
            CASES = [path.read_text() for path in pathlib.Path('cases').iterdir()]
            @pytest.mark.parametrize('case', CASES, ids=lambda _: 'x')
            def test_a(case): pass");
        assert_eq!(suite.record("files").after_edit_of("cases/one.txt"), "a[x]");
        assert_eq!(suite.after("echo > cases/two.txt"), "a[x]");
    }

    fn a_loader_memoised_at_collection_and_used_in_another_file(suite) {
        suite.data(&["data.txt"]).module("lib.py", "
            import functools
            @functools.lru_cache
            def load(): return open('data.txt').read()");
        suite.module("test_a.py", "import lib\nTEXT = lib.load()\ndef test_a(): pass");
        suite.module("test_b.py", "import lib\ndef test_b(): lib.load()\ndef test_z(): pass");
        assert_eq!(suite.record("files").after_edit_of("data.txt"), "a b");
    }

    fn data_read_while_a_module_is_imported_is_on_the_floor(suite) {
        assert_eq!(with_loader(suite, "TEXT = open('data.txt').read()\ndef load(): return TEXT"), "a b z");
    }

    fn a_read_by_c_code_is_on_the_floor(suite) {
        let loader = "import ctypes\ndef load(): return ctypes.CDLL(None).open(b'data.txt', 0)";
        assert_eq!(with_loader(suite, loader), "a b z");
    }

    fn a_read_on_a_thread_is_on_the_floor(suite) {
        let loader = "
            from concurrent.futures import ThreadPoolExecutor
            def load(): return ThreadPoolExecutor().submit(open, 'data.txt').result()";
        assert_eq!(with_loader(suite, loader), "a b z");
    }

    fn a_cached_property(suite) {
        let loader = "
            import functools
            class Store:
                @functools.cached_property
                def text(self): return open('data.txt').read()
            store = Store()
            def load(): return store.text";
        assert_eq!(with_loader(suite, loader), "a b");
    }

    fn a_self_caching_getattr(suite) {
        suite.data(&["data.txt"]).module("test_it.py", "
            class Store:
                def __getattr__(self, name):
                    if name != 'text': raise AttributeError(name)
                    self.text = open('data.txt').read()
                    return self.text
            store = Store()
            def test_a(): store.text
            def test_b(): store.text
            def test_z(): pass");
        assert_eq!(suite.record("files").after_edit_of("data.txt"), "a b");
    }

    fn a_cache_written_inline_in_each_test(suite) {
        suite.data(&["data.txt"]).module("test_it.py", "
            class K: v = None
            def init(): K.v = open('data.txt').read()
            def test_a(): K.v or init()
            def test_b(): K.v or init()
            def test_z(): pass");
        assert_eq!(suite.record("files").after_edit_of("data.txt"), "a b");
    }

    fn an_entry_carries_only_what_went_into_it_and_only_to_those_with_its_key(suite) {
        suite.data(&["a.txt", "b.txt", "own.txt"]).module("test_it.py", "
            import functools
            kept = {}
            def by_hand(name):
                if name not in kept: kept[name] = open(name).read()
                return kept[name]
            @functools.lru_cache
            def by_library(name): return open(name).read()
            def test_a(): open('own.txt').close(); by_hand('a.txt'); by_library('b.txt')
            def test_b(): by_hand('b.txt')
            def test_c(): by_hand('a.txt')
            def test_d(): by_library('a.txt')
            def test_e(): by_library('b.txt')");
        assert_eq!(suite.record("functions").after_edit_of("own.txt"), "a");
        assert_eq!(suite.after_edit_of("a.txt"), "a c d");
        assert_eq!(suite.after_edit_of("b.txt"), "a b e");
        // A test that hits a cache could fill it itself, so it needs no other.
        assert_eq!(suite.after("sed -i 's/def test_c(): /&1; /' test_it.py"), "c");
    }

    fn a_helper_that_opens_fewer_files_is_no_cache(suite) {
        suite.data(&["a.out", "a.err", "b.out"]).module("test_it.py", "
            def check(*names): return [open(name).read() for name in names]
            def test_a(): check('a.out', 'a.err')
            def test_b(): check('b.out')");
        assert_eq!(suite.record("functions").after_edit_of("a.out"), "a");
    }

    fn a_look_that_asks_only_what_is_there_ignores_the_size(suite) {
        suite.data(&["data.txt"]).module("test_it.py", "
            import os, pathlib
            def test_a(): assert os.path.exists('data.txt')
            def test_b(): assert pathlib.Path('data.txt').is_file()
            def test_c(): assert os.path.exists('data.txt') and os.path.getsize('data.txt')");
        assert_eq!(suite.record("functions").after_edit_of("data.txt"), "c");
        assert_eq!(suite.after("rm data.txt"), "a b c");
    }
}
