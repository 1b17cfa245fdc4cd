//! Handing a selection to a runner, shards, exceptions, bad input and validation.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::sandbox::{Ran, Sandbox};
use crate::selecting::NONE;

const SCRIPT: [&str; 4] = ["--", "sh", "-e", "run.sh"];

/// Each test prints its own file, whose content starts with its name.
fn three_cases() -> Sandbox {
    let project = Sandbox::new();
    project.files(&["a", "b", "c"]).suite("for t in a b c; do rtrace case $t -- cat $t; done");
    project
}

fn run(project: &Sandbox, flags: &[&str]) -> Ran {
    project.rtrace(&[flags, &SCRIPT].concat())
}

#[test]
fn only_affected_cases_run_and_run_affected_refreshes_them() {
    let project = three_cases();
    assert_eq!(run(&project, &["select"]).exits(0).says("selected 0 of 3 tests").lines(), NONE);
    project.write("b", "b2\n");
    assert_eq!(run(&project, &["select"]).exits(0).lines(), ["b2"]);
    assert_eq!(
        run(&project, &["run", "--affected"]).exits(0).says("recorded 1 test").lines(),
        ["b2"]
    );
    assert_eq!(run(&project, &["run", "--affected"]).exits(0).lines(), NONE);
    assert_eq!(project.selected(&["--skipped"]), ["a", "b", "c"]);
    project.sh("rm c");
    run(&project, &["select"]).exits(1);
}

#[test]
fn a_command_that_is_one_test_is_skipped_whole() {
    let project = Sandbox::new();
    project.files(&["a"]).suite("cat a");
    assert_eq!(run(&project, &["select"]).exits(0).says("nothing to run").lines(), NONE);
    assert_eq!(run(project.write("a", "2"), &["select"]).exits(0).lines(), ["2"]);
}

#[test]
fn pytest_runs_affected_and_new_tests_beside_its_own_filters_and_under_xdist() {
    let project = Sandbox::new();
    project
        .files(&["a"])
        .write("test_x.py", "def test_a(): pass\ndef test_ab(): open('a')\ndef test_abc(): pass\n");
    project.write("test_gone.py", "def test_gone(): pass\n").pytest_suite();
    let ends = |ran: Ran, text: &str| assert!(ran.exits(0).stdout.contains(text), "{text}");
    ends(project.with_pytest(&["select"], &[]), "4 deselected");
    ends(project.with_pytest(&["select"], &["-n2"]), "no tests ran");
    project.write("a", "2").write("test_y.py", "def test_new(): pass\n");
    ends(project.with_pytest(&["select"], &[]).says("found 1 new test"), "2 passed, 3 deselected");
    ends(project.with_pytest(&["select"], &["-n2"]), "2 passed");
    ends(project.with_pytest(&["select"], &["-k", "not new"]), "1 passed");
    project.sh("rm test_gone.py");
    project
        .with_pytest(&["select"], &[])
        .says("1 recorded test vanished")
        .says("test_gone.py::test_gone");
    project.with_pytest(&["select"], &["-k", "nothing_has_this_name"]).exits(5);
}

#[test]
fn a_runner_that_a_test_starts_skips_nothing() {
    let project = Sandbox::new();
    project.files(&["a"]).write(
        "test_x.py",
        "import subprocess, sys\ndef test_inner(): pass\ndef test_outer():\n open('a')\n \
         assert b'1 passed' in subprocess.check_output([sys.executable, '-m', 'pytest', '-k', 'inner'])\n",
    );
    project.pytest_suite();
    assert!(
        project.write("a", "2").with_pytest(&["select"], &[]).exits(0).stdout.contains("1 passed")
    );
}

#[test]
fn a_skip_list_of_25_000_odd_ids_reaches_pytest_and_case() {
    let project = Sandbox::new();
    // A light runner records the IDs, so that pytest has only to collect them.
    project
        .write("ids.py", "IDS = [f'{n} \"$*\\\\%2F/[-k {n % 7}]' for n in range(25000)]\n")
        .files(&["a"]);
    project.write(
        "pytest.ini",
        "[pytest]\ndisable_test_id_escaping_and_forfeit_all_rights_to_community_support = True\n",
    );
    project.write("test_x.py", "import ids, pytest\n@pytest.mark.parametrize('n', ids.IDS)\ndef test_n(n): print('ran', n)\n");
    project.write(
        "mark.py",
        "import ids, os\nfor n in ids.IDS:\n id = f'test_x.py::test_n[{n}]'.replace('%', '%25').replace('/', '%2F')\n \
         os.access('/dev/null/rtrace/1/begin/kind=test/id=' + id, 0)\n if n == ids.IDS[-1]: open('a')\n \
         os.access('/dev/null/rtrace/1/end/kind=test/outcome=passed/id=' + id, 0)\n",
    );
    project.write("rtrace.toml", "ignore-environment = ['REAL']").suite(
        r#"if [ -z "$REAL" ]; then exec python3 -B mark.py; fi
           python3 -m pytest -qs; rtrace case 'test_x.py::test_n[8 "$*\%2F/[-k 1]]' -- false"#,
    );
    let ran = project
        .write("a", "2")
        .sh("REAL=1 rtrace select -- sh -e run.sh")
        .says("skipped test_x.py::test_n[8 ");
    assert!(
        ran.stdout.contains("ran 24999 ") && ran.stdout.contains("1 passed, 24999 deselected"),
        "{ran:?}"
    );
}

#[test]
fn shards_split_known_tests_by_duration_and_run_each_new_test_once() {
    let project = Sandbox::new();
    project.files(&["all"]).suite(
        "rtrace case slow -- sh -c 'cat all > /dev/null; sleep 1; echo slow'
         for t in a b c $NEW; do rtrace case $t -- sh -c \"cat all > /dev/null; echo $t\"; done",
    );
    project.write("all", "2");
    assert_eq!(project.selected(&["--shard", "1/2"]), ["slow"]);
    assert_eq!(project.selected(&["--shard", "2/2"]), ["a", "b", "c"]);
    let shard = |k| {
        project.sh(&format!("NEW='d e f g' rtrace select --shard {k}/3 -- sh -e run.sh")).lines()
    };
    let mut ran = [shard(1), shard(2), shard(3)].concat();
    ran.sort();
    assert_eq!(ran, ["a", "b", "c", "d", "e", "f", "g", "slow"]);
    project.rtrace(&["select", "--shard", "3/2"]).exits(2).says("K from 1 to N");
}

#[test]
fn pytest_shards_with_no_index_run_each_test_once() {
    let project = Sandbox::new();
    project.write(
        "test_x.py",
        "import pytest\n@pytest.mark.parametrize('n', range(9))\ndef test_n(n): pass\n",
    );
    let shards = ["1/2", "2/2"].map(|shard| {
        project
            .with_pytest(&["run", "--affected", "--shard", shard, "--index", &shard[..1]], &[])
            .exits(0);
        project.selected(&["--skipped", "--index", &shard[..1]])
    });
    assert!(shards.iter().all(|shard| !shard.is_empty()));
    assert_eq!(shards.concat().len(), 9);
    assert_eq!(project.selected(&["--skipped", "--index", "1", "--index", "2"]).len(), 9);
}

#[test]
fn another_command_or_declared_variable_selects_everything_and_says_what_differs() {
    let project = Sandbox::new();
    project
        .files(&["a"])
        .write("rtrace.toml", "environment = ['MODE']")
        .write("run.sh", "rtrace case a -- cat a")
        .commit();
    project.sh("MODE=hunter2 rtrace run -- sh -e run.sh");
    assert_eq!(project.sh("MODE=hunter2 rtrace select -- sh -e run.sh").lines(), NONE);
    assert_eq!(
        project.sh("MODE=hunter2 rtrace select -- sh run.sh").says("was `sh -e run.sh`").lines(),
        ["a"]
    );
    assert_eq!(
        project.sh("MODE=other rtrace select").says("$MODE has another value").lines(),
        ["a"]
    );
    assert_eq!(project.reasons(&[]), ["a: context"]);
}

#[test]
fn exceptions_add_and_remove_dependencies() {
    let project = Sandbox::new();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    project.files(&["a", "notes/n", "Dockerfile", "extra/x.txt", "db/schema.sql"]).write(
        "rtrace.toml",
        format!(
            "ignore = ['notes']\nselect-all = ['Dockerfile']\nalways-run = ['smoke[*']\n\
             [[test]]\nids = ['a']\ninputs = ['extra/*.txt']\n\
             [[service]]\naddresses = ['*:{port}']\ninputs = ['db/**/*.sql']\n"
        ),
    );
    project.commit().record(&format!(
        "rtrace case a -- cat a notes/n; rtrace case 'smoke[1]' -- true
         rtrace case db -- python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", {port}))'"
    ));
    for (path, expected) in [
        ("notes/n", &["smoke[1]"][..]),
        ("Dockerfile", &["a", "db", "smoke[1]"]),
        ("extra/x.txt", &["a", "smoke[1]"]),
        ("extra/new.txt", &["a", "smoke[1]"]),
        ("db/schema.sql", &["db", "smoke[1]"]),
    ] {
        assert_eq!(project.selected(&["--changed", path]), expected, "{path}");
        assert_eq!(project.selected_after(&format!("echo 1 >> {path}")), expected, "{path}");
    }
}

#[test]
fn a_diff_selects_its_own_changes_renames_and_what_the_index_already_missed() {
    let project = three_cases();
    project.write("a", "2").commit().sh("git mv b renamed");
    project.commit().files(&["unrelated"]).commit();
    assert_eq!(project.selected(&["--diff", "HEAD~3..HEAD~2"]), ["a"]);
    assert_eq!(project.selected(&["--diff", "HEAD~2..HEAD~1"]), ["a", "b"]);
    assert_eq!(project.selected(&["--diff", "HEAD~1..HEAD"]), ["a", "b"]);
    project.sh("git checkout -q -b side main~3; echo 2 > c").exits(0);
    project.sh("git -c user.name=test -c user.email=test@example.invalid commit -qam c");
    assert_eq!(project.selected(&["--diff", "main...side"]), ["c"]);
    assert_eq!(project.selected(&["--diff", "side"]), ["c"]);
    assert_eq!(project.selected(&["--diff", "main~3..main~2"]), ["a"]);
}

#[test]
fn a_change_inside_a_submodule_selects_its_users() {
    let (project, library) = (Sandbox::new(), Sandbox::new());
    library.files(&["data"]).commit();
    project.commit().sh(&format!(
        "git -c protocol.file.allow=always submodule -q add {} lib",
        library.root.display()
    ));
    project.suite("rtrace case a -- cat lib/data; rtrace case b -- true");
    project.sh("cd lib; echo 2 > data; git -c user.name=test -c user.email=test@example.invalid commit -qam data");
    assert_eq!(project.selected(&[]), ["a"]);
    assert_eq!(project.commit().selected(&["--diff", "HEAD~..HEAD"]), ["a"]);
    assert_eq!(project.selected(&["--changed", "lib"]), ["a"]);
}

#[test]
fn a_list_of_changed_paths_reads_the_same_however_it_is_written() {
    let project = three_cases();
    project.sh("mkdir sub");
    for line in [
        "rtrace select --changed ./a sub/../b",
        "rtrace select --changed $(printf 'a\\r\\nb\\r\\n')",
        "printf '\\357\\273\\277./a\\r\\n\\r\\nb\\r\\n' | rtrace select --changed -",
        "cd sub; rtrace select --changed ../a b",
        "rtrace select --changed $PWD/a --changed b",
    ] {
        assert_eq!(project.sh(line).lines(), ["a", "b"], "{line}");
    }
    assert_eq!(project.selected(&["--changed"]), NONE);
}

#[test]
fn bad_input_is_an_error_for_a_query_and_runs_everything_for_a_command() {
    let project = three_cases();
    let index = fs::read(project.root.join(".rtrace/index")).unwrap();
    project.write("../cut", &index[..index.len() / 2]).write("../foreign", "SQLite format 3");
    let shallow = project.commit().fresh_clone();
    let (gitless, mistaken, other) = (project.fresh_clone(), project.fresh_clone(), Sandbox::new());
    gitless.sh("rm -rf .git");
    gitless.selects_nothing();
    mistaken.write("rtrace.toml", "\nignored = []");
    for (project, flags, why) in [
        (&project, &["--index", "../missing"][..], "there is no index"),
        (&project, &["--index", "../cut"], "truncated"),
        (&project, &["--index", "../foreign"], "not an rtrace index"),
        (&project, &["--suite", "defualt"], "Did you mean default?"),
        (&project, &["--diff", "nowhere..HEAD"], "does not know the revision"),
        (&shallow, &["--diff", "HEAD~1..HEAD"], "shallow clone"),
        (&shallow, &["--diff", "HEAD"], "shallow clone"),
        (&gitless, &["--diff", "HEAD"], "needs a git repository"),
        (&mistaken, &[], "line 2"),
    ] {
        let select = [&["select"], flags].concat();
        project.rtrace(&select).exits(2).says(why);
        assert_eq!(
            run(project, &select).exits(0).says("running every test").says(why).lines(),
            ["a", "b", "c"]
        );
    }
    other
        .write(".rtrace/index", index)
        .rtrace(&["select", "--changed", "x"])
        .exits(2)
        .says("another project's");
    assert_eq!(other.selected(&[]), ["a", "b", "c"]);
}

#[test]
fn validate_fails_only_for_a_failure_that_selection_would_skip_and_that_repeats() {
    let project = Sandbox::new();
    // A wrong exception is one way to miss.
    project.write("rtrace.toml", "ignore-environment = ['BREAK', 'FLAKE']");
    project.files(&["a"]).suite(
        "rtrace case a -- grep -q a a || :
         rtrace case hidden -- sh -c 'test -z \"$BREAK\"' || :
         rtrace case flaky -- sh -c 'test -z \"$FLAKE\" || ! mkdir \"$FLAKE\"' || :",
    );
    let before = project.export();
    let validate =
        |variables: &str| project.try_sh(&format!("{variables} rtrace validate -- sh -e run.sh"));
    project.write("a", "x");
    validate("").exits(0).says("3 tests: 1 failed, 0 misses. Selection would have run 1");
    validate("FLAKE=../once").exits(0).says("flaky failed and then passed");
    project.commit();
    validate("BREAK=1").exits(1).says("MISS: selection would have skipped hidden");
    assert_eq!(project.export(), before, "only the history may grow");
    let totals = project.rtrace(&["validate", "--summary", "--format", "json"]).exits(0).json();
    assert_eq!(
        ["runs", "commits", "failures", "misses", "flaky"].map(|key| totals[key].as_u64().unwrap()),
        [3, 2, 5, 1, 1]
    );
    assert!(
        project.rtrace(&["validate", "--summary"]).stdout.contains("5 failures, 1 miss, 1 flaky")
    );
    project
        .write("log", "\r\nnot a record\n")
        .rtrace(&["validate", "--summary", "--log", "log"])
        .exits(2)
        .says("line 2");
    project.rtrace(&["validate", "--", "no-such-program"]).exits(2).says("nothing was validated");
}

/// Whatever is done to a tree, a test whose output then differs must be selected.
#[test]
fn no_random_change_alters_a_skipped_test() {
    const NAMES: [&str; 7] = ["a", "b", "d/a", "d/n", "l", "d", "new"];
    const PROBES: [&str; 5] =
        ["cat @", "ls @/", "stat -c %F @", "readlink @", "test -x @ && test -f @ && echo x"];
    const CHANGES: [&str; 6] = [
        "echo 2 >> @",
        "rm -r @",
        "chmod +x @",
        "rm -rf @; mkdir @",
        "ln -sfn b @",
        "rm -rf @; mv a @",
    ];
    let project = Sandbox::new();
    project.files(&["a", "b", "d/a"]).sh("ln -s d/a l");
    let commands: Vec<String> =
        NAMES.iter().flat_map(|name| PROBES.map(|probe| probe.replace('@', name))).collect();
    let lines = commands
        .iter()
        .enumerate()
        .map(|(id, command)| format!("echo {id} $(RTRACE_TEST={id} sh -c '{command}; :' 2>&1)\n"));
    project.suite(&lines.collect::<String>());
    let before = project.sh("sh run.sh").lines();
    let change = (prop::sample::select(&NAMES[..]), prop::sample::select(&CHANGES[..]));
    let config = Config {
        rng_seed: RngSeed::Fixed(7),
        cases: 25,
        failure_persistence: None,
        ..Config::default()
    };
    let checked = TestRunner::new(config).run(&prop::collection::vec(change, 1..3), |changes| {
        project.sh("git reset -q --hard; git clean -fdq");
        changes.iter().for_each(|(name, change)| drop(project.try_sh(&change.replace('@', name))));
        let (skipped, after) = (project.selected(&["--skipped"]), project.sh("sh run.sh").lines());
        for id in skipped.iter().map(|id| id.parse::<usize>().unwrap()) {
            prop_assert_eq!(&before[id], &after[id], "{}", commands[id]);
        }
        Ok(())
    });
    checked.unwrap();
}
