//! Changes to source files.

use super::*;

fn shop(suite: &Suite) -> &Suite {
    suite.module(
        "lib.py",
        "
        LIMIT = 10
        TABLE = dict(a=1)
        def one(): return 1
        def two(): return min(2, LIMIT)",
    );
    suite.module(
        "test_it.py",
        "
        import lib
        def test_a(): assert lib.one()
        def test_b(): assert lib.two()",
    );
    suite.module("test_z.py", "def test_z(): pass")
}

on_each_python! {
    fn each_detail_is_narrower_than_the_last(suite) {
        let edit = "sed -i 's/return 1/return 11/' lib.py";
        assert_eq!(shop(suite).record("kernel").after(edit), "a b z");
        assert_eq!(suite.record("files").after(edit), "a b");
        assert_eq!(suite.record("functions").after(edit), "a");
        assert_eq!(suite.after("sed -i 's/assert lib.two()/assert lib.two() > 0/' test_it.py"), "b");
        assert_eq!(suite.after("sed -i s/a=1/a=2/ lib.py"), "a b z");
        assert_eq!(suite.after("echo 'def broken(:' >> lib.py"), "a b z");
        assert_eq!(suite.after("rm lib.py"), "a b z");
        let files = suite.project.manifest("test_it.py::test_a")["files"].clone();
        let lib = files.as_array().unwrap().iter().find(|file| file["path"] == "lib.py").unwrap();
        assert_eq!(lib["parts"], serde_json::json!(["(top level)", "one"]));

        suite.project.sh(edit);
        suite.project.commit();
        assert_eq!(short(suite.project.selected(&["--diff", "HEAD~..HEAD"])), "a");
        assert_eq!(short(suite.project.selected(&["--changed", "lib.py"])), "a b z");
    }

    fn comments_select_only_the_tests_that_read_the_source_as_data(suite) {
        shop(suite).module("test_c.py", "def test_c(): open('lib.py').read()").record("files");
        assert_eq!(suite.after("sed -i '1i # A comment.\\n' lib.py test_it.py"), "c");
    }

    fn a_constant_selects_the_code_that_names_it(suite) {
        shop(suite).module("other.py", "from lib import LIMIT as MOST\ndef most(): return MOST");
        suite.module("test_more.py", "
            import lib, other
            def test_c(): other.most()
            def test_d(): getattr(lib, 'LIM' + 'IT')
            def test_y(): pass");
        suite.record("functions");
        assert_eq!(suite.after("sed -i s/10/11/ lib.py"), "b c d");
        assert_eq!(suite.after("echo 'def unused(): pass' >> lib.py"), "");
        assert_eq!(suite.after("echo 'def min(a, b): return 0' >> lib.py"), "b");
        assert_eq!(suite.after("sed -i 1d lib.py"), "a b c d y z");
    }

    fn a_module_that_registers_itself_is_on_the_floor(suite) {
        suite.module("table.py", "entries = {}").module("plugin.py", "
            import table
            SIZE = 3
            def name(): return 'plugin'
            table.entries[name()] = SIZE");
        suite.module("test_a.py", "import plugin\ndef test_a(): pass");
        suite.module("test_b.py", "import table\ndef test_b(): assert table.entries == {'plugin': 3}");
        for detail in ["files", "functions"] {
            assert_eq!(suite.record(detail).after("sed -i s/3/4/ plugin.py"), "a b");
            assert_eq!(suite.after("sed -i \"s/'plugin'/'other'/\" plugin.py"), "a b");
        }
    }

    fn a_registry_whose_later_users_never_import_the_module(suite) {
        suite.module("lexer.py", "class Lexer:\n    def run(self): return 1").module("test_it.py", "
            import importlib
            classes = {}
            def find(name):
                if name not in classes: classes[name] = importlib.import_module(name).Lexer
                return classes[name]
            def test_a(): find('lexer')().run()
            def test_b(): find('lexer')().run()
            def test_z(): pass");
        for detail in ["files", "functions"] {
            assert_eq!(suite.record(detail).after("sed -i s/1/22/ lexer.py"), "a b");
        }
    }

    fn a_module_in_an_archive_is_judged_by_the_archive(suite) {
        suite.module("test_it.py", "def test_a():\n import sys; sys.path.append('lib.zip'); import lib");
        suite.project.sh(&format!("echo > lib.py; {} -m zipfile -c lib.zip lib.py; rm lib.py", suite.python));
        assert_eq!(suite.record("files").after_edit_of("lib.zip"), "a");
    }

    fn a_memoised_function_counts_for_every_hit(suite) {
        suite.module("lib.py", "
            import functools
            def helper(): return 1
            @functools.lru_cache
            def load(): return helper() + 5");
        suite.module("test_it.py", "
            from lib import load
            def test_a(): load()
            def test_b(): load()
            def test_z(): pass");
        assert_eq!(suite.record("functions").after("sed -i s/5/66/ lib.py"), "a b");
        assert_eq!(suite.after("sed -i s/1/22/ lib.py"), "a b");
    }

    fn a_busy_function_and_a_generator_are_seen_in_each_test(suite) {
        suite.module("test_it.py", "
            def busy(): return 1
            def numbers():
                while True: yield 7
            stream = numbers()
            def test_a(): [(busy(), next(stream)) for _ in range(100)]
            def test_b(): [busy() for _ in range(100)]
            def test_c(): next(stream)
            def test_z(): pass");
        assert_eq!(suite.record("functions").after("sed -i 's/return 1/return 22/' test_it.py"), "a b c");
        assert_eq!(suite.after("sed -i s/7/88/ test_it.py"), "a c");
    }

    fn code_on_a_thread_or_in_a_child_is_seen(suite) {
        shop(suite).module("test_it.py", "
            import subprocess, sys, threading, lib
            def test_a(): pass
            def test_b(): subprocess.check_call([sys.executable, '-c', 'import lib'])
            def test_c():
                thread = threading.Thread(target=lib.one)
                thread.start(); thread.join()");
        assert_eq!(suite.record("functions").after("sed -i 's/return 1/return 22/' lib.py"), "b c z");
    }

    fn a_function_memoised_by_hand(suite) {
        suite.module("test_it.py", "
            kept = []
            def compute(): return 1
            def get():
                if not kept: kept.append(compute())
            def test_a(): get()
            def test_b(): get()");
        let edit = "sed -i s/1/22/ test_it.py";
        assert_eq!(suite.record("functions").after(edit), "a b");
    }
}

on_both_backends! {
    /// The kernel matrix runs this, since the watcher is native code.
    fn the_python_at_hand_is_watched_by_function_and_for_state(project) {
        project.write(".gitignore", "__pycache__/\n").write(
            "lib.py",
            "MEMO = {}\ndef one(): return 1\ndef two(): return 2
def kept(): return MEMO.get(0) or MEMO.setdefault(0, two())\n",
        );
        project.write(
            "test_it.py",
            "import lib, unittest\nclass It(unittest.TestCase):
    def test_a(self): lib.one()\n    def test_b(self): lib.kept()
    def test_c(self): lib.kept()\n    def test_d(self): pass\n",
        );
        project.commit().sh("rtrace run --strict -- python3 -m unittest");
        assert_eq!(short(project.selected_after("sed -i s/1/11/ lib.py")), "a");
        assert_eq!(short(project.selected_after("sed -i s/2/22/ lib.py")), "b c");
    }
}
