//! Generated files, and compiled code with no origin.

use crate::check;

#[test]
fn a_generated_file_is_judged_by_what_it_was_made_from() {
    check(
        "touch a.c a.h b.c a.o program other",
        "origin compile: read a.c, read a.h, absent local/a.h
         origin link: read a.o generated, origin compile a.o
         origin other: read b.c
         test A: exec program generated, origin link program
         test B: exec other generated, origin other other",
        &[
            ("echo > a.h", "A"),
            ("mkdir local; touch local/a.h", "A"),
            ("rm b.c", "B"),
            ("echo > program; rm a.o other", ""),
            ("select --changed a.h", "A"),
            ("select --changed a.o", "A"),
        ],
    );
}

#[test]
fn without_git_code_with_no_origin_is_trusted_only_after_a_build() {
    check(
        "touch program",
        "test A: exec program untracked-code\n test B:",
        &[("", "A:no-origin"), ("select --built", ""), ("echo > program; select --built", "A")],
    );
}

mod with_git {
    use super::*;

    #[test]
    fn any_source_may_have_gone_into_code_with_no_origin() {
        check(
            "touch a.c; echo out > .gitignore; commit; mkdir out; touch out/program",
            "test A: exec out/program untracked-code\n test B:",
            &[
                ("touch notes.txt out/b.c", ""),
                ("echo > a.c", "A:no-origin"),
                ("touch b.c", "A:no-origin"),
                ("select --changed a.c", "A:no-origin"),
                ("select --changed out/b.c", ""),
                ("echo > a.c; select --built", ""),
            ],
        );
    }

    #[test]
    fn a_generated_file_that_git_tracks_also_counts_by_its_bytes() {
        check(
            "touch source made; commit",
            "origin O: read source\n test A: read made generated, origin O made",
            &[("", ""), ("echo > made", "A"), ("echo > source", "A")],
        );
    }

    #[test]
    fn new_bytes_from_an_inferred_origin_count_unless_an_edit_of_code_explains_them() {
        let tree = "echo 'int f() { return 1; }' > a.c; touch notes; echo out > .gitignore; commit
            mkdir out; touch out/program out/flags";
        let graph = |flags| {
            format!(
                "origin O: inferred out/program, {flags}, read a.c top, read a.c bodies
                 test A: exec out/program generated, origin O out/program"
            )
        };
        check(
            tree,
            &graph("build-record out/flags"),
            &[
                ("select --built", ""),
                ("echo > out/program", ""),
                ("echo > out/program; select --built", "A"),
                ("echo | tee -a a.c > out/program; select --built", ""),
                ("echo | tee -a a.c out/flags > out/program; select --built", "A"),
                ("echo | tee -a a.c notes > out/program; select --built", "A"),
            ],
        );
        let rows = [("echo | tee -a a.c > out/program; select --built", "A")];
        check(tree, &graph("unknown-flags"), &rows);
    }
}
