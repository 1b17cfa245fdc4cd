//! `--order`, `--budget`, `--on-first-failure` and `learn`.

use serde_json::Value;

use crate::sandbox::Sandbox;

/// Each test is named for the files that it reads, less `core`, which all read. All take as long.
fn suite(tests: &[&str]) -> Sandbox {
    let project = Sandbox::new();
    project.files(&["core", "a", "b", "c", "d"]).write("check", "sleep 0.2; ! grep -q bad \"$@\"");
    let line = |id: &&str| format!("rtrace case {id} -- sh check core {}\n", id.replace('+', " "));
    project.suite(&String::from_iter(tests.iter().map(line)));
    project
}

fn learn(project: &Sandbox, changed: &str, passed: &[&str], failed: &[&str]) {
    let cases = |ids: &[&str], inner| {
        String::from_iter(ids.iter().map(|id| format!("<testcase name='{id}'>{inner}</testcase>")))
    };
    let time = format!("{:?}", std::time::Instant::now());
    project.write(
        "../run.xml",
        format!(
            "<testsuite name='{time}'>{}{}</testsuite>",
            cases(passed, ""),
            cases(failed, "<failure/>")
        ),
    );
    project.rtrace(&["learn", "../run.xml", "--changed", changed]).exits(0);
}

fn risks(project: &Sandbox, changed: &str) -> Vec<Value> {
    let answer =
        project.sh(&format!("rtrace select --order risk --format json --changed {changed}"));
    answer.json()["selected"].as_array().unwrap().clone()
}

fn grounds(project: &Sandbox, changed: &str, id: &str) -> Value {
    risks(project, changed).iter().find(|test| test["id"] == id).unwrap()["grounds"].clone()
}

#[test]
fn coverage_takes_what_changed_first_and_then_what_is_new() {
    let project = suite(&["a", "a+b+c", "b+c", "d"]);
    let order = project.selected(&["--order", "coverage", "--changed", "core", "a", "b"]);
    assert_eq!(order[..2], ["a+b+c", "d"]);
}

#[test]
fn a_test_with_no_history_borrows_from_those_with_a_like_manifest() {
    let project = suite(&["a", "a+b", "c", "c+d"]);
    (0..5).for_each(|_| learn(&project, "core", &["c"], &["a"]));
    let order = risks(&project, "core");
    assert_eq!([&order[0]["id"], &order[1]["id"]], ["a", "a+b"]);
    assert_eq!(
        (&order[0]["grounds"]["runs"], &order[0]["grounds"]["failures"]),
        (&5.into(), &5.into())
    );
    assert_eq!(order[1]["grounds"]["similar_by"], "manifest");
    assert!(order[1]["score"].as_f64().unwrap() > 2.0 * order[2]["score"].as_f64().unwrap());
}

#[test]
fn a_test_borrows_from_those_that_failed_with_it() {
    let project = suite(&["a+b", "a+c", "a+d"]);
    learn(&project, "a", &["a+d"], &["a+b", "a+c"]);
    (0..5).for_each(|_| learn(&project, "core", &[], &["a+b"]));
    let [alike, other] = ["a+c", "a+d"].map(|id| grounds(&project, "core", id));
    assert_eq!(alike["similar_by"], "history");
    assert!(
        alike["chance"].as_f64().unwrap() > 2.0 * other["chance"].as_f64().unwrap(),
        "{alike} {other}"
    );
}

#[test]
fn a_flaky_test_comes_last_however_often_it_fails() {
    let project = suite(&["a", "b"]);
    (0..5).for_each(|_| learn(&project, "core", &["b"], &["a"]));
    learn(&project, "b", &["a", "b"], &[]);
    assert_eq!(risks(&project, "core")[0]["id"], "a");
    learn(&project, "b", &["b"], &["a"]);
    let order = risks(&project, "core");
    assert_eq!((&order[1]["id"], &order[1]["grounds"]["flaky"]), (&"a".into(), &true.into()));
}

#[test]
fn every_way_to_run_teaches_and_merging_keeps_it() {
    let project = suite(&["a"]);
    project.write("a", "bad");
    for way in ["select", "validate", "run"] {
        project.try_sh(&format!("rtrace {way} -- sh -e run.sh"));
    }
    project.sh("cp .rtrace/index ../copy; rtrace merge ../copy .rtrace/index -o .rtrace/index");
    assert_eq!(grounds(&project, "a", "a")["failures"], 3);
}

#[test]
fn a_budget_takes_the_best_that_fit_and_names_the_rest() {
    let project = suite(&["a", "b"]);
    learn(&project, "core", &["a"], &["b"]);
    let seconds = |id| project.manifest(id)["seconds"].as_f64().unwrap();
    let budget = format!("--budget={:.0}ms", 1000.0 * (seconds("b") + seconds("a") / 2.0));
    project.write("core", "2");
    project
        .sh(&format!("rtrace select {budget} -- sh -e run.sh"))
        .says("leaves out 1 affected test")
        .says("skipped a");
    let answer = project.sh(&format!("rtrace select {budget} --format json")).json();
    assert_eq!(
        (&answer["left_out"][0]["id"], &answer["skipped"]),
        (&"a".into(), &Value::Array(Vec::new()))
    );
    project.rtrace(&["select", "--budget", "10"]).exits(2).says("10m");
}

#[test]
fn the_alarm_rings_once_while_the_run_goes_on() {
    let project = Sandbox::new();
    project.write(
        "run.sh",
        "rtrace case '$(x) one' -- false; rtrace case two -- false
         timeout 60 sh -c 'until test -s ../rang; do sleep 0.05; done'",
    );
    for way in ["run", "select", "validate"] {
        let alarm = "echo \"$RTRACE_FAILED_TEST\" >> ../rang; echo noise; exit 3";
        let ran = project.rtrace(&[way, "--on-first-failure", alarm, "--", "sh", "run.sh"]);
        assert_eq!(ran.exits(0).says("noise").stdout, "", "{way}");
        assert_eq!(project.sh("cat ../rang; rm ../rang").lines(), ["$(x) one"]);
    }
}

#[test]
fn a_bad_report_leaves_the_history_as_it_was() {
    let project = suite(&["a"]);
    let before = std::fs::read(project.root.join(".rtrace/index")).unwrap();
    project.write("good", "<testsuite><testcase name='a'/><testcase name='z'/></testsuite>");
    project.write("cut", "<testsuite><testcase name='a'/>").sh("truncate -s 100G huge");
    project.write("entity", "<!DOCTYPE a [<!ENTITY b SYSTEM 'core'>]><testsuite/>");
    for (file, why) in [
        ("cut", "ends in the middle"),
        ("huge", "256 MiB"),
        ("entity", "DOCTYPE"),
        ("gone", "gone"),
    ] {
        project.rtrace(&["learn", "good", file, "--changed", "a"]).exits(2).says(why);
    }
    project.write("other", "<testsuite><testcase name='z'/></testsuite>");
    project.rtrace(&["learn", "other", "--changed", "a"]).exits(2).says("none of these tests: z");
    assert_eq!(std::fs::read(project.root.join(".rtrace/index")).unwrap(), before);

    project.sh("rm huge; echo >> a");
    for _ in 0..2 {
        project
            .commit()
            .sh("rtrace learn good --diff HEAD~..HEAD; git reset -q HEAD~")
            .says("left out 1 test");
    }
    assert_eq!(grounds(&project, "a", "a")["runs"], 1);
}

mod with_tools {
    use super::*;
    use crate::conformance::java::JARS;

    /// With no history the quickest come first. Each test prints `@` and its name.
    fn order(project: &Sandbox, command: &str) -> String {
        project.write("rtrace.toml", "always-run = ['*']\n").commit();
        project.sh(&format!("rtrace run -- {command}"));
        let output = project.sh(&format!("rtrace select --order risk -- {command}")).stdout;
        output.split('@').skip(1).map(|rest| &rest[..1]).collect()
    }

    #[test]
    fn python_takes_the_order_and_keeps_its_fixtures_whole() {
        let module = |tests: [(&str, f64); 2]| {
            let test = |(name, seconds)| {
                format!("    def test_{name}(self): time.sleep({seconds}); log('{name}')\n")
            };
            format!(
                "import time, unittest\ndef log(text): print('@' + text)\n\
                 def setUpModule(): log('+')\nclass Case(unittest.TestCase):\n{}",
                tests.map(test).concat()
            )
        };
        for runner in ["pytest -qs", "unittest"] {
            let project = Sandbox::new();
            project.write("test_1.py", module([("a", 0.9), ("b", 0.3)]));
            project.write("test_2.py", module([("c", 0.6), ("d", 0.0)]));
            assert_eq!(order(&project, &format!("python3 -m {runner}")), "+dc+ba", "{runner}");
        }
    }

    #[test]
    fn a_test_stays_after_the_one_that_writes_for_it() {
        let project = Sandbox::new();
        project.write(
            "test_it.py",
            "import time\ndef log(text): print('@' + text)\n\
             def test_a(): time.sleep(0.3); open('made', 'w').close(); log('a')\n\
             def test_b(): open('made').close(); log('b')\n",
        );
        assert_eq!(order(&project, "python3 -m pytest -qs"), "ab");
    }

    #[test]
    fn jest_takes_the_order() {
        let project = Sandbox::new();
        for (name, wait) in [("a", 4000), ("b", 0)] {
            let test = format!(
                "test('it', async () => {{ await new Promise((go) => setTimeout(go, {wait}));
                 process.stdout.write('@{name}'); }});"
            );
            project.write(format!("{name}.test.js"), test).write("package.json", "{}");
        }
        assert_eq!(order(&project, "jest -i --cacheDirectory ../cache"), "ba");
    }

    #[test]
    fn junit_takes_the_order_and_keeps_its_classes_whole() {
        let project = Sandbox::new();
        for (class, tests) in [("A", [("a", 1200), ("b", 400)]), ("B", [("c", 800), ("d", 0)])] {
            let test = |(name, wait)| {
                format!(
                    "@org.junit.jupiter.api.Test void {name}() throws Exception {{ Thread.sleep({wait});
                     System.out.print(\"@{name}\"); }}"
                )
            };
            project.write(
                format!("{class}.java"),
                format!("class {class} {{ {} }}", tests.map(test).concat()),
            );
        }
        let jars =
            String::from_iter(JARS.split(' ').map(|name| format!(":/usr/share/java/{name}.jar")));
        project.write(".gitignore", "out").sh(&format!("javac -d out -cp {jars} *.java"));
        let command =
            format!("java -cp out{jars} org.junit.platform.console.ConsoleLauncher -c A -c B");
        assert_eq!(order(&project, &command), "dcba");
    }

    #[test]
    fn ctest_rings_the_alarm_before_its_last_test_ends() {
        let project = Sandbox::new();
        project.write("wait", "until test -s ../rang; do sleep 0.05; done");
        project.write("CTestTestfile.cmake", "add_test(a /bin/false)\nadd_test(b /bin/sh wait)\n");
        let ran = project.try_sh("rtrace select --on-first-failure 'echo $RTRACE_FAILED_TEST > ../rang' -- ctest --timeout 60");
        assert!(ran.stdout.contains("1 tests failed out of 2"), "{}", ran.stdout);
        assert_eq!(project.sh("cat ../rang").lines(), ["ctest a"]);
    }
}
