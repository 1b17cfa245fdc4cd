//! Installed packages, and the tools that come with a framework.

use super::*;

/// Writes what an installer would, into a virtual environment in the project.
fn install(project: &Sandbox, version: u32, extra: &str) {
    project.sh(&format!(
        "cd .venv/lib/*/site-packages; rm -rf money*; mkdir money money-{version}.dist-info
         echo 'Version: {version}' > money-{version}.dist-info/METADATA
         echo 'def show(): return {version}' > money/__init__.py; {extra}"
    ));
}

fn environment(suite: &Suite, root: &str) {
    let packages =
        format!("$({} -c 'import site; print(site.getsitepackages()[0])')", suite.python);
    suite.project.sh(&format!(
        "cd {root}; {} -m venv --without-pip .venv
         printf '%s\\n' $PWD/src {packages} > $(echo .venv/lib/*/site-packages)/project.pth",
        suite.python
    ));
}

const RUN: &str = "rtrace run --strict -- .venv/bin/python -m pytest -q -pno:cacheprovider";

on_each_python! {
    fn an_upgrade_selects_the_users_of_the_package(suite) {
        suite.project.write(".gitignore", "__pycache__\n.venv\n");
        suite.module("src/shop.py", "import money");
        suite.module("test_a.py", "import shop\ndef test_a(): pass");
        suite.module("test_b.py", "def test_b(): import money\ndef test_z(): pass");
        environment(suite, ".");
        install(&suite.project, 1, "");
        suite.project.commit().sh(RUN);
        install(&suite.project, 2, "touch money/more.py");
        assert_eq!(short(suite.project.selected(&[])), "a b");
        install(&suite.project, 2, "echo '[pytest11]' > money-2.dist-info/entry_points.txt");
        assert_eq!(short(suite.project.selected(&[])), "a b z");
    }

    fn another_clone_with_an_editable_install_selects_nothing(suite) {
        suite.project.write(".gitignore", "__pycache__\n.venv\n");
        suite.module("src/shop.py", "").module("test_a.py", "import shop\ndef test_a(): pass");
        environment(suite, ".");
        suite.project.commit().sh(RUN);
        suite.project.sh("git clone -q . ../other; cp -r .rtrace .venv ../other");
        // That environment still leads to the first clone.
        assert_eq!(short(suite.project.sh("cd ../other; rtrace select").lines()), "a");
        suite.project.sh("rm -r ../other/.venv");
        environment(suite, "../other");
        assert_eq!(short(suite.project.sh("cd ../other; rtrace select").lines()), "");
    }
}

on_each_python! {
    fn another_environment_with_the_same_packages_selects_nothing(suite) {
        suite.module("test_a.py", "import money\ndef test_a(): pass").module("test_z.py", "def test_z(): pass");
        for name in ["one", "other"] {
            suite.project.sh(&format!("mkdir ../{name}"));
            environment(suite, &format!("../{name}"));
            suite.project.sh(&format!("cd ../{name}/.venv/lib/*/site-packages; touch money.py; sed -i 1d *.pth"));
        }
        let within = |name: &str, verb: &str| {
            let command = "python -m pytest -q -pno:cacheprovider";
            suite.project.sh(&format!("PATH=$(dirname $PWD)/{name}/.venv/bin:$PATH rtrace {verb} -- {command}"))
        };
        suite.project.commit();
        within("one", "run");
        assert!(within("other", "select").stdout.contains("2 deselected"));
        suite.project.sh("echo 'RATE = 1' > $(echo ../other/.venv/lib/*/site-packages/money.py)");
        assert!(within("other", "select").stdout.contains("1 passed, 1 deselected"));
    }
}

mod with_tools {
    use super::*;

    fn suite() -> Suite {
        Suite { python: tool("pytest-plugins/bin/python").display().to_string(), ..Suite::new("") }
    }

    #[test]
    fn python_3_snapshots_belong_to_their_tests() {
        let suite = suite();
        for name in ["a", "b", "c"] {
            let test = format!("def test_{name}(snapshot): assert snapshot == '{name}'");
            suite.module(&format!("test_{name}.py"), &test);
        }
        suite.project.sh(&format!("{} -m pytest --snapshot-update; rm test_c.py", suite.python));
        suite.record_with("functions", "pytest --snapshot-warn-unused -pno:cacheprovider");
        assert_eq!(suite.after_edit_of("__snapshots__/test_b.ambr"), "b");
        assert_eq!(suite.after("touch __snapshots__/test_d.ambr"), "a");
        assert!(
            suite.project.sh("rtrace unused").lines().contains(&"__snapshots__/test_c.ambr".into())
        );
    }

    #[test]
    fn python_3_the_newest_pytest_uses_only_its_own_settings() {
        let suite = suite();
        suite.project.sh("rm pytest.ini");
        suite.module("pyproject.toml", "[project]\nversion = '1'\n[tool.pytest]\nstrict = true");
        suite.module("test_it.py", "def test_z(): pass").record("functions");
        assert_eq!(suite.after("sed -i s/1/2/ pyproject.toml"), "");
        assert_eq!(suite.after("sed -i s/true/false/ pyproject.toml"), "z");
    }

    #[test]
    fn python_3_pytest_uses_only_its_own_section_of_an_ini_file() {
        let suite = suite();
        suite.project.sh("rm pytest.ini");
        suite.module("tox.ini", "[tox]\nenvlist = a\n[pytest]\nxfail_strict = true");
        suite.module("test_it.py", "def test_z(): pass").record("functions");
        assert_eq!(suite.after("sed -i 's/= a/= b/' tox.ini"), "");
        assert_eq!(suite.after("sed -i s/true/false/ tox.ini"), "z");
    }

    #[test]
    fn python_3_a_draw_from_numpy_needs_the_earlier_ones_once_it_is_seeded() {
        let suite = suite();
        suite.data(&["data.txt"]);
        for (first, own, selected) in [
            ("", "pass", "b"),
            ("np.random.seed(1)", "pass", "a b"),
            ("np.random.seed(1)", "import random; random.seed(2)", "a b"),
        ] {
            let tests = format!(
                "import numpy as np\n{first}\ndef test_a(): np.random.rand()
def test_b(): {own}; np.random.rand(); open('data.txt').close()"
            );
            suite.module("test_it.py", &tests).record("functions");
            assert_eq!(suite.after_edit_of("data.txt"), selected, "{first}; {own}");
        }
    }

    #[test]
    fn python_3_django_starts_up_in_pieces() {
        let suite = suite();
        suite.module("settings.py", "INSTALLED_APPS = ['a', 'b']");
        for app in ["a", "b"] {
            suite.module(&format!("{app}/__init__.py"), "");
            suite.module(&format!("{app}/models.py"), "def double(price): return price * 2");
            let tests = format!(
                "from django.test import SimpleTestCase\nfrom {app}.models import double
class Prices(SimpleTestCase):\n    def test_{app}(self): double(2)"
            );
            suite.module(&format!("{app}/tests.py"), &tests);
        }
        suite.record_with("functions", "django test --settings settings");
        assert_eq!(suite.after("sed -i s/2/3/ b/models.py"), "b");
    }

    #[test]
    fn python_3_django_models_are_the_same_in_whatever_order_they_get_their_managers() {
        let suite = suite();
        suite.module("settings.py", "INSTALLED_APPS = ['a']").module("a/__init__.py", "");
        // In a real project the order is that of a set. Here a file that is no dependency turns it.
        suite.module(
            "a/models.py",
            "import os\nfrom django.db.models import Model\nclass One(Model): pass\nclass Two(Model): pass
len([it._base_manager for it in ((One, Two) if os.path.exists('.rtrace/turn') else (Two, One))])",
        );
        suite.module("a/about.py", "RATE = int('11')\nVERSION = int('12')");
        suite.module(
            "a/tests.py",
            "from django.test import SimpleTestCase\nfrom a.about import RATE\nfrom a.models import One
class Models(SimpleTestCase):\n    def test_a(self): print('ran', One.__name__, RATE)",
        );
        let command = "django test --settings settings";
        suite.record_with("functions", command);
        for (old, runs) in [("12", false), ("11", true)] {
            let line = format!(
                "git checkout -q .; touch .rtrace/turn; sed -i s/{old}/99/ a/about.py
                 rtrace select -- {} -m {command}",
                suite.python
            );
            assert_eq!(suite.project.sh(&line).stdout.contains("ran One"), runs, "{old}");
        }
    }
}
