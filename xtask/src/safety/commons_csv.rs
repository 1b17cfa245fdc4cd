//! Commons CSV, run from a JAR by JUnit's console launcher, as a subject.

use std::path::Path;

use anyhow::Result;

use super::subject::{Run, Subject, tracked};
use crate::suites::COMMONS_CSV;

pub fn fetch(parent: &Path) -> Result<Subject> {
    let root = COMMONS_CSV.unpack(parent)?;
    Ok(Subject {
        title: "commons-csv-1.9.0".into(),
        files: tracked(&root, &[])?,
        root,
        build: COMMONS_CSV.command(&["build"]),
        command: COMMONS_CSV.command(&["test"]),
        forget_build: String::new(),
        limits: &["--cpu=60"],
        parse: |output, _| parse_report(output),
        is_python: false,
        has_testmon: false,
    })
}

/// Each case of the XML report gives its unique ID, whose second and third parts name the method.
fn parse_report(report: &str) -> Run {
    let mut run = Run::default();
    for case in report.split("<testcase ").skip(1) {
        let id = case.lines().find_map(|line| line.strip_prefix("unique-id: ")).unwrap_or("");
        let parts = id.split("]/[").filter_map(|part| part.trim_end_matches(']').split_once(':'));
        if let [_, (_, class), (_, method), ..] = Vec::from_iter(parts)[..] {
            let name = format!("{class}#{}", method.trim_end_matches("()"));
            *run.failed.entry(name).or_default() |=
                case.contains("<failure") || case.contains("<error");
        }
    }
    run
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_failed_invocation_fails_the_method() {
        let run = parse_report(
            "<testcase >\nunique-id: [engine:e]/[class:a.B]/[method:c()]\n\
             <testcase ><error/>\nunique-id: [engine:e]/[class:a.B]/[test-template:d(int)]/[x:#1]\n\
             <testcase >\nunique-id: [engine:e]/[class:a.B]/[test-template:d(int)]/[x:#2]\n",
        );
        assert_eq!(run.failed, [("a.B#c".into(), false), ("a.B#d(int)".into(), true)].into());
    }
}
