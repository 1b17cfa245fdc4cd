use super::{after, record};
use crate::sandbox::Sandbox;

/// `out/main NAME` is the test `NAME`. The last two use a linked and an opened library.
fn program(flags: &str) -> Sandbox {
    let project = Sandbox::new();
    project.write(
        "shop.h",
        "#define LIMIT 10\nstatic inline int folded(void) { return 11; }\nint linked(int);\n",
    );
    project.write(
        "linked.c",
        "int linked(int n) { return n + 12; }\nint idle(int n) { return n * 13; }\n",
    );
    project.write("opened.c", "int opened(int n) { return n + 14; }\n");
    project.write(
        "main.c",
        "#include <dlfcn.h>\n#include <stdio.h>\n#include \"shop.h\"
         int a(int n) { return printf(\"%d\", n + folded()); }
         int b(int n) { return printf(\"%d\", n * 15); }
         int c(int n) { return printf(\"%d\", linked(n)); }
         int d(int n) { return ((int (*)(int))dlsym(dlopen(\"out/opened.so\", RTLD_NOW), \"opened\"))(n); }
         int main(int n, char **words) {
             char name[] = {*words[1], 0};
             return !((int (*)(int))dlsym(RTLD_DEFAULT, name))(n);
         }\n",
    );
    project.write(
        "build.sh",
        format!(
            "set -e; mkdir -p out; cc='gcc {flags} -fPIC'
             $cc -shared linked.c -o out/liblinked.so; $cc -shared opened.c -o out/opened.so
             $cc main.c -o out/main -rdynamic -Lout -llinked -Wl,-rpath,'$ORIGIN'"
        ),
    );
    project.write(
        "test.sh",
        "set -e; for name in a b c d; do rtrace case $name -- out/main $name; done",
    );
    project
}

fn edit(old: &str) -> String {
    format!("sed -i s/{old}/99/ *.c *.h")
}

mod with_tools {
    use super::*;

    #[test]
    fn python_keeps_its_own_functions_apart_beside_a_watched_library() {
        let project = program("-g -O0");
        project.write("shop.py", "def first(): return 21\ndef second(): return 22\n");
        project.write(
            "test_it.py",
            "import ctypes, shop\nlibrary = ctypes.CDLL('out/liblinked.so')
def test_a(): assert shop.first() and library.linked(1)\ndef test_b(): assert shop.second()\n",
        );
        project.sh("rtrace build -- sh build.sh");
        record(&project, "functions", "pytest -q");
        assert_eq!(after(&project, "sed -i s/21/99/ shop.py"), "py::test_a");
        // Native code may keep anything, so a call of it joins the floor.
        assert_eq!(after(&project, &edit("12")), "py::test_a py::test_b");
        assert_eq!(after(&project, &edit("13")), "");
    }

    #[test]
    fn a_body_selects_the_tests_that_ran_any_copy_of_it() {
        for (flags, backend) in
            [("-g -O0", "auto"), ("-g -O2", "auto"), ("-gdwarf-4 -O2 -flto", "ptrace")]
        {
            let project = program(flags);
            project.commit().sh("rtrace build -- sh build.sh");
            record(&project, &format!("functions --backend {backend}"), "sh test.sh");
            for (old, tests) in
                [("11", "a"), ("12", "c"), ("13", ""), ("14", "d"), ("15", "b"), ("10", "a b c d")]
            {
                // A function that is folded away without a trace counts for all of its file's users.
                let selected = after(&project, &edit(old));
                let is_whole = old == "11" && flags != "-g -O0" && selected == "a b c d";
                assert!(selected == tests || is_whole, "{flags}: {old} selects {selected:?}");
            }
            assert_eq!(
                after(&project, "echo 'int added(void) { return 1; }' >> linked.c"),
                "a b c d"
            );
            assert_eq!(after(&project, "sed -i '1i // Note.' main.c"), "");
            project.sh(&edit("15"));
            assert_eq!(project.selected(&["--cautious"]).len(), 4);
        }
    }

    #[test]
    fn a_function_with_no_name_makes_its_program_count_whole_only_if_it_is_used() {
        let build = "sh -c 'sh build.sh; sh test.sh'";
        let project = program("-g");
        project.write("spare.c", "__attribute__((weak)) int b(int n) { return n - 7; }\n");
        project.sh("sed -i 's/main.c/& spare.c/' build.sh");
        record(&project, "functions", build);
        assert_eq!(after(&project, &edit("15")), "b");

        // `folded` comes straight after the C runtime's functions, and `b` between two of its own kind.
        for (name, number) in [("folded", "11"), ("b", "15")] {
            let project = program("-g");
            project.sh(&format!("printf '\\nstrip -N {name} out/main' >> build.sh"));
            record(&project, "functions", build).says("stay at file level");
            assert_eq!(after(&project, &edit(number)), "a b c d");
        }
    }

    #[test]
    fn a_stripped_program_or_one_run_without_the_library_stays_at_file_level() {
        let project = program("-g -s");
        record(&project, "functions", "sh -c 'sh build.sh; sh test.sh'")
            .says("stay at file level")
            .says("out/main");
        assert_eq!(after(&project, &edit("15")), "a b c d");

        let project = program("-g");
        project.sh(
            "echo '; rtrace case e -- env -i out/main a' >> test.sh; rtrace build -- sh build.sh",
        );
        record(&project, "functions", "sh test.sh");
        assert_eq!(after(&project, &edit("15")), "b e");
    }

    #[test]
    fn a_function_that_also_ran_in_a_generator_selects_the_users_of_its_output() {
        let project = Sandbox::new();
        project.write("size.c", "int size(void) { return 11; }\n");
        project.write(
            "make.c",
            "int size(), printf(const char *, ...);\nint main() { printf(\"%d\", size()); }\n",
        );
        project.write("main.c", "int main() { return !\n#include \"out/size.txt\"\n; }\n");
        project.write(
            "build.sh",
            "mkdir out; gcc -g -c size.c -o out/size.o; gcc -g make.c out/size.o -o out/make
             out/make > out/size.txt; gcc -g main.c out/size.o -o out/main",
        );
        project.sh("rtrace build -- sh build.sh");
        record(&project, "functions", "rtrace case a -- out/main");
        assert_eq!(after(&project, &edit("11").replace(" *.h", "")), "a");
    }

    #[test]
    fn googletest_cases_in_one_process_each_have_their_own_functions() {
        let project = Sandbox::new();
        project.write(
            "cases.cc",
            "#include <gtest/gtest.h>
             template <class T> T twice(T n) { return n * 11; }
             int load() { return 12; }
             int once() { static int kept = load(); return kept; }
             constexpr int folded() { return 13; }
             TEST(Shop, a) { twice(1); once(); }
             TEST(Shop, b) { twice(1.0); }
             TEST(Shop, c) { once(); }
             TEST(Shop, d) { twice(2); EXPECT_DEATH(abort(), \"\"); }
             TEST(Shop, e) { EXPECT_TRUE(14); }\n",
        );
        project.sh("mkdir out; rtrace build -- g++ -g cases.cc -o out/cases -lgtest_main -lgtest");
        record(&project, "functions", "out/cases");
        // `kept` carries all that ran in the test which filled it.
        for (old, tests) in [("11", "a b c d"), ("12", "a c"), ("13", "a b c d e"), ("14", "e")] {
            assert_eq!(after(&project, &format!("sed -i s/{old}/99/ cases.cc")), tests, "{old}");
        }
    }

    #[test]
    fn rust_generics_under_nextest_and_cargo_test() {
        let project = Sandbox::new();
        project.write(
            "Cargo.toml",
            "[package]\nname = 'shop'\nedition = '2021'\n[lib]\ndoctest = false\n",
        );
        project.write(
            "src/lib.rs",
            "//! The main function of the tests counts as this line.
             pub fn any<T: From<u8>>() -> T { 11.into() }
             pub fn plain() -> u8 { 12 }
             #[test] fn a() { any::<u32>(); }
             #[test] fn b() { any::<f64>(); }
             #[test] fn c() { plain(); }\n",
        );
        project.sh("cargo generate-lockfile -q --offline");
        for command in ["cargo nextest run --offline", "cargo test --offline -- --test-threads=1"] {
            project.sh("touch src/lib.rs");
            record(&project, "functions", command);
            assert_eq!(after(&project, "sed -i s/11/99/ src/lib.rs"), "a b", "{command}");
            assert_eq!(after(&project, "sed -i s/12/99/ src/lib.rs"), "c", "{command}");
        }
    }
}
