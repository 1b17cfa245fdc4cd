use super::Row;
use crate::sandbox::Sandbox;

fn create(project: &Sandbox) {
    project.write("data.txt", "ok\n").write("price.sh", "total() { echo 1; }\n");
    let test = |token: &str, body: &str| {
        format!("@test '{token}' {{\n  touch \"$RAN/{token}\"\n  {body}\n}}\n")
    };
    project.write("test/a.bats", test("bystander", r#"[ -z "$BASH_ENV$RTRACE_SELECTION" ]"#));
    let reader = test("reader", r#"[ "$(head -n1 data.txt)" = ok ]"#);
    project.write("test/b.bats", test("user", ". ./price.sh; total") + &reader);
}

pub const BATS: Row = Row {
    create,
    build: "",
    command: "bats test",
    tests: &[
        ("bystander", "test/a.bats::test_bystander"),
        ("user", "test/b.bats::test_user"),
        ("reader", "test/b.bats::test_reader"),
    ],
    fixture: "data.txt",
    fixture_selects: &["reader"],
    edit_source: "sed -i s/1/22/ price.sh",
    source_selects: &["user"],
    add_test: "sed s/bystander/added/ test/a.bats > test/added.bats",
    addition_selects: &[],
    reports: "",
};

/// The newest bats lists its tests by running every file, and finds them with `find` here.
pub const NEWEST_BATS: Row = Row {
    command: "$TOOLS/node/node_modules/bats/bin/bats --recursive --formatter junit test",
    edit_source: "echo 'unused() { :; }' >> test/a.bats",
    source_selects: &["bystander"],
    ..BATS
};

mod with_tools {
    use super::*;

    #[test]
    fn set_up_counts_for_its_tests_and_the_users_bash_env_still_runs() {
        let project = Sandbox::new();
        project.files(&["file.txt", "suite.txt"]).write("env.sh", "greet() { :; }\n");
        project.write("test/setup_suite.bash", "setup_suite() { export A=$(cat suite.txt); }\n");
        project.write(
            "test/a.bats",
            "setup_file() { greet; export B=$(cat file.txt); }\n@test 'a: 1' { greet; }\n",
        );
        project.write("test/b.bats", "@test b { greet; }\n").commit();
        let with_env = |line: &str| project.sh(&format!("export BASH_ENV='$PWD/env.sh'; {line}"));
        let selected =
            |change: &str| with_env(&format!("{change}; rtrace select; git checkout -q ."));
        with_env("rtrace run -- bats test");
        let [a, b] = ["test/a.bats::test_a-3a_1", "test/b.bats::test_b"];
        assert_eq!(selected("echo >> file.txt").lines(), [a]);
        assert_eq!(selected("echo >> suite.txt").lines(), [a, b]);

        let run = with_env("echo >> file.txt; rtrace run --affected -- bats test");
        assert_eq!(run.lines(), ["1..2", "ok 1 a: 1", "ok 2 test_b # skip no change affects it"]);
        // The skipped test has kept its manifest, and the other has a new one.
        assert_eq!(with_env("rtrace select").lines(), [""; 0]);
        assert_eq!(selected("echo >> test/b.bats").lines(), [b]);
    }
}
