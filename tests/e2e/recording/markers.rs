//! The public marker protocol, spoken from a shell.

use super::{accesses, outcomes};
use crate::sandbox::{Ran, Sandbox, repository};

fn record(project: &Sandbox, script: &str) -> Ran {
    project.record(&format!("mark() {{ test -e \"/dev/null/rtrace/1/$1\" || true; }}\n{script}"))
}

on_both_backends! {
    fn the_runner_in_the_manual_works(project) {
        let manual = std::fs::read_to_string(repository().join("docs/markers.md")).unwrap();
        let example = manual.split("```sh\n#!/bin/sh\n").nth(1).unwrap().split("```").next().unwrap();
        project.script("run-tests", example).files(&["data"]);
        project.script("tests/reads.sh", "cat data").script("tests/100% wrong.sh", "false");
        project.try_sh("./run-tests").exits(1);
        project.rtrace(&["run", "--", "./run-tests"]).exits(1).says("no gaps");
        assert_eq!(outcomes(project), ["tests/100% wrong.sh failed", "tests/reads.sh passed"]);
        assert_eq!(project.who("data"), ["tests/reads.sh"]);
    }

    fn a_test_depends_on_what_its_process_touched_before_it_ended(project) {
        project.files(&["start", "a", "b", "last"]);
        record(project, "read x <start
            mark begin/kind=test/id=A; cat a; mark end/kind=test/id=A/outcome=passed
            mark begin/kind=test/id=B; cat b; mark end/kind=test/id=B/outcome=skipped; read x <last");
        assert_eq!(outcomes(project), ["A passed", "B skipped"]);
        assert_eq!(project.who("start"), ["A", "B"]);
        assert_eq!((project.who("a"), project.who_owns("a")), (vec!["A".into(), "B".into()], vec!["A".into()]));
        assert_eq!(project.who("b"), ["B"]);
        assert!(project.who("last").is_empty());
    }

    fn a_fixture_is_kept_apart_from_the_tests_that_use_it(project) {
        project.files(&["seed"]);
        record(project, "mark begin/kind=test/id=A
            mark begin/kind=fixture/id=db; cat seed; mark end/kind=fixture/id=db
            mark end/kind=test/id=A/outcome=passed
            mark begin/kind=test/id=B; mark use/kind=fixture/id=db; mark end/kind=test/id=B/outcome=passed");
        for test in ["A", "B"] {
            let manifest = project.manifest(test);
            let seed = manifest["files"].as_array().unwrap().iter().find(|f| f["path"] == "seed");
            assert_eq!(seed.unwrap()["through"], "fixture");
        }
    }

    fn a_scan_hides_listings_but_not_reads_or_later_listings(project) {
        project.files(&["tests/a", "other/b"]);
        record(project, r#"mark "scan/folder=$(echo $PWD/tests | sed 's,/,%2F,g')"
            echo tests/* other/*; read x <tests/a; mark end-scan
            mark begin/kind=test/id=A; mark end/kind=test/id=A/outcome=passed
            mark begin/kind=test/id=B; echo tests/*; mark end/kind=test/id=B/outcome=passed"#);
        let files = accesses(&project.manifest("A"));
        assert_eq!((files.get("tests"), &*files["tests/a"]), (None, "read"));
        assert!(files["other"].contains("list"));
        assert!(project.own("B").contains("list tests"));
    }

    fn a_unit_tells_two_tests_with_one_id_apart(project) {
        project.files(&["a"]);
        record(project, "for unit in x y; do
            mark begin/kind=test/unit=$unit/id=t; cat a; mark end/kind=test/unit=$unit/id=t/outcome=passed
        done");
        assert_eq!(project.who("a"), ["x t", "y t"]);
    }

    fn a_test_that_never_ends_has_not_passed(project) {
        record(project, "mark begin/kind=test/id=A");
        assert_eq!(outcomes(project), ["A unknown"]);
    }

    fn a_malformed_marker_is_reported_once_and_is_a_gap(project) {
        let ran = record(project, "mark begin/kind=test/id=A; mark end/kind=test/id=A/outcome=passed
            mark begin/kind=test/id=B; mark start/id=x; mark end/kind=test/id=other
            mark end/kind=test/id=B/outcome=passed");
        let ran = ran.says("malformed marker /dev/null/rtrace/1/start/id=x: the verb is unknown");
        assert_eq!(ran.stderr.matches("malformed marker").count(), 1);
        assert!(project.gaps("A").is_empty());
        assert!(project.gaps("B").contains(&"malformed-marker".into()));
    }
}
