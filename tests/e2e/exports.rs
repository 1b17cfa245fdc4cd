//! `rtrace export`, read by the programs that it is for.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::published::{AWKWARD, assert_valid, awkward_project, example};
use crate::sandbox::{Ran, Sandbox};

const FORMATS: [&str; 6] = ["jsonl", "normalized", "csv", "impact-map", "depfile", "teamscale"];
const MAKES_A_GAP: &str = "sh -c '! test -e /dev/null/rtrace/nonsense'";

#[track_caller]
fn export(project: &Sandbox, format: &str) -> Ran {
    project.rtrace(&["export", "--format", format]).exits(0)
}

#[test]
fn the_impact_map_is_sorted_and_the_same_for_another_run() {
    let project = Sandbox::new();
    project.files(&["#a", "b\nc", "common", "idle"]).commit().files(&["untracked"]);
    let tests = [
        "rtrace case '*' -- cat common untracked ./#a",
        "rtrace case 50% -- cat common 'b\nc' ./#a",
        "rtrace case bad -- cat common missing || :",
    ];
    let expected = "# rtrace impact map 1\n*\n\tdefault\tbad\n%23a\n\tdefault\t%2A\n\tdefault\t50%25\n\
                    b%0Ac\n\tdefault\t50%25\ncommon\n\tdefault\t*\n";
    for order in [[0, 1, 2], [2, 1, 0]] {
        project.record(&order.map(|test| tests[test]).join("\n"));
        assert_eq!(export(&project, "impact-map").stdout, expected);
    }
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_disk_is_not() {
    let project = awkward_project();
    let exports = FORMATS.map(|format| vec!["export", "--format", format]);
    for arguments in exports.into_iter().chain([vec!["unused"], vec!["report", "-o", "-"]]) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::of(project.command("rtrace").args(&arguments).stdout(writer)).exits(0);
        assert_eq!(ran.stderr, "", "{arguments:?}");
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        Ran::of(project.command("rtrace").args(&arguments).stdout(full)).exits(2).says("No space");
    }
}

#[test]
fn an_unknown_test_gets_a_near_match_and_a_stray_flag_is_refused() {
    let project = Sandbox::new();
    project.record("rtrace case test_parser -- true");
    project.rtrace(&["export", "test_parsr"]).exits(2).says("Did you mean test_parser?");
    project.rtrace(&["export", "--target", "x"]).exits(2).says("--format depfile");
    project.rtrace(&["export", "--format", "depfile", "--target", "a=b"]).exits(2).says("a=b");
}

mod with_tools {
    use super::*;

    /// Has every kind of state that an export can hold.
    fn varied_project() -> Sandbox {
        let project = awkward_project();
        project.write("d/three", "1\n2\n3").script("tool", "cat d/three").sh("ln -s tool link");
        project.commit().sh(r"cp /bin/true program; : > $(printf '\377')");
        project.record(&format!(
            r"rtrace case varied -- sh -c './link; ./program; ls . d; test -s settings; cat missing; echo > made'
              rtrace case $(printf 'user\377') -- cat made $(printf '\377')
              rtrace case gap -- {MAKES_A_GAP}; rtrace case failing -- false || :"
        ));
        project
    }

    #[test]
    fn json_exports_match_their_schemas() {
        let project = varied_project();
        for format in ["jsonl", "normalized"] {
            let lines = project.rtrace(&["export", "--all", "--format", format]).exits(0).lines();
            let values: Vec<Value> =
                lines.iter().map(|l| serde_json::from_str(l).unwrap()).collect();
            assert_valid(&project, format, &values);
        }
        let coverage = export(&project, "teamscale").json();
        let test = |name: &str| {
            coverage["tests"].as_array().unwrap().iter().find(|t| t["uniformPath"] == name).unwrap()
        };
        let files = |name, lines| json!([{"fileName": name, "coveredLines": lines}]);
        let expected = json!([
            {"path": "", "files": files("tool", "1-2")},
            {"path": "d", "files": files("three", "1-3")},
        ]);
        assert_eq!(test("varied")["paths"], expected);
        assert_eq!(test("failing")["result"], "FAILURE");
        assert_valid(&project, "teamscale", std::slice::from_ref(&coverage));
    }

    #[test]
    fn duckdb_reads_the_same_manifests_from_three_formats() {
        let project = varied_project();
        project.sh("for f in jsonl csv; do rtrace export --format $f > ../tests.$f; done
                    rtrace export --format normalized > ../normalized.jsonl");
        let query = |sql: &str| -> BTreeSet<(String, String)> {
            let script =
                "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
            let mut python = project.command("python3");
            let ran = Ran::of(python.args(["-c", script, sql]).current_dir(project.folder.path()));
            serde_json::from_str(&ran.exits(0).stdout).unwrap()
        };
        let pairs = query("SELECT id, unnest(files).path FROM 'tests.jsonl'");
        for name in AWKWARD {
            assert!(pairs.contains(&(name.into(), format!("data/{name}"))), "{name}");
            assert!(pairs.contains(&(name.into(), "settings".into())), "{name}");
        }
        assert_eq!(query(&example("exports.md", "sql")), pairs);
        let plain =
            "SELECT regexp_replace(id, '^''', ''), path FROM 'tests.csv' WHERE path IS NOT NULL";
        assert_eq!(query(plain), pairs);
        let guarded = query("SELECT DISTINCT id, outcome FROM 'tests.csv' WHERE id LIKE '%SUM%'");
        assert_eq!(guarded, [("'=SUM(1,2)".into(), "passed".into())].into());
        assert_eq!(
            export(&project, "normalized").stdout.matches(r#""settings","access":"read""#).count(),
            1
        );
    }

    /// Runs the manual's recipe, in which `check-tax` leaves a mark each time that it runs.
    fn reruns_only_when_needed(tool: &str, file: &str) {
        let project = Sandbox::new();
        let inputs = ["d/plain", "d/a b", "d/$x#1", "d/c:d", "d/é,{1}!@+"];
        project.files(&inputs).files(&["other"]).write(file, example("exports.md", tool));
        project.script("check-tax", "echo >> ../marks; cat d/*");
        // File times are coarse, so everything starts out old.
        let age = "find . -exec touch -d 2001-01-01 {} +";
        let runs = || {
            project.sh(&format!("rm -f ../marks; {tool} tax.ok"));
            project.root.join("../marks").exists()
        };
        project.sh(age);
        assert!(runs());
        assert!(!runs());
        let set_time = |path: &str, time| {
            Ran::of(project.command("touch").args(["-d", time, path])).exits(0);
        };
        set_time("other", "tomorrow");
        assert!(!runs());
        for input in inputs {
            set_time(input, "tomorrow");
            assert!(runs(), "{input}");
            set_time(input, "2001-01-01");
            assert!(!runs(), "{input}");
        }
        project.sh("rm d/plain; touch -d 2001-01-01 d");
        assert!(runs());
        assert!(!runs());
        project.files(&["d/50%=$(touch hit)"]);
        set_time("d", "tomorrow");
        assert!(runs());
        project.sh("touch -d 2001-01-01 d d/*");
        assert!(runs(), "a path that the syntax cannot hold");
        assert!(!project.root.join("hit").exists());
    }

    #[test]
    fn make_reruns_a_test_only_when_needed() {
        reruns_only_when_needed("make", "Makefile");
    }

    #[test]
    fn ninja_reruns_a_test_only_when_needed() {
        reruns_only_when_needed("ninja", "build.ninja");
    }

    #[test]
    fn make_always_runs_a_test_that_failed_or_has_a_gap() {
        let project = Sandbox::new();
        project
            .files(&["a"])
            .write("Makefile", "include tests.d\n%.passed:\n\t@echo $@; touch $@\n");
        project.record(&format!(
            "rtrace case 'x::$y[1]' -- cat a; rtrace case bad -- false || :; rtrace case gap -- {MAKES_A_GAP}"
        ));
        project.sh("rtrace export --format depfile > tests.d");
        let stamps = ["bad.passed", "gap.passed", "x+3A+3A+24y+5B1+5D.passed"];
        let make = || project.sh(&format!("make -s {}", stamps.join(" "))).lines();
        assert_eq!(make(), stamps);
        assert_eq!(make(), stamps[..2]);
    }

    #[test]
    fn the_manuals_selector_skips_only_what_is_unchanged() {
        let selector = example("exports.md", "python");
        assert!(selector.lines().count() <= 30);
        let project = Sandbox::new();
        project.files(&["read", "seen", "d/a", "source", "twin"]).script("tool", ":");
        project.write("../skip.py", selector).sh("ln -s twin link");
        project.commit().sh("cp /bin/true program");
        project.record(&format!(
            "t() {{ n=$1; shift; rtrace case $n -- \"$@\" || :; }}
             t read cat read; t stat test -s seen; t list ls d; t absent test ! -e new; t exec ./tool
             t link cat link; t origin sh -c 'cat source > made; cat made'
             t compiled ./program; t failed false; t gap {MAKES_A_GAP}"
        ));
        let skipped = || project.sh("rtrace export --all | python3 ../skip.py").lines();
        let mut expected = vec!["absent", "exec", "link", "list", "origin", "read", "stat"];
        project.sh("rm made");
        assert_eq!(skipped(), expected);
        for (change, test) in [
            ("echo x >> read", "read"),
            ("rm seen", "stat"),
            (": > d/b", "list"),
            (": > new", "absent"),
            ("chmod -x tool", "exec"),
            ("ln -sf ./twin link", "link"),
            ("echo x >> source", "origin"),
        ] {
            let cut = project.try_sh("(rtrace export; echo '{') | python3 ../skip.py").exits(1);
            assert_eq!(cut.stdout, "");
            project.sh(change);
            expected.retain(|name| *name != test);
            assert_eq!(skipped(), expected, "{change}");
        }
    }
}
