//! What the Python and Node plugins report, and what they leave as it was.

use crate::sandbox::{Ran, Sandbox};

mod with_tools {
    mod caches;
    mod errors;
    mod javascript;
    mod needs;
    mod packages;
    mod variables;
    mod whole_suite;
}

/// The newest pytest, with only the plugins that `-p` names.
const PYTEST: &str = "$TOOLS/pytest-plugins/bin/python -m pytest -q --disable-plugin-autoload";
const NEW_NODE: &str = "$TOOLS/node-26/bin/node";
const JEST: &str = "jest --cacheDirectory ../cache";
/// With [`settings`], this makes Jest use workers however few and quick the tests are.
const WORKERS: &str = "-w2";

/// A `jest.config.js` with these settings for Jest, each followed by a comma.
fn settings(more: &str) -> String {
    format!(
        "const isSerial = process.argv.includes('-i');
         module.exports = {{ {more} ...(isSerial ? {{}} : {{ workerIdleMemoryLimit: '4GB' }}) }};"
    )
}

/// A committed project of these files, each less the indentation of its first line.
fn project(files: &[(&str, &str)]) -> Sandbox {
    let project = Sandbox::new();
    project
        .write(".gitignore", "__pycache__/\n.coverage*\ncoverage/\n.nyc_output/\nnode_modules\n");
    for (path, text) in files {
        let text = text.trim_start_matches('\n');
        let indent = text.len() - text.trim_start_matches(' ').len();
        let lines = text.lines().map(|line| match line.get(..indent).map(str::trim) {
            Some("") => format!("{}\n", &line[indent..]),
            _ => format!("{}\n", line.trim_start()),
        });
        project.write(path, lines.collect::<String>());
    }
    project.commit();
    project
}

#[track_caller]
fn record(project: &Sandbox, command: &str) -> Ran {
    project.sh(&format!("rtrace run --replace -- {command}"))
}

fn select(project: &Sandbox, command: &str) -> Ran {
    project.try_sh(&format!("rtrace select -- {command}"))
}

/// The tests that are selected with these variables set, with spaces between them.
#[track_caller]
fn selected_with(project: &Sandbox, variables: &str) -> String {
    project.sh(&format!("{variables} rtrace select")).lines().join(" ")
}

#[track_caller]
fn prints(ran: Ran, text: &str) -> Ran {
    assert!(ran.stdout.contains(text), "no {text:?} in:\n{}\n{}", ran.stdout, ran.stderr);
    ran
}
