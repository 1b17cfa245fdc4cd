//! Builds that go on from commit to commit.

use super::{commits, replay, rows, sh};
use crate::conformance::java::pom;
use crate::sandbox::Sandbox;

mod with_tools {
    use super::*;

    #[test]
    fn a_traced_incremental_build_leads_from_sources_to_tests() {
        let project = Sandbox::new();
        project.write(".gitignore", "*.o\none\ntwo\n").write(
            "Makefile",
            "all: one two\none two: %: %.o\n\tgcc $< -o $@\n%.o: %.c\n\tgcc -g -c $<\n\techo $@ >> $$OUTSIDE/built\n",
        );
        project.write(
            "one.c",
            "int a(void) { return 11; }\nint b(void) { return 12; }\n\
             int main(int n, char **words) { return (n > 1 ? a() : b()) < 10; }\n",
        );
        project.write("two.c", "int main(void) { return 0; }\n");
        project.write(
            "test.sh",
            "set -e; rtrace case a -- ./one a; rtrace case b -- ./one; rtrace case c -- ./two",
        );
        commits(
            &project,
            &[
                ("first", ""),
                ("body", "sed -i s/11/13/ one.c"),
                ("no build", "echo oops >> one.c"),
                ("mended", "sed -i /oops/d one.c"),
                ("flags", "sed -i 's/-g /-g -Wall /' Makefile"),
            ],
        );
        let arguments =
            "--outside ignore --setup 'rtrace build --outside ignore -- make' -- sh test.sh";
        let report = replay(&project, &format!("--detail functions {arguments}"));
        let expected =
            ["body: 3 1 1 0 0", "no build: broken", "mended: 3 0 0 0 0", "flags: 3 3 0 0 0"];
        assert_eq!(rows(&report), expected);
        assert_eq!(project.sh("grep -c two.o ../built").stdout, "1\n");
        let report = replay(&project, &format!("--detail files HEAD~4..HEAD~3 {arguments}"));
        assert_eq!(rows(&report), ["body: 3 2 2 0 0"]);

        let report = replay(&project, "HEAD~4..HEAD~3 --setup make -- sh test.sh");
        assert_eq!(rows(&report), ["body: 3 3 2 0 0"]);
        assert!(report["causes"][0]["cure"].as_str().unwrap().contains("rtrace build"), "{report}");
        sh(&project, "make; rtrace replay --last 1 -- $PWD/two")
            .exits(2)
            .says("load two from your original");
    }

    #[test]
    fn a_class_is_needed_by_the_tests_that_ran_it_and_a_version_by_none() {
        let project = Sandbox::new();
        project.write(".gitignore", "target/\n");
        project.write("pom.xml", pom(["org.junit.jupiter", "junit-jupiter-engine", "debian"]));
        for (name, value) in [("Tax", 11), ("Cart", 12)] {
            project.write(
                format!("src/main/java/{name}.java"),
                format!("class {name} {{ static int get() {{ return {value}; }} }}\n"),
            );
            project.write(
                format!("src/test/java/{name}Test.java"),
                format!("class {name}Test {{ @org.junit.jupiter.api.Test void it() {{ {name}.get(); }} }}\n"),
            );
        }
        commits(
            &project,
            &[
                ("first", ""),
                ("body", "sed -i s/11/13/ src/main/java/Tax.java"),
                ("version", "sed -i 's|<version>1<|<version>2<|' pom.xml"),
                ("no build", "echo oops >> src/main/java/Tax.java"),
            ],
        );
        let report = replay(&project, "-- mvn -q -o -Dmaven.repo.local=$TOOLS/maven test");
        let needed = Vec::from_iter((0..2).map(|at| &report["commits"][at]["needed"]));
        assert_eq!(needed, [1, 0], "{report}");
        assert_eq!(
            (&rows(&report)[0][..], &rows(&report)[2][..]),
            ("body: 2 1 1 0 0", "no build: broken")
        );
    }
}
