//! The rules of `docs/selection.md` and `docs/narrowing.md`, as tables on made-up graphs.

mod accesses;
mod configuration;
mod made_up;
mod origins;
mod pieces;
mod scopes;
mod surroundings;

use std::path::Path;
use std::process::Command;

use bstr::BString;
use rtrace_model::{Graph, Project};
use rtrace_selector::config::Config;
use rtrace_selector::select::{Changes, Question, ReasonCode, select};

/// For each row: `tree` makes the files, `graph` is [recorded](made_up) of them, and the row's change
/// must then select the row's tests.
///
/// A change is a line of `sh` that may end in `select FLAGS`. A test stands as its ID, followed by
/// the code of its first reason unless that is `changed`.
#[track_caller]
fn check(tree: &str, graph: &str, rows: &[(&str, &str)]) {
    let mut wrong = String::new();
    for (change, expected) in rows {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("project");
        std::fs::create_dir(&root).unwrap();
        let project = Project { home: None, ..Project::at(&root).unwrap() };
        sh(&root, tree);
        let graph = made_up::record(&project, graph, &folder.path().join("index"));
        let (line, flags) = change.split_once("select ").unwrap_or((change, ""));
        sh(&root, line);
        let selected = selected(&project, graph, flags);
        if selected != *expected {
            wrong += &format!("\n`{change}` selects {selected:?}, and should select {expected:?}");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

/// The line can call `commit`.
fn sh(root: &Path, line: &str) {
    let commit = "commit() {
        git init -q; git add -A; git -c user.name=a -c user.email=a@example.invalid commit -qm a
    }";
    let mut sh = Command::new("sh");
    sh.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let status = sh.args(["-ec", &format!("{commit}\n{line}")]).current_dir(root).status();
    assert!(status.unwrap().success(), "{line}");
}

fn selected(project: &Project, mut graph: Graph, flags: &str) -> String {
    let has = |flag| flags.split(' ').any(|word| word == flag);
    let value = |flag| flags.split(' ').skip_while(|word| *word != flag).nth(1);
    let changes = match (value("--changed"), value("--diff")) {
        (Some(path), _) => Changes::paths(project, [path.into()]),
        (_, Some(range)) => Changes::diff(project, range).unwrap(),
        _ => Changes::working_tree(),
    };
    if has("--cautious") {
        graph.distrust_evidence();
    }
    // A made-up recording has none of this process's variables.
    let own = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    let ignored = Vec::from_iter(own.chain(["IGNORED_*".into()]));
    let ignore_environment = serde_json::from_value(ignored.into()).unwrap();
    let context = value("--").map(|command| ("command".to_owned(), BString::from(command)));
    let question = Question {
        project,
        config: &Config { ignore_environment, ..Config::read(&project.root).unwrap() },
        changes: &changes,
        context: context.as_slice(),
        environment: true,
        built: has("--built"),
        cautious: has("--cautious"),
        ignore_outside: value("--outside") == Some("ignore"),
        conventions: rtrace_ecosystems::conventions(),
        all_reasons: false,
    };
    let verdicts = graph.tests.iter().zip(select(&graph, question).0);
    let words = verdicts.filter_map(|(test, reasons)| {
        Some(match reasons.first()?.code {
            ReasonCode::Changed => test.name.id.to_string(),
            code => format!("{}:{}", test.name.id, serde_json::json!(code).as_str()?),
        })
    });
    Vec::from_iter(words).join(" ")
}
