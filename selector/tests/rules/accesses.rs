//! When each kind of access selects, and what is no change.

use crate::check;

#[test]
fn a_use_needs_the_content_and_the_execute_bit_and_a_look_the_type_and_size() {
    check(
        "mkdir d; echo 1 | tee d/a > other",
        "test exec: exec d/a
         test load: load d/a
         test read: read d/a
         test stat: stat d/a
         test untouched: read other",
        &[
            ("", ""),
            ("touch d/a d/b; chmod o-r d/a", ""),
            ("cp d/a copy; mv copy d/a", ""),
            ("echo 2 > d/a", "exec load read"),
            ("echo 22 > d/a", "exec load read stat"),
            ("chmod +x d/a", "exec load read stat"),
            ("rm d/a", "exec load read stat"),
            ("rm d/a; mkdir d/a", "exec load read stat"),
            ("rm d/a; ln -s ../other d/a", "exec load read stat"),
            ("select --changed d/a", "exec load read stat"),
            ("select --changed d", "exec load read stat"),
            ("echo 2 > other; select --changed d/b", ""),
        ],
    );
}

#[test]
fn a_listing_needs_the_names_and_types_that_match_its_pattern() {
    check(
        "mkdir d; touch d/a.csv d/b.txt",
        "test all: list d
         test csv: list d part=*.csv
         test tree: list d part=*.csv|*/",
        &[
            ("echo 1 > d/a.csv", ""),
            ("touch d/c.csv", "all csv tree"),
            ("touch d/c.txt", "all"),
            ("mkdir d/c", "all tree"),
            ("mkdir d/__pycache__", ""),
            ("rm d/a.csv", "all csv tree"),
            ("rm d/b.txt; ln -s a.csv d/b.txt", "all"),
            ("rm -r d; touch d", "all csv tree"),
            ("select --changed d/a.csv", ""),
            ("select --changed d/c.txt", "all"),
            ("rm d/a.csv; select --changed d/a.csv", "all csv tree"),
        ],
    );
}

#[test]
fn an_absence_needs_the_look_to_fail_in_the_same_way() {
    check(
        "touch file",
        "test below: absent file/x needs=below-file
         test missing: absent d/x",
        &[
            ("mkdir d; touch d/y; echo 1 > file", ""),
            ("mkdir d; touch d/x", "missing"),
            ("mkdir d; ln -s nowhere d/x", "missing"),
            ("touch d", "missing"),
            ("rm file", "below"),
            ("select --changed d/x", "missing"),
            ("select --changed file", ""),
        ],
    );
}

#[test]
fn a_link_needs_its_target() {
    check(
        "touch a b; ln -s a link",
        "test A: link link",
        &[
            ("echo 1 > a", ""),
            ("ln -sf b link", "A"),
            ("rm link", "A"),
            ("rm link; touch link", "A"),
        ],
    );
}

#[test]
fn a_write_needs_nothing_in_its_way() {
    check(
        "",
        "test open: write out needs=file
         test plain: write out
         test rename-file: write out needs=no-folder
         test rename-folder: write out needs=empty-folder",
        &[
            ("", ""),
            ("touch out", "rename-folder"),
            ("touch out; chmod +x out", "open rename-folder"),
            ("touch out; chmod -w out", "open rename-folder"),
            ("mkdir out", "open rename-file"),
            ("mkdir -p out/x", "open rename-file rename-folder"),
        ],
    );
}

#[test]
fn a_file_with_no_fingerprint_counts_as_changed() {
    let graph = "test A: read a unproved\n test B: read b";
    check("touch a b", graph, &[("", "A"), ("select --changed c", "A")]);
}

#[test]
fn files_outside_the_root_count_unless_they_are_left_out() {
    check(
        "touch a ../outside",
        "test A: read a\n test B: read ../outside",
        &[
            ("echo | tee a > ../outside", "A B"),
            ("echo | tee a > ../outside; select --outside ignore", "A"),
        ],
    );
}

mod with_git {
    use super::*;

    #[test]
    fn what_runs_leave_behind_is_no_change_unless_git_tracks_it() {
        check(
            "mkdir d downloads; touch d/a d/old.log downloads/a; printf '*.log\\ndownloads\\n' > .gitignore
             git init -q; git add -f d/old.log; commit",
            "test absent: absent d/left, absent d/left.log, absent d/other.log
             test downloads: list downloads
             test empty: list d needs=every-member
             test list: list d
             test writer: write d/left, write d/left.log",
            &[
                ("touch d/new", "empty list"),
                ("touch d/new.log", "empty"),
                ("touch d/other.log", "absent empty"),
                ("touch d/left", "absent empty"),
                ("touch d/left.log", ""),
                ("touch d/left.log; git add -f d/left.log", "absent empty list"),
                ("git rm -q d/old.log", "empty list"),
                ("touch downloads/b", "downloads"),
            ],
        );
    }

    #[test]
    fn a_builds_output_may_come_and_go() {
        check(
            "touch source; commit; mkdir out; touch out/a",
            "origin build: read source
             test absent: absent out/b
             test folder: stat out needs=folder
             test look: stat out/a
             test user: read out/a generated, origin build out/a
             origin later: absent out/b generated",
            &[
                ("rm -r out", ""),
                ("echo 1 > out/a; touch out/b", ""),
                ("touch out/b; git add out/b", "absent"),
            ],
        );
    }

    #[test]
    fn a_folder_that_becomes_a_tracked_link_selects_the_users_of_its_files() {
        check(
            "mkdir d; touch d/a; git init -q",
            "test A: read d/a",
            &[("mv d e; ln -s e d", ""), ("mv d e; ln -s e d; commit", "A")],
        );
    }

    #[test]
    fn an_answer_of_git_must_be_the_same() {
        check(
            "touch a; commit",
            "test commit: read .git part=commit
             test files: read .git part=tracked_files
             test names: read .git part=tracked_names
             test tags: read .git part=commit_or_tags",
            &[
                ("touch b", ""),
                ("echo 1 > a", "files"),
                ("touch b; git add b", "files names"),
                ("echo 1 > a; commit", "commit files tags"),
                ("git tag v1", "tags"),
                ("select --changed a", "files"),
            ],
        );
    }

    #[test]
    fn a_range_counts_its_own_changes_and_what_differs_at_its_start() {
        check(
            "touch a b c; commit; echo 1 > a; commit; echo 1 > b; commit",
            "test A: read a\n test B: read b\n test C: read c",
            &[
                ("select --diff HEAD~1..HEAD", "B"),
                ("select --diff HEAD~2..HEAD~1", "A B"),
                ("echo 1 > c; select --diff HEAD", "B C"),
            ],
        );
    }
}
