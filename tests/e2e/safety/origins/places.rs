//! A folder's name does not make its files a package's or a tool's.

use super::MAIN;
use crate::sandbox::Sandbox;

/// Builds and records in a project at `folder`, with the sandbox as the home folder.
fn selects_on_an_edit(folder: &str, program: &str) {
    let sandbox = Sandbox::new();
    sandbox.write(format!("{folder}/main.c"), MAIN).write(format!("{folder}/.gitignore"), "out/\n");
    sandbox.files(&["env/pyvenv.cfg"]);
    let start = format!("export HOME=$PWD; cd {folder}");
    sandbox.sh(&format!(
        "{start}; git init -q; git add -A; mkdir -p $(dirname {program}); gcc -g main.c -o {program}
         rtrace run -- rtrace case A -- {program}"
    ));
    assert_eq!(sandbox.sh(&format!("{start}; rtrace select")).stdout, "", "{folder}");
    let after = sandbox.sh(&format!("{start}; echo 'int x;' >> main.c; rtrace select"));
    assert_eq!(after.stdout, "A\n", "{folder}");
}

#[test]
fn a_program_is_the_projects_wherever_the_two_lie() {
    selects_on_an_edit("node_modules/shop", "out/main");
    selects_on_an_edit("env/src/shop", "out/main");
    selects_on_an_edit(".work/shop", "../build/main");
    selects_on_an_edit("shop", "../.local/bin/main");
}

#[test]
fn a_new_source_that_git_does_not_know_yet_counts_for_code_with_no_origin() {
    let project = Sandbox::new();
    project
        .write("main.c", MAIN)
        .write(".gitignore", "out/\n")
        .sh("mkdir out; gcc *.c -o out/main");
    project.suite("rtrace case A -- out/main");
    assert_eq!(project.selected_after("touch new.c"), ["A"]);
    assert!(project.selected_after("touch log.txt").is_empty());
}

mod with_tools {
    use super::*;

    #[test]
    fn a_tracked_source_counts_in_a_folder_of_any_name() {
        let project = Sandbox::new();
        project.write("node_modules/Rate.java", "class Rate { static final int N = 19; }");
        project.write("build/tmp/Tax.java", "class Tax { static final int N = 19; }");
        let main = "public static void main(String[] words) { int n = Rate.N + Tax.N; }";
        project.write("A.java", format!("class A {{ {main} }}")).write("build.gradle", "");
        project.write(".gitignore", "out/\n").sh("javac -d out A.java */Rate.java */*/Tax.java");
        project.suite("rtrace case A -- java -cp out A");
        assert_eq!(project.selected_after("sed -i s/19/20/ */Rate.java"), ["A"]);
        assert_eq!(project.selected_after("sed -i s/19/20/ */*/Tax.java"), ["A"]);
    }
}
