//! Several runners in one command, runners with no plugin, and the user's own variables.

mod with_tools {
    use super::super::{java, native};
    use crate::sandbox::Sandbox;

    fn tests(project: &Sandbox) -> Vec<String> {
        let label = |test: &serde_json::Value| {
            let text = |key: &str| test[key].as_str().unwrap_or_default();
            format!("{} {}", text("unit"), text("id")).trim().to_owned()
        };
        let mut labels = Vec::from_iter(project.export().iter().map(label));
        labels.sort();
        labels
    }

    #[test]
    fn make_check_starts_several_runners() {
        let project = Sandbox::new();
        native::create_programs(project.write("rtrace.toml", super::super::SETTINGS));
        project
            .files(&["py.txt", "js.txt", "pl.txt"])
            .write(".gitignore", "build/\n__pycache__/\n");
        project.write("test_py.py", "def test(): open('py.txt').close()\n");
        project.write("js.test.js", "require('fs').readFileSync('js.txt');\n");
        project.write("pl.t", "open(my $f, '<', 'pl.txt') or die; print \"1..1\\nok\\n\";\n");
        let lines = ["ctest --test-dir build", "pytest -q", "node --test js.test.js", "prove pl.t"];
        project.write("Makefile", format!("check:\n\t{}\n", lines.join("\n\t"))).commit();
        project.sh("cmake -S . -B build -G Ninja; cmake --build build");
        project.sh("RAN=.. rtrace run -- make check").says("rtrace case FILE");
        let all = [
            "ctest bystander",
            "ctest reader",
            "ctest user",
            "js.test.js",
            "prove",
            "test_py.py::test",
        ];
        assert_eq!(tests(&project), all);
        project.selects_nothing();
        assert_eq!(project.selected_after("echo >> py.txt"), ["test_py.py::test"]);
        assert_eq!(project.selected_after("echo >> js.txt"), ["js.test.js"]);
        assert_eq!(project.selected_after("echo >> pl.txt"), ["prove"]);
        assert_eq!(project.selected_after("echo >> price.h"), ["ctest user"]);
    }

    #[test]
    fn a_runner_that_a_test_starts_belongs_to_that_test_and_skips_nothing() {
        let project = Sandbox::new();
        project.files(&["data.txt", "other.txt"]);
        project.write(
            "inner.test.js",
            "require('fs').appendFileSync('../count', require('fs').readFileSync('data.txt'));\n",
        );
        project.write("test_outer.py", "import subprocess\ndef test():\n    open('other.txt').close()\n    subprocess.run(['node', '--test'], check=True)\n");
        project.pytest_suite();
        assert_eq!(tests(&project), ["test_outer.py::test"]);
        assert_eq!(project.who_owns("data.txt"), ["test_outer.py::test"]);
        project.write("other.txt", "changed").with_pytest(&["select"], &[]).exits(0);
        assert_eq!(project.sh("cat ../count").lines().len(), 2);
    }

    #[test]
    fn plain_junit_4_has_ids_under_an_old_surefire_too() {
        let project = Sandbox::new();
        project.files(&["data.txt", "README.md"]).write(".gitignore", "target/\n");
        project.write("pom.xml", java::pom(["junit", "junit", "4.x"]));
        let source = "src/test/java/OldTest.java";
        let body = "new java.io.FileInputStream(\"data.txt\").close();";
        project.write(source, format!("public class OldTest {{ @org.junit.Test public void it() throws Exception {{ {body} }} }}\n"));
        project.commit().sh("rtrace run -- mvn -q -o -Dmaven.repo.local=$TOOLS/maven test");
        let whole = tests(&project);
        assert_eq!(whole, ["OldTest#it"]);
        assert_eq!(project.selected_after("echo >> data.txt"), whole);
        assert_eq!(project.selected_after(&format!("sed -i s/close/read/ {source}")), whole);
        assert!(project.selected_after("echo >> README.md").is_empty());
    }

    #[test]
    fn a_test_sees_the_users_own_variables_and_no_plugin() {
        let project = Sandbox::new();
        let theirs = "JAVA_TOOL_OPTIONS=-Da=b NODE_OPTIONS=--no-warnings GOFLAGS=-mod=mod";
        let names = "JAVA_TOOL_OPTIONS NODE_OPTIONS GOFLAGS LD_PRELOAD";
        project.write(
            "test_it.py",
            format!("import os\ndef test(): os.system('printenv {names} > ../seen')\n"),
        );
        project.write(
            "it.test.js",
            format!("require('child_process').execSync('printenv {names} > ../seen || true');\n"),
        );
        for command in ["pytest", "node --test"] {
            project.sh(&format!(
                "rm -f ../seen; {theirs} RTRACE_PLUGINS=java,node,go,native rtrace run -- {command}"
            ));
            assert_eq!(
                project.sh("cat ../seen").lines(),
                ["-Da=b", "--no-warnings", "-mod=mod"],
                "{command}"
            );
        }
    }
}
