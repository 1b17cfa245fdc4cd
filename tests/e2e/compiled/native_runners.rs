//! The usual flows of CMake, Meson and cargo, with no flag.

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
