//! CTest, GoogleTest, and the libraries that rtrace preloads.

mod with_tools {
    use super::super::{ran, readers};
    use crate::sandbox::Sandbox;

    const CTEST: &str = "ctest --test-dir build";

    fn configure(project: &Sandbox, languages: &str, rest: &str) {
        let start = "cmake_minimum_required(VERSION 3.20)\nenable_testing()
            function(check name script)
              add_test(NAME ${name} COMMAND sh -c \": > ../ran-${name} && ${script}\"
                       WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
              set_tests_properties(${name} PROPERTIES LABELS all ${ARGN})
            endfunction()";
        project.write("CMakeLists.txt", format!("project(shop {languages})\n{start}\n{rest}\n"));
        project.write(".gitignore", "build/\n").commit();
        project.sh("rtrace build -- sh -c 'cmake -S . -B build -G Ninja && cmake --build build'");
    }

    #[test]
    fn what_a_ctest_test_needs_comes_along_and_a_failed_clean_up_brings_its_users() {
        let project = Sandbox::new();
        project.files(&["data", "other", "late"]);
        configure(
            &project,
            "NONE",
            "check(first true)
             check(user \"cat data\" FIXTURES_REQUIRED db)
             check(clean true FIXTURES_CLEANUP db DEPENDS first)
             check(last \"cat late\" DEPENDS first)
             check(apart \"cat other\")",
        );
        let record = format!("rtrace run -- {CTEST}");
        let names = |status| ran(&project, CTEST, status).join(" ");
        project.sh(&record);
        assert_eq!(names(0), "");
        project.write("data", "2");
        assert_eq!(names(0), "clean first user");
        project.sh("git checkout data; echo >> late");
        assert_eq!(project.selected(&[]), ["ctest first", "ctest last"]);

        project.sh("sed -i 's/clean true/clean false/' CMakeLists.txt; cmake --build build");
        project.try_sh(&record).exits(8);
        assert_eq!(names(8), "clean first user");
    }

    #[test]
    fn ctest_runs_the_projects_scripts_once() {
        let project = Sandbox::new();
        project.files(&["data"]);
        let rest =
            "set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_SOURCE_DIR}/it.cmake)
                    check(a \"cat data\")\ncheck(b true)";
        project.write("it.cmake", "");
        configure(&project, "NONE", rest);
        for script in [
            "file(APPEND ${CMAKE_CURRENT_LIST_DIR}/build/count x)",
            "execute_process(COMMAND sh -c \"printf x >> count\")",
        ] {
            project.write("it.cmake", script);
            project.sh(&format!("rm -f build/count; rtrace run --replace -- {CTEST}"));
            assert_eq!(project.sh("cat build/count").stdout, "x", "{script}");
            assert_eq!(project.export().len(), 1);
        }

        // This is how tests are discovered as ctest starts.
        let once = "set(count ${CMAKE_CURRENT_LIST_DIR}/build/count)
                    if(NOT EXISTS ${count})\nfile(APPEND ${count} x)\nendif()";
        project.write("it.cmake", once).commit();
        project.sh(&format!("rm build/count; rtrace run --replace -- {CTEST}; rm build/count"));
        assert_eq!(ran(project.write("data", "2"), CTEST, 0), ["a"]);
        assert_eq!(project.sh("cat build/count").stdout, "x");
    }

    #[test]
    fn a_definition_with_a_password_can_only_be_checked_with_the_key() {
        let project = Sandbox::new();
        for (rest, is_secret) in [
            ("check(a true)", false),
            ("check(a \"true --password=hunter\")", true),
            ("check(a true ENVIRONMENT DB_PASSWORD=hunter)", true),
            ("check(a true)\nset(DB_PASSWORD hunter CACHE STRING \"\")", true),
        ] {
            configure(&project, "NONE", rest);
            let definitions = ["one", "another"].map(|key| {
                project.sh(&format!("RTRACE_KEY={key} rtrace run -- {CTEST}"));
                let shown = project.sh("rtrace show 'ctest a'").lines();
                shown.into_iter().find(|line| line.contains("definition")).unwrap()
            });
            assert_eq!(definitions[0] != definitions[1], is_secret, "{rest}");
        }
    }

    const CASES: &str = r#"
        #include <gtest/gtest.h>
        #include <fstream>
        static void ran(const char *name) { std::ofstream(std::string("../ran-") + name); }
        struct Whole : testing::Environment {
            void TearDown() override { EXPECT_FALSE(std::ifstream("dirt")); }
        };
        static auto *whole = testing::AddGlobalTestEnvironment(new Whole);
        TEST(Shop, Plain) { ran("plain"); }
        TEST(Shop, Reader) {
            ran("reader");
            std::string name = "shop_mode";
            for (char &letter : name) letter = toupper(letter);
            EXPECT_TRUE(std::ifstream("data") && !getenv(name.c_str()));
        }"#;

    #[test]
    fn googletest_passes_only_what_it_ran() {
        let project = Sandbox::new();
        project.write("cases.cc", CASES).files(&["data"]);
        configure(
            &project,
            "CXX",
            "add_executable(cases cases.cc)\ntarget_link_libraries(cases gtest_main gtest)
             add_test(NAME one COMMAND cases --gtest_filter=Shop.Plain
                      WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})",
        );
        project.sh(&format!("GTEST_REPEAT=0 rtrace run -- {CTEST}"));
        assert_eq!(ran(&project, CTEST, 0), ["plain"]);

        for nothing in ["GTEST_REPEAT=0", "GTEST_FILTER=none", "GTEST_BRIEF=1 GTEST_FILTER=none"] {
            project.sh(&format!("rm -r .rtrace/index; {nothing} rtrace run -- build/cases"));
            assert_eq!(ran(&project, "build/cases", 0).len(), 2, "{nothing}");
        }
        project.sh("rm .rtrace/index; rtrace run -- build/cases");
        assert_eq!(readers(&project, "SHOP_MODE"), ["Shop.Reader"]);
        project.try_sh("touch dirt; rtrace run -- build/cases").exits(1);
        assert_eq!(ran(&project, "build/cases", 1).len(), 2);
    }

    #[test]
    fn a_native_coverage_threshold_gets_every_test() {
        let project = Sandbox::new();
        let script = "rtrace case a -- sh -c ': > ../ran-a'\n: gcovr --fail-under-line 80\n";
        project.suite(script);
        assert_eq!(ran(&project, "sh -e run.sh", 0), ["a"]);
    }

    #[test]
    fn a_32_bit_program_says_nothing_of_the_preloaded_libraries() {
        let project = Sandbox::new();
        project.write("quit.s", ".globl _start\n_start: mov $1, %eax\nxor %ebx, %ebx\nint $0x80\n");
        project.sh("gcc -m32 -nostdlib -pie quit.s -o quit");
        let run = "RTRACE_PLUGINS=native,java,functions rtrace run --detail functions";
        assert_eq!(project.sh(&format!("{run} -- sh -c './quit 2>&1'")).stdout, "");
    }
}
