//! What has been released keeps working: `tests/released/` has an index of each format version with
//! its answers, the help, and the schemas.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sandbox::{Sandbox, repository};

/// Each with the file of its answer. None looks at the tree.
const QUESTIONS: [(&str, &str); 7] = [
    ("export --format jsonl", "export.jsonl"),
    ("export --format normalized", "normalized.jsonl"),
    ("export --format teamscale", "teamscale.json"),
    ("show --format json", "show.json"),
    ("select --format json --order risk --changed $ALL", "select.json"),
    ("export --format csv", "export.csv"),
    ("export --format impact-map", "impact-map.txt"),
];

/// These come from the model of risk, which may improve, and not from the index alone.
const ESTIMATES: [&str; 3] = ["score", "chance", "borrowed"];

fn released() -> PathBuf {
    repository().join("tests/released")
}

/// With `RTRACE_RELEASE=1`, a file that is missing is written.
fn expected(file: &Path, now: &str) -> String {
    if std::env::var_os("RTRACE_RELEASE").is_some() && !file.exists() {
        fs::write(file, now).unwrap();
    }
    fs::read_to_string(file).unwrap()
}

/// Whether `now` has all that `then` had. With `grows`, its lists may have more too.
fn keeps(then: &Value, now: &Value, grows: bool) -> bool {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then.iter().all(|(key, value)| {
            let is_estimate = value.is_number() && ESTIMATES.contains(&key.as_str());
            let is_kept = |it: &Value| is_estimate && it.is_number() || keeps(value, it, grows);
            key == "description" || now.get(key).is_some_and(is_kept)
        }),
        (Value::Array(then), Value::Array(now)) if grows => {
            then.iter().all(|value| now.iter().any(|it| keeps(value, it, grows)))
        }
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(a, b)| keeps(a, b, grows))
        }
        _ => then == now,
    }
}

fn values(text: &str) -> Value {
    let value = |mut value: Value| {
        // Their order follows from the estimates.
        let selected = value.get_mut("selected").and_then(Value::as_array_mut);
        selected.into_iter().for_each(|tests| tests.sort_by_key(|it| it["id"].to_string()));
        value
    };
    serde_json::Deserializer::from_str(text).into_iter().map(Result::unwrap).map(value).collect()
}

#[test]
fn a_released_index_gives_the_same_answers() {
    let (project, folder) = (Sandbox::new(), released().join("format-1"));
    project.files(&["tax.py", "main.c", "rates.csv"]);
    project.sh(&format!("mkdir .rtrace; cp '{}/index' .rtrace", folder.display()));
    for _before_and_after_a_rewrite in 0..2 {
        for (question, answer) in QUESTIONS {
            let now =
                project.sh(&format!("ALL='tax.py main.c rates.csv'; rtrace {question}")).stdout;
            let then = expected(&folder.join(answer), &now);
            let is_kept = match answer.contains(".json") {
                true => keeps(&values(&then), &values(&now), false),
                false => then == now,
            };
            assert!(is_kept, "`rtrace {question}` gave\n{now}\nand had given\n{then}");
        }
        project.sh("rtrace merge .rtrace/index -o .rtrace/index");
    }
}

#[test]
fn the_schemas_only_grow() {
    let files = Vec::from_iter(fs::read_dir(released().join("schemas")).unwrap().flatten());
    assert!(!files.is_empty());
    for file in files {
        let now = repository().join("docs/schemas").join(file.file_name());
        let [then, now] = [file.path(), now].map(|it| values(&fs::read_to_string(it).unwrap()));
        assert!(keeps(&then, &now, true), "{:?} has lost something", file.file_name());
    }
}

#[test]
fn the_help_is_as_released() {
    let project = Sandbox::new();
    let all = "unset RTRACE_BACKEND; rtrace -h
        for command in $(rtrace -h | sed -n '/^Commands/,/^$/s/^  \\([a-z]\\+\\).*/\\1/p'); do
            test $command = help || { echo; rtrace $command -h; }
        done";
    let now = project.sh(all).stdout;
    let then = expected(&released().join("help.txt"), &now);
    assert_eq!(now, then, "if nothing is gone, delete help.txt and run this with RTRACE_RELEASE=1");
}
