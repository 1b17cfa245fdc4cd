//! Nothing is left out for its name alone, and what git answers is a dependency.

use crate::sandbox::Sandbox;

const COMMIT: &str =
    "git -c user.name=t -c user.email=t@example.invalid commit -q --allow-empty -m more";

#[test]
fn a_fixture_with_the_name_of_a_cache_counts() {
    let project = Sandbox::new();
    let tracked = [
        ".coverage",
        "a/__pycache__/m.cpython-311.pyc",
        ".hypothesis/seed",
        "target/maven-status/x",
        "target/checkstyle-cachefile",
        ".ninja_log",
    ];
    project.files(&tracked).files(&["build.ninja", "cases/one"]).commit();
    let untracked = [
        "data/.coverage",
        "repo/.git/HEAD",
        "data/.ninja_log",
        "data/.rtrace-1",
        "a/__pycache__/notes",
    ];
    project.files(&untracked);
    let all = Vec::from_iter(tracked.iter().chain(&untracked).copied());
    project.record(&format!(
        "for file in {}; do rtrace case $file -- cat $file; done; rtrace case lists -- ls -a . cases
         rtrace case misses -- test ! -e .testmondata",
        all.join(" ")
    ));
    for file in all {
        let change = format!("cp -p {file} ../kept; echo >> {file}");
        assert_eq!(project.selected_at_end_of(&change), [file]);
        project.sh(&format!("cp -p ../kept {file}"));
    }
    assert!(project.selected_at_end_of("touch .testmondata").is_empty());
    assert_eq!(project.selected_at_end_of("git add .testmondata"), ["lists", "misses"]);
    project.sh("git rm -qf .testmondata");
    // Here it is the tool's, and there it is not.
    assert!(
        project.selected_at_end_of("touch .coverage.host.1; mkdir cases/__pycache__").is_empty()
    );
    assert_eq!(project.selected_at_end_of("touch cases/.coverage"), ["lists"]);
    assert_eq!(
        project.selected_at_end_of("rm cases/.coverage; git add .coverage.host.1"),
        ["lists"]
    );
}

mod with_tools {
    use super::*;

    #[test]
    fn make_depends_on_whatever_is_no_depfile() {
        let project = Sandbox::new();
        project.write(
            "Makefile",
            "-include $(wildcard conf.d/*.mk later.d/*.mk) local.d\ncheck: ; rtrace case A -- true\n",
        );
        project.write("conf.d/1.mk", "A = 1\n").commit().write("local.d", "MODE = strict\n");
        project.record("make check");
        assert!(project.selected_at_end_of("").is_empty());
        for (change, undo) in [
            ("echo B=1 > conf.d/2.mk", "rm conf.d/2.mk"),
            ("mkdir later.d; echo B=1 > later.d/1.mk", "rm -r later.d"),
            ("echo MODE = lax > local.d", ""),
        ] {
            assert_eq!(project.selected_at_end_of(change), ["A"], "{change}");
            project.sh(undo);
        }
    }
}

on_both_backends! {
    fn a_test_depends_on_the_answer_that_git_gave(project) {
        project.files(&["a", "b"]).commit().files(&["loose"]).sh("git tag v1");
        project.record(
            "rtrace case place -- git rev-parse --show-toplevel
             rtrace case names -- git ls-files
             rtrace case staged -- git ls-files --stage
             rtrace case tags -- git describe --tags
             rtrace case commit -- git rev-parse HEAD
             rtrace case head -- cat .git/HEAD
             rtrace case settings -- git config core.bare
             rtrace case elsewhere -- sh -c 'cd $(mktemp -d -p ..); git init -q; git status -s'",
        );
        assert!(project.selected_at_end_of("git gc -q; git status -s >&2").is_empty());
        assert_eq!(project.selected_at_end_of("git config a.b c"), ["settings"]);
        assert_eq!(project.selected_at_end_of("git config --remove-section a; git tag v2"), ["head", "tags"]);
        assert_eq!(project.selected_at_end_of("git tag -d v2 >&2; git add loose"), ["names", "staged"]);
        assert_eq!(project.selected_at_end_of("git reset -q; echo >> a; git add a"), ["staged"]);
        assert_eq!(project.selected_at_end_of(&format!("git reset -q --hard; {COMMIT}")), ["commit", "head", "tags"]);
        let supposed = project.sh("git reset -q --hard v1; rtrace select --changed loose").lines();
        assert_eq!(supposed, ["names", "staged"]);
    }
}

#[test]
fn a_worktree_s_repository_is_known_too() {
    let project = Sandbox::new();
    project.files(&["a"]).commit();
    let there = "cd ../other";
    project.sh(&format!(
        "git worktree add -q ../other; {there}; rtrace run -- rtrace case A -- git ls-files"
    ));
    assert!(project.selected_at_end_of(&format!("{there}; {COMMIT}")).is_empty());
    assert_eq!(project.selected_at_end_of(&format!("{there}; touch b; git add b")), ["A"]);
}

#[test]
fn ignore_rules_hold_beside_a_submodule_and_in_it() {
    let project = Sandbox::new();
    project.files(&["cases/one", "../themes/light"]).write(".gitignore", "*.swp\n");
    project.write("../themes/.gitignore", "*.bak\n").commit();
    project.sh(&format!(
        "(cd ../themes; git init -q; git add -A; {COMMIT})
         git -c protocol.file.allow=always submodule -q add ../themes themes"
    ));
    project.commit().record("rtrace case cases -- ls cases; rtrace case themes -- ls themes");
    assert!(project.selected_at_end_of("touch cases/a.swp themes/a.bak").is_empty());
    assert_eq!(project.selected_at_end_of("touch themes/dark"), ["themes"]);
}
