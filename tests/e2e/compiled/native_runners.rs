//! The usual flows of CMake, Automake, Meson and cargo, with no flag.

use super::names_run;
use crate::sandbox::Sandbox;

const LISTS: &str = "cmake_minimum_required(VERSION 3.20)
project(shop CXX)
enable_testing()
find_package(GTest REQUIRED)
include(GoogleTest)
set(RATE 11)
configure_file(config.h.in config.h)
add_library(shop shop.cpp)
target_include_directories(shop PRIVATE ${CMAKE_BINARY_DIR})
add_executable(cases cases.cpp)
target_link_libraries(cases shop GTest::gtest_main)
gtest_discover_tests(cases)
add_test(NAME refuses COMMAND sh -c \"echo ran refuses; exit 1\")
set_tests_properties(refuses PROPERTIES WILL_FAIL TRUE)
";

mod with_tools {
    use super::*;

    #[test]
    fn ctest_goes_from_a_nightly_recording_to_a_selected_run_in_a_fresh_clone() {
        let project = Sandbox::new();
        project.write("CMakeLists.txt", LISTS).write("config.h.in", "#define RATE @RATE@\n");
        project.write(
            "shop.cpp",
            "#include \"config.h\"\nint vat() { return RATE; }\nint sum() { return 12; }\n",
        );
        project.write(
            "cases.cpp",
            "#include <gtest/gtest.h>\nint vat(), sum();\n// more
             TEST(Shop, vat) { puts(\"ran vat\"); EXPECT_GT(vat(), 0); }
             TEST(Shop, sum) { puts(\"ran sum\"); EXPECT_GT(sum(), 0); }\n",
        );
        project.write("README.md", "Shop\n").write(".gitignore", "build/\n").commit();
        let (build, test) = ("cmake -B build && cmake --build build", "ctest --test-dir build -V");
        project
            .sh(&format!("{build}; rtrace run --strict -- {test} --timeout 60"))
            .says("3 passed");
        assert!(project.selected_after("echo >> README.md").is_empty());

        project.sh("git clone -q . ../job; cp -r .rtrace ../job");
        let after = |edit: &str, timeout: u32| {
            names_run(
                &project,
                &format!(
                    "cd ../job; git checkout -q .; {edit}; {build}; rtrace select -- {test} --timeout {timeout}"
                ),
            )
        };
        assert_eq!(after("echo >> README.md", 90), "");
        assert_eq!(after(":", 30), "refuses sum vat");
        assert_eq!(after("sed -i s/12/22/ shop.cpp", 60), "sum");
        assert_eq!(after("sed -i s/11/21/ CMakeLists.txt", 60), "vat");
        let new = r#"echo 'add_test(NAME new COMMAND echo ran new)' >> CMakeLists.txt
            sed -i 's|// more|&\nTEST(Shop, more) { puts("ran more"); EXPECT_GT(sum(), 1); }|' cases.cpp"#;
        assert_eq!(after(new, 60), "more new");
    }

    #[test]
    fn ctest_4_runs_catch2_and_doctest_by_a_preset() {
        let project = Sandbox::new();
        let preset = r#"{"version": 3, "configurePresets": [{"name": "ci", "binaryDir": "build", "generator": "Ninja"}],
            "testPresets": [{"name": "ci", "configurePreset": "ci", "output": {"verbosity": "verbose"}}]}"#;
        project.write("CMakePresets.json", preset).write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.21)\nproject(shop CXX)\nenable_testing()
             find_package(Catch2 REQUIRED)\nfind_package(doctest REQUIRED)
             include(Catch)\ninclude(${doctest_DIR}/doctest.cmake)
             add_executable(caught caught.cpp shop.cpp)\ncatch_discover_tests(caught)
             add_executable(doc doc.cpp rates.cpp)\ndoctest_discover_tests(doc)\n",
        );
        for (file, head, library, names) in [
            ("caught", "CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>", "shop", ["a", "b"]),
            (
                "doc",
                "DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>",
                "rates",
                ["c", "d"],
            ),
        ] {
            let case = |it| {
                format!(
                    "int {it}(); TEST_CASE(\"{it}\") {{ puts(\"ran {it}\"); CHECK({it}() < 50); }}\n"
                )
            };
            project.write(
                format!("{file}.cpp"),
                format!("#define {head}\n{}", names.map(case).concat()),
            );
            project.write(
                format!("{library}.cpp"),
                names.map(|it| format!("int {it}() {{ return 11; }}\n")).concat(),
            );
        }
        project.write(".gitignore", "build/\n").commit();
        let (tools, test) = ("PATH=$TOOLS/cmake-4/bin:$PATH", "ctest --preset ci");
        project
            .sh(&format!(
                "{tools}; cmake --preset ci; cmake --build build; rtrace run --strict -- {test}"
            ))
            .says("4 passed");
        let after = |edit: &str| {
            let build = "cmake --build build --target $(rtrace select --for cmake)";
            format!("{tools}; git checkout -q .; {edit}; {build}; rtrace select -- {test}")
        };
        assert_eq!(names_run(&project, &after("sed -i /a/s/11/12/ shop.cpp")), "a");
        assert_eq!(names_run(&project, &after("sed -i /d/s/11/12/ rates.cpp")), "d");
        project.try_sh(&after("sed -i /d/s/11/99/ rates.cpp")).exits(8);
        project.sh(&after("sed -i '/int d/d' doc.cpp")).says("1 recorded test vanished");
    }

    #[test]
    fn ctest_passes_over_the_programs_that_no_change_reaches_and_that_were_not_built() {
        let project = Sandbox::new();
        project.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\nenable_testing()
             foreach(it a b)\nadd_executable(make_${it} ${it}.c)\nset_target_properties(make_${it} PROPERTIES OUTPUT_NAME ${it})
             add_test(NAME ${it} COMMAND make_${it})\nendforeach()\n",
        );
        for name in ["a", "b"] {
            project.write(
                format!("{name}.c"),
                format!(
                    "#include <stdio.h>\nint main(void) {{ return puts(\"ran {name}\") < 0; }}\n"
                ),
            );
        }
        project.write("README.md", "").write(".gitignore", "build/\n").commit();
        let test = "ctest --test-dir build -V";
        project.sh(&format!("cmake -B build; cmake --build build; rtrace run -- {test}"));
        for (edit, targets, tests) in [
            ("echo >> README.md", "rebuild_cache", ""),
            ("sed -i 's/< 0/< 1/' b.c", "make_b", "b"),
            ("echo 'add_test(c echo ran c)' >> CMakeLists.txt", "all", "c"),
        ] {
            project.sh(&format!("git checkout -q .; {edit}; rm -r build; cmake -B build"));
            assert_eq!(project.sh("rtrace select --for cmake").lines(), [targets]);
            let line = format!("cmake --build build --target {targets}; rtrace select -- {test}");
            assert_eq!(names_run(&project, &line), tests);
        }
        // A program that a change reaches may not be missing, nor one whose options differ.
        for edit in ["echo 'int more;' >> a.c", "cmake -B build -DCMAKE_C_FLAGS=-O1"] {
            project.sh(&format!("git checkout -q .; cmake -B build; rm -f build/a; {edit}"));
            project.try_sh(&format!("rtrace select -- {test}")).exits(8);
        }
        project.sh("git checkout -q .; rm -r build .rtrace; cmake -B build -G Ninja");
        project.sh(&format!("cmake --build build; rtrace run -- {test}; sed -i 's/< 0/< 1/' b.c"));
        assert_eq!(project.sh("rtrace select --for cmake").lines(), ["b"]);
        let line = format!("cmake --build build --target b; rtrace select -- {test}");
        assert_eq!(names_run(&project, &line), "b");
    }

    #[test]
    fn automake_names_its_tests_and_skips_those_that_no_change_reaches() {
        let project = Sandbox::new();
        project.write(
            "configure.ac",
            "AC_INIT([shop], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_REQUIRE_AUX_FILE([tap-driver.sh])
             AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        );
        project.write(
            "Makefile.am",
            "check_PROGRAMS = a b\na_SOURCES = a.c shop.c\nb_SOURCES = b.c shop.c\nTESTS = a b c.tap
TEST_EXTENSIONS = .tap\nTAP_LOG_DRIVER = env AM_TAP_AWK=awk $(SHELL) $(top_srcdir)/tap-driver.sh\nTAP_LOG_COMPILER = sh\n",
        );
        project.write("shop.c", "int a(void) { return 11; }\nint b(void) { return 12; }\n");
        for name in ["a", "b"] {
            project.write(
                format!("{name}.c"),
                format!("int {name}(void);\nint main(void) {{ return {name}() > 50; }}\n"),
            );
        }
        project
            .write("c.tap", "echo 1..1; cat c.txt\n")
            .write("c.txt", "ok 1\n")
            .write("README", "");
        project.write(".gitignore", "*\n!*.a[cm]\n!*.c\n!c.t[ax][pt]\n!README\n").commit();
        project
            .sh("autoreconf -i; ./configure; rtrace run --strict -- make check")
            .says("3 passed");
        let passed = |edit: &str| {
            let ran =
                project.sh(&format!("git checkout -q .; {edit}; rtrace select -- make check"));
            eprintln!("{edit}\n{}", ran.stderr);
            Vec::from_iter(ran.stdout.lines().filter_map(|it| it.strip_prefix("PASS: "))).join(",")
        };
        assert_eq!(passed("echo >> README"), "");
        assert_eq!(passed("sed -i s/11/21/ shop.c"), "a");
        assert_eq!(passed("echo >> c.txt"), "c.tap 1");
        assert_eq!(passed("echo : >> c.tap"), "c.tap 1");
        assert_eq!(passed("echo 'AM_TESTS_ENVIRONMENT = A=1;' >> Makefile.am"), "a,b,c.tap 1");
        project
            .try_sh(
                "git checkout -q .; sed -i s/12/99/ shop.c; rtrace run --affected -- make check",
            )
            .exits(2);
        assert_eq!(project.manifest("automake b")["outcome"], "failed");
    }

    #[test]
    fn ninja_with_a_warm_ccache_leads_from_a_source_to_its_own_test() {
        let project = Sandbox::new();
        project.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\nenable_testing()
             foreach(it a b)\nadd_executable(${it} ${it}.c)\nadd_test(${it} ${it})\nendforeach()\n",
        );
        project
            .write("a.c", "#include \"a.h\"\nint main(void) { return A; }\n")
            .write("a.h", "#define A 0\n");
        project
            .write("b.c", "int main(void) { return 0; }\n")
            .write(".gitignore", "build/\n")
            .commit();
        let build =
            "cmake -B build -G Ninja -DCMAKE_C_COMPILER_LAUNCHER=ccache && cmake --build build";
        let cache = "export CCACHE_DIR=$PWD/../cache CCACHE_INODECACHE=1";
        project.sh(&format!("{cache}; {build}; rm -r build; rtrace build -- sh -c '{build}'; rtrace run -- ctest --test-dir build"));
        assert_eq!(
            project.selected_at_end_of(&format!("{cache}; ccache -C >&2; sed -i s/0/1/ a.h")),
            ["ctest a"]
        );
    }

    #[test]
    fn meson_names_its_tests_and_skips_those_whose_code_is_the_same() {
        let project = Sandbox::new();
        project.write(
            "meson.build",
            "project('shop', 'c')\nit = executable('it', 'it.c')
             test('a', it, args: 'a')\ntest('b', it, args: 'b', should_fail: true)\ntest('t', it, args: 't', protocol: 'tap')\n",
        );
        project.write(
            "it.c",
            "#include <stdio.h>\nint a(void) { return !11; }\nint b(void) { return 12; }
             int t(void) { return !puts(\"1..1\\nok 1\"); }
             int main(int n, char **it) { printf(\"# ran %s\\n\", it[n - 1]); return *it[1] == 'a' ? a() : *it[1] == 'b' ? b() : t(); }\n",
        );
        project.write(".gitignore", "build/\n").commit();
        let test = "meson test -C build -v";
        project
            .sh(&format!("meson setup build; rtrace run --strict -- {test}"))
            .says("3 tests (3 passed)");
        project.selects_nothing();
        assert_eq!(
            names_run(&project, &format!("sed -i s/12/22/ it.c; rtrace select -- {test}")),
            "b"
        );
        assert_eq!(project.sh("grep -c SKIP build/meson-logs/testlog.json").lines(), ["2"]);
        assert_eq!(names_run(&project, &format!("rtrace run --affected -- {test}")), "b");
        assert_eq!(names_run(&project, &format!("rtrace select -- {test}")), "");
        project
            .try_sh(&format!("sed -i 's/ok 1/not &/' it.c; rtrace run --affected -- {test}"))
            .exits(1);
        assert_eq!(
            project.selected(&[]),
            ["meson shop:t"],
            "{}",
            project.sh("rtrace select --explain").stdout
        );
    }

    #[test]
    fn cargo_in_its_newer_layout_goes_by_the_functions_of_what_it_has_just_built() {
        let project = Sandbox::new();
        project.write("Cargo.toml", "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\ntest = false\n");
        project.write("src/lib.rs", "pub fn a() -> u8 { 11 }\npub fn b() -> u8 { 12 }\n");
        for name in ["a", "b"] {
            project.write(format!("tests/{name}.rs"), format!("#[test] fn it() {{ println!(\"\\nran {name}\"); assert!(shop::{name}() < 99); }}\n"));
        }
        let layout = "export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT=true";
        let test = "cargo test --offline -- --nocapture";
        project.write(".gitignore", "target/\n").sh(&format!("{layout}; {test}"));
        project.commit().sh(&format!("{layout}; rtrace run --strict -- {test}"));
        let after = |edit: &str| {
            names_run(
                &project,
                &format!("{layout}; git checkout -q .; {edit}; rtrace select -- {test}"),
            )
        };
        // The new programs have other names, and the old ones stay.
        assert_eq!(after("sed -i s/0.1.0/0.2.0/ Cargo.toml"), "a b");
        assert_eq!(after("sed -i s/12/22/ src/lib.rs"), "b");
    }
}
