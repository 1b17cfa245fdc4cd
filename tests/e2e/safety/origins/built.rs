//! With `--built`, new bytes count unless an edit accounts for them.

use super::{each_selects, record_programs};
use crate::sandbox::Sandbox;
use crate::selecting::NONE;

const PROGRAM: &str = "#include <stdio.h>\n#ifndef RATE\n#define RATE 1\n#endif
int a(void) { return printf(\"%d\", 11); }\nint b(void) { return printf(\"%d\", RATE); }
int main(int n, char **words) { return !(*words[1] == 'a' ? a() : b()); }\n";
const LISTS: &str = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_compile_options(-g)\n";
const TESTS: &str = "for name in a b; do rtrace case $name -- out/main $name; done";

/// What a shell line selects with `--built`. The tracked files are put back afterwards.
fn selected_after(project: &Sandbox, change: &str) -> Vec<String> {
    project.sh(change);
    println!("{change}\n{}", project.rtrace(&["select", "--built", "--explain"]).stdout);
    let selected = project.selected(&["--built"]);
    project.sh("git reset -q --hard; git clean -fdq");
    selected
}

mod with_tools {
    use super::*;

    #[test]
    fn an_edit_in_one_function_does_not_cover_for_another_change() {
        let project = Sandbox::new();
        project.write("CMakeLists.txt", [LISTS, "add_executable(main main.c)\n"].concat());
        project.write("main.c", PROGRAM).write("run.sh", TESTS).write(".gitignore", "out/\n");
        project.files(&["README.md"]).write("flags", "").commit();
        let build = "cmake -G Ninja -B out -DCMAKE_C_FLAGS=\"$(cat flags) $MORE\"; ninja -C out clean; ninja -C out";
        project.sh(build);
        project.sh("rtrace run --detail functions -- sh -e run.sh");
        for (change, wanted) in [
            ("echo 1 >> README.md", ""),
            ("sed -i s/11/12/ main.c", "a"),
            ("sed -i '1i // Note.' main.c", ""),
            ("MORE=-DRATE=2", "b"),
            ("sed -i s/11/12/ main.c; MORE=-DRATE=2", "a b"),
            ("sed -i s/11/12/ main.c; echo -DRATE=2 > flags", "a b"),
        ] {
            let selected = selected_after(&project, &format!("{change}; {build}"));
            assert_eq!(selected.join(" "), wanted, "{change}");
        }
    }

    #[test]
    fn make_keeps_no_flags_so_new_bytes_always_count() {
        let project = Sandbox::new();
        project
            .write("Makefile", "out/main: main.c\n\tmkdir -p out; gcc -g -MD $(MORE) $< -o $@\n");
        project.write("main.c", PROGRAM).write("run.sh", TESTS).write(".gitignore", "out/\n");
        project.commit().sh("make; rtrace run --detail functions -- sh -e run.sh");
        assert_eq!(project.selected_after("sed -i s/11/12/ main.c"), ["a"]);
        assert_eq!(selected_after(&project, "make -B"), NONE);
        assert_eq!(
            selected_after(&project, "sed -i s/11/12/ main.c; make MORE=-DRATE=2"),
            ["a", "b"]
        );
    }

    #[test]
    fn a_source_that_is_also_in_a_generator_counts_whole() {
        let project = Sandbox::new();
        let lists =
            "add_library(size OBJECT size.c)\nadd_executable(make make.c $<TARGET_OBJECTS:size>)
            add_custom_command(OUTPUT made.c COMMAND make > made.c DEPENDS make)
            add_executable(main main.c made.c $<TARGET_OBJECTS:size>)\n";
        project
            .write("CMakeLists.txt", [LISTS, lists].concat())
            .write("size.c", "int size(void) { return 11; }\n");
        project.write("make.c", "#include <stdio.h>\nint size(void);\nint main(void) { printf(\"int made = %d;\", size()); }\n");
        project.write("main.c", "extern int made;\nint main(void) { return made != 11; }\n");
        record_programs(&project, "cmake -G Ninja -B out; ninja -C out", "main");
        project.sh("rtrace run --replace --detail functions -- sh -e run.sh");
        each_selects(&project, &[("sed -i s/11/12/ size.c", "main")]);
    }

    #[test]
    fn a_class_or_an_entry_with_other_bytes_counts_and_an_archives_times_do_not() {
        let project = Sandbox::new();
        for name in ["A", "B"] {
            let main = "public static void main(String[] words) { int n = 1; }";
            project.write(format!("src/{name}.java"), format!("public class {name} {{ {main} }}"));
        }
        let build = "javac $MORE -d out/classes src/*.java; touch -d \"${DAY:-now}\" out/classes/*
            jar cf out/all.jar -C out/classes .; touch out/classes/*";
        project.write(".gitignore", "out/\n").sh(build);
        project.suite("rtrace case class -- java -cp out/classes A; rtrace case jar -- java -cp out/all.jar B");
        assert_eq!(selected_after(&project, &format!("DAY=yesterday; {build}")), NONE);
        assert_eq!(selected_after(&project, &format!("MORE=-g; {build}")), ["class", "jar"]);
    }
}
