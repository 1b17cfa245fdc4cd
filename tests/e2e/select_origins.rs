//! From a source that no test opens, through the build, to the test.

use crate::sandbox::Sandbox;
use crate::selecting::NONE;

const TESTS: &str = "rtrace case X -- out/test_x; rtrace case Y -- out/test_y";

/// `test_x` loads `libx.so`, whose header holds only a macro. `test_y` links `liby.a`.
fn c_project(flags: &str) -> Sandbox {
    let project = Sandbox::new();
    project
        .write("include/x.h", "#define X 0\n")
        .write("x.c", "#include \"x.h\"\nint x(void) { return X; }\n");
    project
        .write("y.c", "int y(void) { return 0; }\n")
        .files(&["README.md"])
        .write(".gitignore", "out/\n");
    for name in ["x", "y"] {
        project.write(
            format!("test_{name}.c"),
            format!("int {name}(void);\nint main(void) {{ return {name}(); }}\n"),
        );
    }
    project.write(
        "Makefile",
        format!(
            "all: out/test_x out/test_y\n\
             test: all\n\tsh -e run.sh\n\
             out/%.o: %.c\n\tmkdir -p out; gcc {flags} -fPIC -Iinclude -c -o $@ $<\n\
             out/x.o: include/x.h\n\
             out/libx.so: out/x.o\n\tgcc -shared -o $@ $^\n\
             out/liby.a: out/y.o\n\tar rcs $@ $^\n\
             out/test_x: out/test_x.o out/libx.so\n\tgcc -o $@ $< -Lout -lx '-Wl,-rpath,$$ORIGIN'\n\
             out/test_y: out/test_y.o out/liby.a\n\tgcc -o $@ $^\n\
             -include out/*.d\n"
        ),
    );
    project.write("run.sh", TESTS).commit();
    project
}

/// Holds before the build, and on a machine that never built.
#[track_caller]
fn follows_each_source(project: &Sandbox, build_file: &str) {
    for project in [project, &project.fresh_clone()] {
        project.selects_nothing();
        assert_eq!(project.selected_after("echo '#define Z' >> include/x.h"), ["X"]);
        assert_eq!(project.selected_after("echo 'int z;' >> y.c"), ["Y"]);
        assert!(project.selected_after("touch x.h").contains(&"X".into()));
        assert_eq!(project.selected_after("echo 1 >> README.md"), NONE);
        assert_eq!(project.selected_after(&format!("echo >> {build_file}")), ["X", "Y"]);
        assert_eq!(project.selected(&["--changed", "test_y.c"]), ["Y"]);
    }
}

mod with_tools {
    use super::*;

    #[test]
    fn a_traced_build_leads_from_a_header_to_a_test_and_says_how() {
        let project = c_project("");
        project.rtrace(&["build", "--", "make", "-j2"]).exits(0).says("recorded the origins of");
        project.suite(TESTS);
        follows_each_source(&project, "Makefile");
        let explained = project.rtrace(&["select", "--explain", "--changed", "include/x.h"]).stdout;
        assert_eq!(
            explained,
            "X\n    include/x.h changed -> out/x.o -> out/libx.so -> used by this test\n"
        );
        assert_eq!(project.who("include/x.h"), ["X"]);
        project.sh("sed -i s/0/1/ include/x.h; make");
        assert_eq!(project.selected(&["--built"]), ["X"]);
    }

    #[test]
    fn an_incremental_build_keeps_what_it_did_not_redo_and_renews_what_it_did() {
        let project = c_project("-MD");
        project.rtrace(&["build", "--", "make"]).exits(0);
        project.sh("echo 'int v;' >> y.c; echo 'int w;' >> test_x.c").exits(0);
        project.rtrace(&["build", "--", "make"]).exits(0);
        project.suite(TESTS);
        follows_each_source(&project, "Makefile");
    }

    #[test]
    fn a_build_inside_the_run_counts_the_same() {
        let project = c_project("-MD");
        for _ in 0..2 {
            project.rtrace(&["run", "--", "make", "test"]).exits(0);
            follows_each_source(&project, "Makefile");
        }
    }

    #[test]
    fn dependency_files_stand_in_for_a_traced_build() {
        let project = c_project("-MD");
        project.sh("make");
        project.suite(TESTS);
        follows_each_source(&project, "Makefile");
    }

    #[test]
    fn ninjas_graph_stands_in_for_a_traced_build() {
        let project = c_project("");
        project.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(p C)\ninclude_directories(include)\n\
             add_library(x SHARED x.c)\nadd_library(y STATIC y.c)\n\
             foreach(n x y)\nadd_executable(test_${n} test_${n}.c)\ntarget_link_libraries(test_${n} ${n})\nendforeach()\n",
        );
        project.sh("cmake -G Ninja -B out; ninja -C out");
        project.suite(TESTS);
        follows_each_source(&project, "CMakeLists.txt");
    }

    #[test]
    fn a_build_that_is_older_than_its_source_is_not_trusted() {
        let project = c_project("-MD");
        project.sh("make; echo 'int v;' >> y.c; touch -d tomorrow y.c").exits(0);
        project.commit().record(TESTS);
        assert_eq!(project.selected(&[]), ["Y"]);
    }

    #[test]
    fn code_with_no_origin_is_selected_by_any_change_until_it_is_built() {
        let project = c_project("");
        project.sh("make");
        project.record(TESTS).says("no origin for").says("rtrace build");
        project.selects_nothing();
        project.sh("sed -i s/0/1/ y.c");
        assert_eq!(project.reasons(&[]), ["X: no-origin", "Y: no-origin"]);
        project.sh("make");
        assert_eq!(project.selected(&["--built"]), ["Y"]);
    }

    #[test]
    fn an_object_with_no_dependency_file_voids_the_metadata() {
        let project = c_project("-MD");
        project.sh("make; rm out/y.d");
        project.record(TESTS).says("no origin for out/test_y");
        assert_eq!(project.selected_after("echo 'int z;' >> y.c"), ["Y"]);
    }

    #[test]
    fn a_runner_that_answers_from_its_cache_is_not_taken_at_its_word() {
        let project = Sandbox::new();
        project
            .write("input", "1")
            .write("Makefile", "stamp: input\n\tcat input; touch stamp\n")
            .write(".gitignore", "stamp");
        project.commit().sh("make");
        for command in [&["make"][..], &["rtrace", "case", "A", "--", "make"]] {
            project.rtrace(&[&["run", "--replace", "--"], command].concat()).exits(0);
            assert_eq!(project.selected_after("printf 2 > input").len(), 1);
            project.sh("make");
        }
        project.rtrace(&["run", "--replace", "--", "true"]).exits(0);
        assert_eq!(project.reasons(&[]), ["true: incomplete"]);
    }

    /// `app` includes a fixture and uses `base`, whose build script reads `limits`. `other` is apart.
    fn cargo_project() -> Sandbox {
        let project = Sandbox::new();
        project.write(
            "Cargo.toml",
            "[workspace]\nresolver = '2'\nmembers = ['app', 'base', 'other']\n",
        );
        for (name, dependencies) in
            [("app", "base = { path = '../base' }"), ("base", ""), ("other", "")]
        {
            let manifest = format!(
                "[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\n{dependencies}\n"
            );
            project.write(format!("{name}/Cargo.toml"), manifest);
        }
        project.write(
            "app/src/lib.rs",
            "#[test] fn t() { assert!(include_str!(\"../fixture\").len() > base::n()) }\n",
        );
        project
            .write("base/src/lib.rs", "pub fn n() -> usize { 1 }\n")
            .write("other/src/lib.rs", "#[test] fn t() {}\n#[test] fn u() {}\n");
        project.write("base/build.rs", "fn main() { std::fs::read(\"limits\").unwrap(); println!(\"cargo:rerun-if-changed=limits\") }\n");
        project
            .files(&["app/fixture", "base/limits", "README.md"])
            .write(".gitignore", "target/\n");
        project.sh("cargo generate-lockfile --offline");
        project.commit();
        project
    }

    const NEXTEST: &str = "-- cargo nextest run --offline";

    #[test]
    fn cargo_leads_from_an_included_fixture_a_library_and_a_build_script_to_the_test() {
        for build in ["cargo test --no-run", "rtrace build -- cargo test --no-run", "true"] {
            let project = cargo_project();
            project.sh(&format!("{build}; rtrace run {NEXTEST}"));
            let unused = project.rtrace(&["unused", "app/fixture", "README.md"]).exits(0);
            assert_eq!(unused.lines(), ["README.md"], "{build}");
            for project in [&project, &project.fresh_clone()] {
                project.selects_nothing();
                assert_eq!(project.selected_after("echo 1 >> app/fixture"), ["app t"], "{build}");
                assert_eq!(project.selected_after("echo >> base/src/lib.rs"), ["app t"], "{build}");
                assert!(
                    project.selected_after("echo 1 >> base/limits").contains(&"app t".into()),
                    "{build}"
                );
                assert_eq!(project.selected_after("echo >> Cargo.lock").len(), 3, "{build}");
                assert_eq!(project.selected_after("echo 1 >> README.md"), NONE, "{build}");
            }
        }
    }

    #[test]
    fn nextest_skips_what_is_not_affected_beside_the_users_filter() {
        let project = cargo_project();
        project.sh(&format!("rtrace run {NEXTEST}"));
        project.sh(&format!("rtrace select {NEXTEST}")).says("0 tests run");
        project.sh("echo 1 >> app/fixture; mkdir other/tests; echo '#[test] fn new() {}' > other/tests/it.rs");
        project
            .sh(&format!("rtrace select {NEXTEST}"))
            .says("2 tests run")
            .says("other::it new")
            .says("app t");
        project.sh(&format!("rtrace select {NEXTEST} -E 'package(other)'")).says("1 test run");
        project.sh(&format!("rtrace run --affected {NEXTEST}")).says("recorded 2 tests");
        project.selects_nothing();
        assert_eq!(project.selected(&["--skipped"]).len(), 4);
    }

    #[test]
    fn nextest_tells_apart_the_namesakes_in_each_kind_of_target() {
        let project = Sandbox::new();
        project.write("Cargo.toml", "[package]\nname = 'a-b'\nedition = '2021'\n");
        let targets = [
            ("src/lib.rs", "a-b t"),
            ("src/main.rs", "a-b::bin/a-b t"),
            ("tests/a-b.rs", "a-b::a-b t"),
            ("benches/a-b.rs", "a-b::bench/a-b t"),
            ("examples/a-b.rs", "a-b::example/a-b t"),
        ];
        for (source, _) in targets {
            let test = format!("#[test] fn t() {{ std::fs::read(\"{source}.txt\").unwrap(); }}");
            project.write(source, test + "\nfn main() {}").write(format!("{source}.txt"), "");
        }
        project.write(".gitignore", "target/\n").sh("cargo generate-lockfile --offline");
        project.commit().sh(&format!("rtrace run {NEXTEST} --all-targets"));
        for (source, id) in targets {
            project.sh(&format!("git checkout -q .; echo >> {source}.txt"));
            let ran = project.sh(&format!("rtrace select {NEXTEST} --all-targets"));
            ran.says("1 test run").says(&format!(" {id}\n"));
        }
    }
}

#[test]
fn a_copy_that_was_made_before_the_run_leads_to_its_source() {
    let project = Sandbox::new();
    project
        .files(&["fixtures/a.json", "fixtures/b.json"])
        .write(".gitignore", "out/\n")
        .sh("cp -r fixtures out");
    project.suite("rtrace case A -- cat out/a.json; rtrace case B -- cat out/b.json");
    assert_eq!(project.selected_after("echo 1 >> fixtures/a.json"), ["A"]);
    assert_eq!(project.who("fixtures/b.json"), ["B"]);
    assert_eq!(project.rtrace(&["unused", "fixtures"]).exits(0).lines(), NONE);
    assert_eq!(project.selected_after("echo 1 >> out/b.json"), ["B"]);
}

#[test]
fn an_origin_holds_what_came_through_a_pipe() {
    let project = Sandbox::new();
    project.files(&["words", "other"]).write(".gitignore", "*.out\n").commit();
    project
        .rtrace(&[
            "build",
            "--",
            "sh",
            "-c",
            "(cat words | sort > a.out) & (tr a b < other > b.out); wait",
        ])
        .exits(0);
    project.suite("rtrace case A -- cat a.out");
    assert_eq!(project.selected_after("echo 1 >> words"), ["A"]);
}

#[test]
fn a_package_that_a_build_installed_follows_its_source_and_its_own_bytes() {
    let project = Sandbox::new();
    project
        .files(&["m.py"])
        .write(".gitignore", "site-packages/\n")
        .commit()
        .sh("mkdir site-packages");
    project.rtrace(&["build", "--", "sh", "-c", "sed s/m/n/ m.py > site-packages/m.py"]).exits(0);
    project.suite("rtrace case A -- cat site-packages/m.py");
    assert_eq!(project.selected_after("echo 1 >> m.py"), ["A"]);
    assert_eq!(project.selected_after("echo 1 >> site-packages/m.py"), ["A"]);
}

#[test]
fn a_new_output_selects_the_tests_that_looked_for_it() {
    let project = Sandbox::new();
    project.files(&["a"]).write(".gitignore", "out/\n").commit();
    project.sh("mkdir out; rtrace build -- cp a out/a");
    project.suite("rtrace case glob -- ls out; rtrace case look -- test ! -e out/b; rtrace case read -- cat out/a");
    project.sh("rtrace build -- cp a out/b");
    assert_eq!(project.selected(&["--built"]), ["glob", "look"]);
}
