//! A built program is judged by its functions and data, wherever the linker has put them.

use super::{BRANCH_PROTECTION, IS_X86};
use crate::sandbox::Sandbox;

const HEADER: &str = "
#define LIMIT 11
struct Item { int count; int price; };
inline int twice(int n) { return n * 12; }
template <class T> T scaled(T n) { return n * 13; }
struct Base { virtual int kind() { return 14; } virtual ~Base() {} };
struct Leaf : Base { /* override */ };
struct Early {};
struct Late {};
extern int shared_rate;
int from_library(int);
";
const LIBRARY: &str =
    "int shared_rate = 21;\nint from_library(int n) { return n + 22; }\n// library\n";
/// Each function is a test. It gets a number that no optimiser knows.
const TESTS: &str = r#"
#include <cassert>
#include <cstdio>
#include <cstring>
#include "shop.h"
// top
#define TEST(name) extern "C" __attribute__((noinline)) int name(int n)
static const int table[] = {1, 2, 15, 4};
static const char *const words[] = {"one", "sixteen", "three"};
__attribute__((noinline)) void fail() { throw Early(); }
__attribute__((noinline)) Base *make() { return new Leaf; }
TEST(macro) { return n + LIMIT; }
TEST(type) { volatile Item item{}; item.price = n; return item.price + sizeof item; }
TEST(inlined) { return twice(n); }
TEST(generic) { return scaled<long>(n); }
TEST(dispatch) { return make()->kind() + n; }
TEST(array) { return table[n]; }
TEST(strings) { return puts(words[n - 1]); }
TEST(text) { return fwrite("a\0seventeen", 1, 9 + n, stdout); }
TEST(real) { return n * 18.5; }
TEST(cases) {
    switch (n) { case 0: return puts("a"); case 1: return puts("b") + 1; case 2: return putchar('c');
                 case 3: return getchar(); case 4: return puts("e") * 2; case 5: return fflush(0); }
    return 0;
}
TEST(catches) { try { try { fail(); } catch (Late &) { return 19; } } catch (...) {} return n; }
TEST(asserts) { assert(n == 2); return 0; }
TEST(line) { return __LINE__ + n; }
TEST(data) { return shared_rate + n; }
TEST(calls) { return from_library(n); }
#define CASE(name) if (!strcmp(given[1], #name)) printf("%d\n", name(n));
int main(int n, char **given) { NAMES }
"#;
const NAMES: &str = "array asserts calls cases catches data dispatch generic inlined line macro real strings text type";

on_both_backends! {
    fn breakpoints_work_in_a_program_and_in_a_library_that_it_opens(project) {
        project.write("opened.c", "int opened(int n) { return n + 12; }\n");
        project.write(
            "main.c",
            "#include <dlfcn.h>\n#define KEPT __attribute__((noipa))
             long first[40] = {1}, second[40] = {13}, third[40] = {1};
             KEPT int a(int n) { return n + 14; }
             KEPT int b(int n) { return first[n] + second[n - 2] + third[n]; }
             KEPT int c(int n) { return ((int (*)(int))dlsym(dlopen(\"./opened.so\", RTLD_NOW), \"opened\"))(n); }
             int main(int n, char **it) { return !(*it[1] == 'a' ? a : *it[1] == 'b' ? b : c)(n); }\n",
        );
        let build = format!(
            "gcc -O2 {BRANCH_PROTECTION} main.c -o out; gcc -O2 -fPIC -shared opened.c -o opened.so"
        );
        project.write(".gitignore", "out\n*.so\n").commit().sh(&build);
        project.sh("rtrace run --strict -- sh -ec 'for it in a b c; do rtrace case $it -- ./out $it; done'");
        for (edit, tests) in [("s/13/93/", "b"), ("s/12/92/; s/14/94/", "a c")] {
            project.sh(&format!("git checkout -q .; sed -i '{edit}' *.c; {build}"));
            assert_eq!(project.selected(&["--built"]).join(" "), tests, "{edit}");
        }
    }
}

mod with_tools {
    use super::*;

    fn each_change_selects_its_users(flags: &str) {
        let project = Sandbox::new();
        let cases = String::from_iter(NAMES.split(' ').map(|name| format!("CASE({name}) ")));
        project.write("shop.h", HEADER).write("library.cc", LIBRARY);
        project
            .write("tests.cc", TESTS.replace("NAMES", &cases))
            .write(".gitignore", "out/\n")
            .commit();
        let build = format!(
            "mkdir -p out; g++ {flags} -fPIC -shared library.cc -o out/libshop.so
             g++ {flags} tests.cc -o out/tests -Lout -lshop -Wl,-rpath,'$ORIGIN'"
        );
        project.sh(&build);
        project.sh(&format!("rtrace run --strict -- sh -c 'for it in {NAMES}; do rtrace case $it -- out/tests $it; done'"));
        let after = |edit: &str| {
            project
                .write("../edit", edit)
                .sh(&format!("git checkout -q .; sed -i -f ../edit *.h *.cc; {build}"));
            project.selected(&["--built"]).join(" ")
        };
        for (edit, tests) in [
            ("s/11/91/; s/12/92/; s/13/93/", "generic inlined macro"),
            ("s/int count;/long count;/; s/18.5/18.25/", "real type"),
            (
                "s/sixteen/sixtean/; s/seventeen/seventean/; s/(Late /(Early /",
                "catches strings text",
            ),
            ("s|/. override ./|int kind() { return 0; }|; s/= 21/= 91/", "data dispatch"),
            (
                "s/case 1:/case 9:/; s/case 2:/case 1:/; s/case 9:/case 2:/; s/+ 22/+ 92/",
                "calls cases",
            ),
            (
                r#"s|// top|int added() { static int it[99]; return puts("more") + ++*it; }\n|"#,
                "line",
            ),
            // It takes the place of the C library's own.
            (r#"s|// top|extern "C" int puts(const char *) { return 0; }|"#, NAMES),
            (r"s|// top|int from_library(int) { return 0; }|", NAMES),
        ] {
            let selected = after(edit);
            // On arm64, code that indexes one array depends on its neighbours.
            let is_beside = !IS_X86 && tests.starts_with("catches");
            assert_eq!(
                if is_beside { selected.trim_start_matches("array ") } else { &selected },
                tests,
                "{edit}\n{}",
                project.sh("rtrace select --built --explain").stdout
            );
        }
        // An array also counts for the code that takes an address just before it.
        let selected = after("s/15/95/");
        assert!(selected.starts_with("array"), "{selected}");
        // On arm64 the strings of `main` lie there.
        assert!(!IS_X86 || !selected.contains("macro"), "{selected}");
    }

    #[test]
    fn without_optimisation() {
        each_change_selects_its_users("-O0");
    }

    #[test]
    fn optimised_and_with_packed_relocations() {
        each_change_selects_its_users(&format!(
            "-O2 {BRANCH_PROTECTION} -Wl,-z,pack-relative-relocs"
        ));
    }

    #[test]
    fn at_a_fixed_address_with_link_time_optimisation() {
        each_change_selects_its_users("-O2 -g -flto -fno-pie -no-pie");
    }

    #[test]
    fn data_with_no_name_counts_also_straight_after_the_runtimes_own() {
        let project = Sandbox::new();
        // The handler's type is such data. Only it changes.
        project.write(
            "main.cc",
            "namespace { struct Early {}; struct Later {}; }
             [[gnu::noipa]] void fail(int n) { if (n) throw Early(); throw Later(); }
             int main(int n, char **) { try { fail(n); } catch (Early &) { return 0; } catch (...) {} return 1; }\n",
        );
        project.sh("g++ -O2 main.cc -o out; rtrace run -- rtrace case a -- ./out");
        project.sh("sed -i 's/(Early &/(Later \\&/' main.cc; g++ -O2 main.cc -o out");
        project.try_sh("./out").exits(1);
        assert_eq!(project.selected(&["--built"]), ["a"]);
    }

    #[test]
    fn a_list_goes_by_the_program_only_once_that_has_been_built() {
        let project = Sandbox::new();
        project.write("main.c", "// Sums.\nint a(void) { return 11; }\nint b(void) { return 12; }\nint main(int n, char **it) { return !(*it[1] == 'a' ? a() : b()); }\n");
        project.write(".gitignore", "out*\n").commit().sh("rtrace build -- gcc main.c -o out");
        project.sh("rtrace run -- sh -c 'for it in a b; do rtrace case $it -- ./out $it; done'");
        assert!(project.selected_after("sed -i s/Sums/Totals/ main.c").is_empty());
        assert_eq!(project.selected_at_end_of("sed -i s/11/21/ main.c"), ["a", "b"]);
        // As when a build folder comes out of a cache.
        assert_eq!(project.selected_at_end_of("touch out"), ["a", "b"]);
        assert_eq!(project.selected_at_end_of("gcc main.c -o out"), ["a"]);
        assert_eq!(project.selected_at_end_of("sed -i s/12/22/ main.c"), ["a", "b"]);
    }

    #[test]
    fn a_stripped_program_depends_on_all_the_data_that_its_library_exports() {
        let project = Sandbox::new();
        project.write("shop.c", "int rate = 11;\nint idle(int n) { return n * 12; }\n");
        project.write("main.c", "extern int rate;\nint main(void) { return !rate; }\n");
        let library = "gcc -fPIC -shared shop.c -o libshop.so";
        project.sh(&format!("{library}; gcc -s main.c -o out -L. -lshop -Wl,-rpath,'$ORIGIN'; rtrace run -- rtrace case a -- ./out"));
        for (old, tests) in [("12", 0), ("11", 1)] {
            project.sh(&format!("sed -i s/{old}/99/ shop.c; {library}"));
            assert_eq!(project.selected(&["--built"]).len(), tests, "{old}");
        }
    }

    #[test]
    fn a_child_that_cannot_see_the_library_says_nothing_in_a_user_namespace() {
        let project = Sandbox::new();
        project.write(
            "main.c",
            "#include <stdlib.h>\n#include <sys/mount.h>
             int main(int n, char **it) { return mount(\"none\", it[1], \"tmpfs\", 0, 0) || system(\"true\"); }\n",
        );
        let ran = project.sh("gcc main.c -o out; mkdir ../tmp; export TMPDIR=$PWD/../tmp; rtrace run -- unshare -rm ./out $TMPDIR");
        assert!(!ran.stderr.contains("preloaded"), "{}", ran.stderr);
    }

    #[test]
    fn a_program_that_confines_itself_gets_no_breakpoints() {
        let project = Sandbox::new();
        project.write(
            "main.c",
            "#include <sys/prctl.h>\n#include <sys/syscall.h>\n#include <unistd.h>\nvoid leave(void) { syscall(SYS_exit, 0); }
             int main(void) { prctl(PR_SET_SECCOMP, 1); leave(); }\n",
        );
        project.sh("gcc main.c -o out -Wl,-z,now; ./out; rtrace run -- ./out").says("file level");
    }
}
