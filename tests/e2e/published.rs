//! The manual's examples and schemas, so that tests run the very text that people read.

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox, repository};

/// IDs and file names that mean something in some format.
pub const AWKWARD: [&str; 7] = [
    "<img src=x onerror=document.title='hit'><!--<script>",
    "=SUM(1,2)",
    "'quoted\" twice",
    "two\nlines",
    "$(touch hit) #1",
    "50%&a=b+c",
    "café",
];

/// A committed project with a test for each awkward name, which reads `data/NAME`.
pub fn awkward_project() -> Sandbox {
    let project = Sandbox::new();
    AWKWARD.iter().for_each(|name| _ = project.write(format!("data/{name}"), name));
    project.files(&["settings", "data/dead"]).commit();
    let script = r#"read x < settings; for n; do RTRACE_TEST="$n" cat "data/$n"; done"#;
    project.rtrace(&[&["run", "--", "sh", "-ec", script, "sh"][..], &AWKWARD].concat()).exits(0);
    project
}

/// The first block of code in a language on a page.
pub fn example(page: &str, language: &str) -> String {
    let text = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let (_, rest) = text.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.into()
}

/// Checks values against a published schema, which must also name every field that they have.
#[track_caller]
pub fn assert_valid(project: &Sandbox, schema: &str, values: &[Value]) {
    const CHECK: &str = "
import json, sys, jsonschema
strict = lambda part: part | {'additionalProperties': False} if 'required' in part else part
schema = json.load(open(sys.argv[1]), object_hook=strict)
jsonschema.Draft202012Validator.check_schema(schema)
for value in json.load(open('../values.json')):
    jsonschema.Draft202012Validator(schema).validate(value)";
    assert!(!values.is_empty());
    project.write("../values.json", serde_json::to_vec(values).unwrap());
    let schema = repository().join(format!("docs/schemas/{schema}.json"));
    Ran::of(project.command("python3").args(["-c", CHECK]).arg(schema)).exits(0);
}
