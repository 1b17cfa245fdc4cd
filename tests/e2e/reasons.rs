//! The words of the reasons, and the causes that `select` starts with.

use crate::sandbox::Sandbox;

const SHOP: &str = r#"import os
RATE = 20

def tax(n):
    return n * RATE

def double(n):
    return n * 2

class Cart:
    """Holds things."""
    limit = int("5")

    def size(self):
        return 0
"#;

fn shop(detail: &str) -> Sandbox {
    let project = Sandbox::new();
    project.write(".gitignore", "__pycache__\n").write("shop.py", SHOP).files(&["data"]).write(
        "test_shop.py",
        "import shop\ndef test_a():\n    shop.tax(0)\n\
         def test_b():\n    shop.double(2)\n    open('data').close()\n",
    );
    project.commit().sh(&format!("rtrace run --detail {detail} -- pytest"));
    project
}

/// The first reason of the first test that an edit selects.
#[track_caller]
fn reason(project: &Sandbox, edit: &str, file: &str) -> String {
    let line = format!("sed -i '{edit}' {file}; rtrace select --explain; git checkout -q {file}");
    project.sh(&line).lines()[1].trim().into()
}

#[test]
fn a_reason_names_what_changed_and_how_the_test_came_by_it() {
    let project = shop("functions");
    let reason = |edit| reason(&project, edit, "shop.py");
    assert_eq!(reason("s/* 2/* 3/"), "shop.py changed in the function double -> run by this test");
    assert_eq!(
        reason("s/20/21/"),
        "shop.py changed in the declaration RATE -> the function tax in shop.py names RATE -> run by this test"
    );
    assert_eq!(
        reason("$a\\    def __init_subclass__(cls): pass"),
        "shop.py changed in the new function Cart.__init_subclass__ -> that is in no function's body, so it \
         counts for the whole file -> used by the import of shop, which came before this test in its process"
    );
    for (edit, names) in [
        ("1i # Note.\ns/tax(n)/tax(n, m=0)/", "the signature of tax"),
        ("s/\"5\"/\"6\"/; s/* 2/* 3/", "the declaration limit"),
        ("1a import this", "the import of this"),
        ("s/20/21/; 6i from os import sep", "the declaration RATE and the new declaration sep"),
        ("$a print(1)", "line 16"),
    ] {
        let reason = reason(edit);
        assert!(reason.starts_with(&format!("shop.py changed in {names} -> ")), "{reason}");
    }
}

#[test]
fn git_names_the_function_where_the_recording_has_only_the_file() {
    let project = shop("files");
    let edit = "sed -i 's/* 2/* 3/' shop.py; echo >> data";
    let printed = project.sh(&format!("{edit}; rtrace select 2>&1")).lines();
    let start = [
        "rtrace: 2 causes select tests:",
        "  2 tests: shop.py changed in the function double",
        "   1 test: data changed",
        "test_shop.py::test_a",
    ];
    assert_eq!(printed[..4], start);
    let first = || {
        let answer = project.commit().rtrace(&["select", "--format", "json"]).exits(0).json();
        answer["selected"][0]["reasons"][0].clone()
    };
    let expected = serde_json::json!({
        "code": "changed", "path": "shop.py", "piece": "all-functions",
        "cause": "shop.py changed in the function double",
        "message": "shop.py changed in the function double -> the recording does not tell that file's functions \
                    apart -> used by this test, which imports that module or runs its code",
    });
    assert_eq!(first(), expected);
    // With the recorded commit gone, the words are vaguer and the verdict is the same.
    project.sh("rm -rf .git");
    assert_eq!(first()["cause"], "shop.py changed in a function");
}

#[test]
fn a_compiled_source_is_named_with_the_way_through_its_build() {
    let project = Sandbox::new();
    project.write(".gitignore", "main\n").write(
        "main.c",
        "#define LIMIT 10\nint half(int n) { return n / 2; }\nint main(void) { return half(0) > LIMIT; }\n",
    );
    project.commit().sh(
        "rtrace build -- gcc main.c -o main; rtrace run --detail files -- rtrace case A -- ./main",
    );
    for (edit, name) in [("s|/ 2|/ 3|", "the function half"), ("s/10/11/", "the declaration LIMIT")]
    {
        let expected = format!("main.c changed in {name} -> main -> used by this test");
        assert_eq!(reason(&project, edit, "main.c"), expected);
    }
}

#[test]
fn the_tests_that_others_need_share_one_cause() {
    let project = Sandbox::new();
    project.write(".gitignore", "__pycache__\n").files(&["data"]).write(
        "test_it.py",
        "A, B = [], []\ndef test_a(): A.append(1)\ndef test_b(): B.append(1)
def test_c(): assert A and open('data')\ndef test_d(): assert B and open('data')\n",
    );
    project.commit().sh("rtrace run -- pytest; echo >> data");
    let ran = project.sh("rtrace select --explain").says("2 tests: a selected test needs it");
    assert!(ran.stdout.contains("needs it -> that is test_it.py::test_d"), "{}", ran.stdout);
}
