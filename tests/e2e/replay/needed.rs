//! What counts as needed in a Python suite, the causes of the rest, and fixes that are taken back.

use serde_json::json;

use super::{commits, replay, rows, sh};
use crate::sandbox::Sandbox;

fn shop() -> Sandbox {
    let project = Sandbox::new();
    project.write(".gitignore", "__pycache__\n").write("pytest.ini", "[pytest]\npythonpath = .\n");
    project.write(
        "shop.py",
        "RATE = 20\n\ndef tax(n):\n    return n * RATE\n\ndef double(n):\n    return n * 2\n\n\
         class Cart:\n    \"\"\"Holds things.\"\"\"\n    def size(self):\n        return 0\n",
    );
    project.write(
        "tests/test_shop.py",
        "import shop\n\ndef test_tax():\n    assert shop.tax(0) == 0\n\n\
         def test_double():\n    assert shop.double(2) == 4\n\n\
         def test_cart():\n    assert shop.Cart().size() == 0\n",
    );
    project
}

#[test]
fn only_a_test_that_is_new_or_met_the_change_is_needed() {
    let project = shop();
    commits(
        &project,
        &[
            ("first", ""),
            ("body", "sed -i 's/n \\* 2$/n + 2/' shop.py"),
            ("constant", "sed -i s/20/21/ shop.py"),
            ("signature", "sed -i 's/size(self)/size(self, n=0)/' shop.py"),
            ("import", "sed -i '1i import os  # Note.' shop.py"),
            (
                "method",
                "sed -i s/things/goods/ shop.py; printf '    def idle(self):\\n        pass\\n' >> shop.py",
            ),
            ("test", "printf 'def test_new():\\n    pass\\n' >> tests/test_shop.py"),
            ("settings", "echo 'addopts = -q' >> pytest.ini"),
            ("no import", "echo 'import nothing' >> shop.py"),
        ],
    );
    let report = replay(&project, "--detail functions -- pytest");
    let entries = report["commits"].as_array().unwrap();
    let column = |key: &str| json!(Vec::from_iter(entries.iter().map(|it| &it[key])));
    assert_eq!(column("needed"), json!([1, 1, 1, 0, 0, 1, 0, 0]));
    assert_eq!(column("unclear"), json!([0, 0, 0, 0, 0, 0, 4, 0]));
    assert_eq!(column("touches_source"), json!([true, true, true, true, true, false, false, true]));
    assert_eq!(entries[0]["needed_for"], json!([["it ran double in shop.py, which changed", 1]]));
    assert_eq!(
        (&rows(&report)[0][..], &rows(&report)[7][..]),
        ("body: 3 1 1 0 0", "no import: broken")
    );
    assert_eq!(
        (&report["total"]["suspects"], &report["total_source"]["commits"]),
        (&json!(0), &json!(5))
    );

    let causes = report["causes"].as_array().unwrap();
    let seconds = Vec::from_iter(causes.iter().map(|it| it["seconds"].as_f64().unwrap()));
    assert!(seconds.is_sorted_by(|one, other| one >= other), "{causes:?}");
    let total = |key: &str| report["total"][key].as_f64().unwrap();
    let needless = total("seconds_selected") - total("seconds_needed");
    assert!((seconds.iter().sum::<f64>() - needless).abs() < 1e-9, "{report}");
    let settings = causes.iter().find(|it| it["path"] == "pytest.ini").unwrap();
    assert_eq!((&settings["tests"], &settings["commits"]), (&json!(4), &json!(1)));
}

#[test]
fn a_fix_that_is_taken_back_gives_a_failure_to_catch_or_to_miss() {
    let project = shop();
    let fix = |old: &str, new: &str, check: &str| {
        format!("sed -i 's/{old}/{new}/' shop.py; printf '{check}\\n' >> tests/test_shop.py")
    };
    commits(
        &project,
        &[
            ("first", "echo '# Nothing yet.' > rtrace.toml"),
            ("fix", &fix("20", "21", "def test_rate():\\n    assert shop.tax(1) == 21")),
            ("no test", "sed -i 's/n \\* 2$/n + n/' shop.py"),
            ("feature", &fix("^RATE", "NEW = RATE", "from shop import NEW")),
            ("a wrong exception", "echo 'ignore = [\"shop.py\"]' > rtrace.toml"),
            (
                "hidden fix",
                &fix("n + n", "n + abs(n)", "def test_sign():\\n    assert shop.double(-1) == 0"),
            ),
        ],
    );
    let report = replay(&project, "--revert-fixes -- pytest");
    let reverted = |at: usize| {
        let keys = ["status", "files", "failures", "misses"];
        json!(keys.map(|key| &report["commits"][at]["reverted"][key]))
    };
    assert_eq!(reverted(0), json!(["measured", ["shop.py"], 1, 0]));
    assert_eq!((&reverted(1)[0], &reverted(2)[0]), (&json!(null), &json!("broken")));
    assert_eq!(reverted(4), json!(["measured", ["shop.py"], 1, 1]));
    assert_eq!(report["commits"][4]["missed_tests"][0]["test"], "tests/test_shop.py::test_sign");
    assert_eq!((&report["total"]["failures"], &report["total"]["misses"]), (&json!(2), &json!(1)));
}

#[test]
fn code_from_the_original_checkout_stops_the_replay_with_a_cure() {
    let project = shop();
    commits(
        &project,
        &[
            ("first", "rm pytest.ini; mkdir src; mv shop.py src"),
            ("second", "sed -i s/20/21/ src/shop.py"),
        ],
    );
    sh(&project, "PYTHONPATH=$PWD/src PYTHONDONTWRITEBYTECODE= pytest").exits(0);
    let ran = sh(&project, "PYTHONPATH=$PWD/src rtrace replay -- pytest").exits(2);
    ran.says("load src/shop.py from your original checkout").says("PYTHONPATH=src");
    let ran = sh(&project, "PYTHONPATH=src rtrace replay --format json -- pytest").exits(0);
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    assert_eq!(ran.json()["total"]["tests"], 3);
    let ran = sh(&project, "cp -r src ../copy; PYTHONPATH=$OUTSIDE/copy rtrace replay -- pytest");
    ran.exits(0).says("an installed copy");
}
