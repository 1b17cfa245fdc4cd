//! What the cases of one GoogleTest program hand on in memory.

use super::{IS_X86, names_run};
use crate::sandbox::Sandbox;

const SHOP: &str = r#"
#include <condition_variable>
#include <cstdlib>
#include <map>
#include <thread>
static int load() { return 11; }
int memoised() { static auto *kept = new std::map<int, int>; return kept->count(0) ? kept->at(0) : (*kept)[0] = load(); }
static int *const deep = new int();
extern int level;
void store() { *deep = 12, level = 1; }
int stored() { return *deep * level; }
static int first() { return 13; }
int per_thread() { thread_local int rate = first(); return rate; }
int plain() { return 14; }
int limit = 1;
int get_limit() { return limit; }
void idle() { /* idle */ }
static int job() { return 15; }
struct Pool { std::mutex lock; std::condition_variable turn; int asked = 0, answer = 0; };
static void serve(Pool *it) {
    for (std::unique_lock<std::mutex> held(it->lock);; it->asked = 0, it->turn.notify_all()) {
        it->turn.wait(held, [&] { return it->asked; });
        it->answer = job();
    }
}
int pooled() {
    static Pool *it = [] { auto *made = new Pool; std::thread(serve, made).detach(); return made; }();
    std::unique_lock<std::mutex> held(it->lock);
    it->asked = 1, it->turn.notify_all();
    it->turn.wait(held, [&] { return !it->asked; });
    return it->answer;
}
int after_pool() { return 16; }
"#;
const CASES: [(&str, &str); 13] = [
    ("idle", "idle()"),
    ("limit", "EXPECT_EQ(get_limit(), 1)"),
    ("fills", "memoised()"),
    ("hits", "memoised()"),
    ("stores", "store()"),
    ("plain", "plain()"),
    ("reads", "EXPECT_GT(stored(), 9)"),
    ("local", "per_thread()"),
    ("later", "per_thread()"),
    ("starts", "pooled()"),
    ("asks", "pooled()"),
    ("after", "after_pool()"),
    ("last", ""),
];

mod with_tools {
    use super::*;

    #[test]
    fn a_variable_carries_what_went_into_it_and_a_selected_run_is_watched() {
        let project = Sandbox::new();
        let cases = CASES.map(|(name, body)| {
            format!("TEST(Shop, {name}) {{ puts(\"ran {name}\"); {body}; }}\n")
        });
        let head = "#include <gtest/gtest.h>\nvoid idle(), store();
            int memoised(), stored(), per_thread(), plain(), get_limit(), pooled(), after_pool();\n";
        project.write("shop.cc", SHOP).write("cases.cc", format!("{head}{}", cases.concat()));
        let build = "g++ -fPIC shop.cc out/cases.o $PWD/out/level.so -o out/cases -lgtest_main -lgtest -pthread";
        project.write("level.cc", "int level;\n").write(".gitignore", "out/\n").commit();
        project.sh("mkdir out; g++ -fPIC -shared level.cc -o out/level.so");
        project.sh(&format!(
            "g++ -c cases.cc -o out/cases.o; {build}; rtrace run --strict -- out/cases"
        ));
        let after = |edit: &str| {
            format!(
                "git checkout -q .; sed -i '{edit}' shop.cc; {build}; rtrace select -- out/cases"
            )
        };
        for (edit, tests) in [
            ("s/11/91/", "fills hits"),
            ("s/12/92/", "reads stores"),
            ("s/return .deep/& + 1/", "reads stores"),
            ("s/13/93/", "later local"),
            // On arm64 a thread that waits puts what runs beside it on the floor.
            (
                "s/14/94/; s/16/96/",
                if IS_X86 { "after plain" } else { "after asks last plain starts" },
            ),
            ("s/return 14/return memoised()/", "fills plain"),
            ("s/15/95/", if IS_X86 { "asks starts" } else { "after asks last starts" }),
        ] {
            assert_eq!(names_run(&project, &after(edit)), tests, "{edit}");
        }
        let harmed = project.try_sh(&after("s|/. idle ./|limit++;|")).exits(1);
        assert!(harmed.stdout.contains("[  FAILED  ] Shop.limit"), "{}", harmed.stdout);
        harmed.says("Shop.idle now changes limit");
        let all = names_run(&project, &after(r#"s|/. idle ./|setenv("RATE", "1", 1);|"#));
        assert_eq!(all.split(' ').count(), CASES.len());
        let recorded =
            after("s|/. idle ./|limit++;|").replace("select", "run --affected --index ../copy");
        project.try_sh(&format!("cp .rtrace/index ../copy; {recorded}")).exits(1);
        // It now overwrites what an earlier case leaves, or puts back what was there at the start.
        for write in ["*deep = 7", "*deep = 0", "level = 0"] {
            let harmed = project.try_sh(&after(&format!("s/return 14/{write}; &/")));
            assert!(harmed.exits(1).stdout.contains("[  FAILED  ] Shop.reads"), "{write}");
        }
        // It now needs what an earlier case leaves, and is green in a full run.
        project
            .sh(&after("s/return 14/return *deep ? 14 : throw 0/"))
            .says("what it leaves in memory");

        // A stripped program may keep what a watched library has given it.
        let apart = "git checkout -q .; g++ -fPIC -shared shop.cc level.cc -o out/libshop.so";
        let link = "g++ -s out/cases.o -o out/cases -Lout -lshop -lgtest_main -lgtest -Wl,-rpath,'$ORIGIN'";
        project.sh(&format!("{apart}; {link}; rtrace run -- out/cases"));
        let edited = apart.replace("g++", "sed -i s/16/96/ shop.cc; g++");
        let ran = names_run(&project, &format!("{edited}; rtrace select --built -- out/cases"));
        assert!(ran.contains("after") && ran.contains("last") && !ran.contains("plain"), "{ran}");
    }
}
