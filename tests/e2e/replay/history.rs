//! Merges, broken commits, misses, ranges and old indexes.

use serde_json::json;

use super::{commits, replay, rows, sh, two_cases};
use crate::sandbox::Sandbox;

/// Every name, time and byte of the project, its repository and its index.
const EVERYTHING: &str =
    "find . -printf '%p %y %m %T@\\n' | sort; find . -type f | sort | xargs md5sum";

#[test]
fn a_history_with_a_merge_a_broken_commit_and_a_miss_is_reported_and_left_alone() {
    let project = two_cases();
    project.write("build.sh", "true\n");
    commits(
        &project,
        &[
            ("first", "echo > README; echo '# Nothing yet.' > rtrace.toml"),
            ("prose", "echo more >> README"),
            ("on a branch", "git checkout -qb side; echo more >> a"),
            ("meanwhile", "git checkout -q main; echo more >> b"),
            ("merge", "git merge -q --no-ff --no-commit side"),
            ("no build", "echo false > build.sh; echo more >> a"),
            ("mended", "echo true > build.sh"),
            ("caught", "echo bad > a"),
            ("a wrong exception", "echo ok > a; echo 'ignore = [\"b\"]' > rtrace.toml"),
            ("harmless", "echo more >> b"),
            ("planted", "echo bad > b"),
        ],
    );
    sh(&project, "rtrace run -- true; echo staged > a; git add a; echo unstaged > a; touch new")
        .exits(0);
    let before = project.sh(EVERYTHING).stdout;

    // As in a hook, where git's variables lead to the user's repository.
    let ran = sh(
        &project,
        "GIT_DIR=$PWD/.git GIT_INDEX_FILE=$PWD/.git/index RTRACE_INDEX=$PWD/.rtrace/index \
         rtrace replay --last 100 --format json \
             --setup 'git push -q origin HEAD:refs/heads/pushed || rtrace build -- sh build.sh' -- sh test.sh",
    );
    let ran = ran.exits(0).says("is broken: the setup failed");
    let report = ran.json();
    let expected = [
        "prose: 2 0 0 0 0",
        "meanwhile: 2 1 1 0 0",
        "merge: 2 1 1 0 0",
        "no build: broken",
        "mended: 2 1 1 0 0",
        "caught: 2 1 1 0 0",
        "a wrong exception: 2 1 1 0 0",
        "harmless: 2 0 1 0 1",
        "planted: 2 0 1 1 1",
    ];
    assert_eq!(rows(&report), expected);
    assert_eq!(project.sh(EVERYTHING).stdout, before);

    let ids = project.sh("git rev-list --first-parent --reverse HEAD").lines();
    let entries = report["commits"].as_array().unwrap();
    assert_eq!(Vec::from_iter(entries.iter().map(|it| it["commit"].as_str().unwrap())), ids[1..]);
    assert_eq!(
        (&entries[2]["changed"], &entries[4]["index_commit"]),
        (&json!(["a"]), &json!(ids[3]))
    );
    assert_eq!(
        entries[8]["missed_tests"],
        json!([{"test": "b", "why": "it used b, which changed"}])
    );
    let total =
        ["commits", "tests", "selected", "failures", "misses"].map(|it| &report["total"][it]);
    assert_eq!((&report["schema"], json!(total)), (&json!(1), json!([8, 16, 5, 2, 1])));
    assert_eq!(
        project.sh("ls ../cache/rtrace/replay/*/ | grep -v lock").stdout,
        "logs\nreplay.html\nreplay.json\n"
    );

    let text = sh(&project, "rtrace replay HEAD~1.. -- sh test.sh").exits(0).stdout;
    assert!(text.contains("It would have caught 0 of 1 failure."), "{text}");
    assert!(text.contains(&format!("  {} b: it used b, which changed", &ids[9][..7])), "{text}");
}

#[test]
fn an_older_index_selects_for_all_the_commits_since() {
    let project = two_cases();
    let steps =
        [("first", ""), ("a", "echo >> a"), ("b", "echo >> b"), ("c", "touch c"), ("d", "touch d")];
    commits(&project, &steps);
    let report = replay(&project, "--index-age 2 HEAD~3..HEAD -- sh test.sh");
    assert_eq!(rows(&report), ["b: 2 2 2 0 0", "c: 2 1 1 0 0", "d: 2 0 0 0 0"]);
}

#[test]
fn a_test_that_passes_when_it_is_repeated_is_no_miss() {
    let project = two_cases();
    project.write(
        "test.sh",
        "echo >> $OUTSIDE/runs; runs=$(wc -l < $OUTSIDE/runs)
        rtrace case steady -- cat a; rtrace case flaky -- test $runs != 2",
    );
    commits(&project, &[("first", ""), ("unlucky", "touch c")]);
    let report = replay(&project, "--outside ignore -- sh test.sh");
    assert_eq!(rows(&report), ["unlucky: 2 0 0 0 0"]);
    assert_eq!(report["commits"][0]["flaky_tests"][0]["test"], "flaky");
}

#[test]
fn a_command_that_stops_before_its_tests_is_broken_and_one_that_is_the_test_fails() {
    let project = two_cases();
    commits(
        &project,
        &[
            ("first", "echo false > build.sh"),
            ("builds", "echo true > build.sh"),
            ("stops", "echo false > build.sh"),
            ("bad", "echo true > build.sh; echo bad > a"),
        ],
    );
    let report = replay(&project, "-- sh -c 'sh build.sh && sh test.sh'");
    assert_eq!(rows(&report), ["builds: no-index", "stops: broken", "bad: 2 1 1 0 0"]);
    let report = replay(&project, "--last 2 -- grep ok a");
    assert_eq!(rows(&report), ["stops: 1 0 0 0 0", "bad: 1 1 1 0 0"]);
    assert_eq!(report["total"]["failures"], 1);
    let halfway = "rtrace case early -- cat b; sh build.sh; rtrace case late -- cat b";
    let report = replay(&project, &format!("HEAD~2..HEAD~1 -- sh -ec '{halfway}'"));
    assert_eq!(rows(&report), ["stops: broken"]);
}

#[test]
fn a_project_in_a_folder_gets_its_submodule_its_virtual_environment_and_todays_exceptions() {
    let project = Sandbox::new();
    project.write("../library/v", "ok\n").write(".gitignore", "venv\n");
    project.script(
        "app/venv/bin/runner",
        "rtrace case v -- cat ../lib/v; rtrace case w -- cat w; rtrace case x -- cat x",
    );
    project.files(&["app/venv/pyvenv.cfg"]);
    let git = "git -c protocol.file.allow=always";
    let first = format!(
        "(cd ../library; git init -q; git add v; git commit -qm v); {git} submodule -q add ../library lib; touch app/w app/x"
    );
    commits(
        &project,
        &[
            ("first", &first),
            ("newer", "echo >> app/w; cd lib; echo >> v; git commit -qam w; cd .."),
        ],
    );
    project.write("rtrace.toml", "always-run = [\"x\"]");
    let report =
        sh(&project, "cd app; rtrace replay --format json -- venv/bin/runner").exits(0).json();
    assert_eq!(rows(&report), ["newer: 3 3 2 0 0"]);
    assert_eq!(report["causes"][0]["code"], "always-run");
}
