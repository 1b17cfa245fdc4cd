//! The subjects that CMake builds and CTest runs.

use std::path::Path;

use anyhow::Result;

use super::subject::{Run, Subject, tracked};
use crate::suites::{self, DebianSuite};

pub struct Project {
    suite: DebianSuite,
    /// Where to change files, as git takes it. The rest is not built.
    paths: &'static [&'static str],
}

pub const CJSON: Project = Project {
    suite: suites::CJSON,
    paths: &[":(exclude,glob)tests/unity/[!s]*", ":(exclude,glob)tests/unity/[!s]*/**"],
};
pub const CPPUTEST: Project = Project {
    suite: suites::CPPUTEST,
    paths: &["include/CppUTest", "src/CppUTest", "src/Platforms/Gcc", "tests/CppUTest"],
};
pub const GFLAGS: Project =
    Project { suite: suites::GFLAGS, paths: &["src", "test", ":!src/windows*", ":!test/nc"] };

pub fn fetch(project: Project, optimisation: &str, parent: &Path) -> Result<Subject> {
    let Project { suite, paths } = project;
    let root = suite.unpack(&parent.join(optimisation))?;
    let name = root.file_name().unwrap_or_default().to_string_lossy().replace('_', "-");
    Ok(Subject {
        title: format!("{name}-{optimisation}"),
        files: tracked(&root, paths)?,
        root,
        build: suite.command(&["build", &format!("-{optimisation}")]),
        command: suite.command(&["test"]),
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
