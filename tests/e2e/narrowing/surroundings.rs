//! The watcher beside other tools, and under unittest.

use super::*;

fn shop(suite: &Suite) -> &Suite {
    suite.data(&["data.txt"]).module("lib.py", "def one(): return 1\ndef two(): return 2");
    suite.module(
        "test_it.py",
        "
        import lib
        def test_a(): lib.one(); open('data.txt').close()
        def test_b(): lib.two()",
    )
}

const EDIT: &str = "sed -i 's/return 2/return 33/' lib.py";

on_each_python! {
    fn xdist_and_coverage_work_beside_it(suite) {
        let ran = shop(suite).record_with("functions", "pytest -q -n2 --cov lib -pno:cacheprovider");
        assert!(ran.stdout.contains("100%\n"), "{}", ran.stdout);
        assert_eq!(suite.after(EDIT), "b");
        assert_eq!(suite.after_edit_of("data.txt"), "a");
    }

    fn a_test_that_profiles_or_forks_still_depends_on_what_it_ran(suite) {
        shop(suite).module("test_more.py", "
            import cProfile, os, sys, lib
            def test_c(): cProfile.Profile().runcall(lib.two)
            def test_d():
                theirs = sys.getprofile()
                sys.setprofile(None); lib.two(); sys.setprofile(theirs)
            def test_e():
                if not os.fork(): os._exit(lib.two())
                os.wait()
            def test_z(): pass");
        assert_eq!(suite.record("functions").after(EDIT), "b c d e");
    }

    fn with_the_hook_taken_from_the_start_the_floor_applies(suite) {
        shop(suite).module("taken.py", "
            import sys, pytest
            sys.setprofile(lambda *_: None)
            for tool in (3, 4) if hasattr(sys, 'monitoring') else (): sys.monitoring.use_tool_id(tool, 'x')
            sys.exit(pytest.main(['-pno:cacheprovider']))");
        suite.record_with("functions", "taken");
        assert_eq!(suite.after_edit_of("data.txt"), "a b");
    }

    fn warnings_and_import_errors_point_where_they_do_untraced(suite) {
        suite.module("old.py", "import warnings\nwarnings.warn('old', stacklevel=2)").module("test_it.py", "
            import pytest, sys, traceback
            def test_a():
                with pytest.warns(UserWarning) as seen: import old
                assert seen[0].filename == __file__
                with pytest.raises(ImportError) as error: import missing
                assert len(traceback.extract_tb(error.tb)) == 1 + (sys.version_info < (3, 11))");
        assert_eq!(suite.record("files").after("echo > missing.py"), "a");
    }

    fn unittest_gives_set_ups_their_own_scopes(suite) {
        shop(suite).data(&["class.txt", "module.txt", "end.txt"]).module("test_it.py", "
            import unittest, lib
            def setUpModule(): open('module.txt').close()
            class A(unittest.TestCase):
                @classmethod
                def setUpClass(cls): open('class.txt').close()
                @classmethod
                def tearDownClass(cls): open('end.txt').close()
                def test_a(self): lib.one(); open('data.txt').close()
                def test_b(self): pass
            class B(unittest.TestCase):
                def test_c(self): lib.two()");
        suite.module("test_z.py", "import unittest\nclass Z(unittest.TestCase):\n    def test_z(self): pass");
        suite.record_with("functions", "unittest");
        for (path, tests) in [("data.txt", "a"), ("class.txt", "a b"), ("end.txt", "b"), ("module.txt", "a b c")] {
            assert_eq!(suite.after_edit_of(path), tests, "{path}");
        }
        assert_eq!(suite.after(EDIT), "c");
        suite.project.sh(&format!("rtrace select -- {} -m unittest", suite.python)).says("Ran 0 tests");
    }

    fn unittest_outcomes(suite) {
        suite.module("test_it.py", "
            import unittest
            class A(unittest.TestCase):
                def test_a(self):
                    with self.subTest(): self.fail()
                @unittest.skip('no')
                def test_b(self): pass
                @unittest.expectedFailure
                def test_c(self): self.fail()
            class B(unittest.TestCase):
                @classmethod
                def setUpClass(cls): raise OSError
                def test_d(self): pass");
        suite.project.try_sh(&format!("rtrace run -- {} -m unittest", suite.python)).exits(1);
        let outcomes = Vec::from_iter(suite.project.export().iter().map(|test| test["outcome"].clone()));
        assert_eq!(outcomes, ["failed", "skipped", "passed", "failed"]);
    }
}
