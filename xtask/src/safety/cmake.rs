//! cJSON, built with CMake and run by CTest, as a subject.

use std::path::Path;

use anyhow::Result;

use super::subject::{Run, Subject, tracked};
use crate::suites::CJSON;

pub fn fetch(optimisation: &str, parent: &Path) -> Result<Subject> {
    let root = CJSON.unpack(&parent.join(optimisation))?;
    let mut files = tracked(&root, &[])?;
    // Unity's own tests and examples are not built.
    files.retain(|file| !file.starts_with("tests/unity/") || file.starts_with("tests/unity/src/"));
    Ok(Subject {
        title: format!("cjson-1.7.15-{optimisation}"),
        files,
        root,
        build: CJSON.command(&["build", &format!("-{optimisation}")]),
        command: CJSON.command(&["test"]),
        forget_build: String::new(),
        limits: &["--cpu=20", "--data=2000000000"],
        parse: |output, _| parse_ctest(output),
        is_python: false,
        has_testmon: false,
    })
}

/// A line is such as ` 3/22 Test  #3: parse_number .....   Passed    0.00 sec`.
fn parse_ctest(output: &str) -> Run {
    let results = output.lines().filter(|line| line.contains(" Test ") && line.ends_with(" sec"));
    let verdicts = results.filter_map(|line| {
        let (name, verdict) = line.split_once(": ")?.1.split_once(' ')?;
        Some((format!("ctest {name}"), !verdict.contains(" Passed ")))
    });
    Run { failed: verdicts.collect(), ..Run::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_is_a_failure() {
        let run = parse_ctest(
            " 1/2 Test  #1: a ....   Passed    0.00 sec\n    Start  2: b\n \
             2/2 Test  #2: b ....***Exception: SegFault  0.01 sec\n",
        );
        assert_eq!(run.failed, [("ctest a".into(), false), ("ctest b".into(), true)].into());
    }
}
