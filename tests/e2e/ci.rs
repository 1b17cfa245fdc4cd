//! The GitHub Action, and the summary that it writes.

use crate::sandbox::{Sandbox, repository};

/// Runs the action's last step as a runner would, and gives the job's summary.
fn act(project: &Sandbox) -> String {
    let action = std::fs::read_to_string(repository().join("action.yml")).unwrap();
    let step = action.lines().filter_map(|line| line.trim().strip_prefix("- run: ")).next_back();
    let line = "export GITHUB_STEP_SUMMARY='../job summary' SELECT_FLAGS='--order risk'
        : > \"$GITHUB_STEP_SUMMARY\"; TEST_COMMAND=\"sh -e 'run.sh'\" bash -e ../step >&2
        cat \"$GITHUB_STEP_SUMMARY\"";
    project.write("../step", step.unwrap()).sh(line).stdout
}

#[test]
fn the_action_says_what_ran_and_why_and_an_id_stays_text() {
    let project = Sandbox::new();
    let script = "rtrace case '<b>```\n# a' -- cat a; rtrace case b -- cat b";
    project.files(&["a", "b"]).write("run.sh", script);
    assert!(act(&project).starts_with("### rtrace ran every test\n"));
    project.suite(script);
    let summary = act(project.write("a", "changed"));
    let lines = Vec::from_iter(summary.lines());
    assert_eq!(lines[0], "### rtrace selected 1 of 2 tests");
    assert_eq!(lines[4..], ["    \"<b>```\\n# a\"", "        a changed -> read by this test"]);
}
