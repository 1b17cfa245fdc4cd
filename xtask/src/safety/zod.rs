//! A TypeScript suite as a subject: the tests of Zod's third API, which its npm package has.

use std::path::Path;

use anyhow::Result;

use super::subject::{Run, Subject, tracked};
use crate::suites::{self, git, quietly};
use crate::{shell, tools};

const VERSION: &str = "3.25.76";
/// Each change runs the suite, so it has only every so manyth file.
const STRIDE: usize = 3;
const SETTINGS: &str = r#"const alias = { "zod/v3": new URL("src/v3/index.ts", import.meta.url).pathname };
export default { resolve: { alias }, test: { include: ["src/v3/tests/*.test.ts"] } };
"#;

pub fn fetch(parent: &Path) -> Result<Subject> {
    let (title, programs) = (format!("zod-{VERSION}"), tools::node()?);
    std::fs::create_dir_all(suites::downloads())?;
    let archive = suites::downloads().join(format!("{title}.tgz"));
    if !archive.exists() {
        let mut npm = shell::command("npm");
        quietly(npm.current_dir(suites::downloads()).args(["pack", &format!("zod@{VERSION}")]))?;
    }
    let root = suites::import(&archive, parent.join(&title))?;
    if !root.join("vitest.config.js").exists() {
        let tests = tracked(&root, &["src/v3/tests/*.test.ts"])?.into_iter().enumerate();
        let others = Vec::from_iter(tests.filter(|(at, _)| at % STRIDE != 0).map(|it| it.1));
        git(&root, &[vec!["rm", "-q"], others.iter().map(String::as_str).collect()].concat())?;
        std::fs::write(root.join("vitest.config.js"), SETTINGS)?;
        std::fs::write(root.join(".gitignore"), "node_modules\n")?;
        quietly(
            shell::command("cp").arg("-al").arg(programs.join("../../node_modules")).arg(&root),
        )?;
        git(&root, &["add", "--all"])?;
        git(&root, &["commit", "-qm", "Keep some tests"])?;
    }
    let command = "node_modules/.bin/vitest run --pool=vmThreads --reporter=json --silent";
    let files = ["src/v3", ":!src/v3/benchmarks", "package.json", "README.md", "vitest.config.js"];
    Ok(Subject {
        title,
        files: tracked(&root, &files)?,
        root,
        command: command.split(' ').map(String::from).collect(),
        forget_build: String::new(),
        build: Vec::new(),
        limits: &["--cpu=40"],
        parse: |output, _| parse_vitest(output),
        is_python: false,
        has_testmon: false,
    })
}

fn parse_vitest(output: &str) -> Run {
    let report: serde_json::Value = serde_json::from_str(output).unwrap_or_default();
    let verdict = |file: &serde_json::Value| {
        let name = file["name"].as_str()?;
        Some((name[name.find("src/v3/")?..].into(), file["status"] != "passed"))
    };
    let files = report["testResults"].as_array().into_iter().flatten();
    Run { failed: files.filter_map(verdict).collect(), ..Run::default() }
}
