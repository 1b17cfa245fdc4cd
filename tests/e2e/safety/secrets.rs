//! An index gives no password away, to a reader or to a guesser.

use crate::sandbox::Sandbox;

const SECRET: &str = "tr0ub4dor";
const OWN_KEY: &str = "unset RTRACE_KEY; export XDG_STATE_HOME=$PWD/../state";

/// The index unpacked, with all that the commands say of it.
fn all_that_shows(project: &Sandbox) -> String {
    let said = project
        .sh("exec 2>&1; rtrace show; rtrace report -o -; rtrace select --explain -- true
         for format in jsonl normalized csv; do rtrace export --all --format $format; done");
    project.unpacked_index() + &said.stdout
}

#[test]
fn a_secret_on_the_command_line_is_not_stored_and_still_counts() {
    let project = Sandbox::new();
    // As pytest does, it tries each word as a path.
    project
        .script("check", r#"cat rates; for word; do test -e "$word" || :; done"#)
        .files(&["rates"])
        .commit();
    for words in
        ["--db=postgres://shop:SECRET@db/shop", "--password SECRET", "TOKEN=SECRET", "SECRET"]
    {
        let command = |secret: &str| format!("-- ./check {}", words.replace("SECRET", secret));
        let said = project.sh(&format!("rtrace run --replace {}", command(SECRET))).stderr;
        assert!(!(said + &all_that_shows(&project)).contains(SECRET), "{words}");
        project.sh(&format!("rtrace select {}", command(SECRET))).says("nothing to run");
        let other = project.sh(&format!("rtrace select {}", command("c0rr3cthorse")));
        assert_eq!(other.says("a secret in the command differs").stdout, "rates\n");
    }
}

#[test]
fn a_variable_s_secret_is_hidden_wherever_it_turns_up() {
    let project = Sandbox::new();
    project
        .script("check", r#"rtrace case "login $DB_PASS" -- true; rtrace case other -- true"#)
        .commit();
    project.sh("DB_PASS=swordfish rtrace run -- ./check -pswordfish");
    assert!(!all_that_shows(&project).contains("swordfish"));
    assert_eq!(project.gaps("login ***"), ["secret"]);
    let run =
        project.sh("DB_PASS=swordfish rtrace select -- ./check -pswordfish").says("skipped other");
    assert!(!run.stderr.contains("skipped login"));
}

#[test]
fn without_the_key_a_right_guess_looks_like_a_wrong_one() {
    let project = Sandbox::new();
    project.script("named.sh", "echo $DB_PASSWORD").script("plain.sh", "echo $SESAME");
    project
        .script("file.sh", "cat .env")
        .script("other.sh", "true")
        .write(".gitignore", ".env\n")
        .commit();
    let guess =
        |it: &str| format!("{OWN_KEY}; export DB_PASSWORD={it} SESAME={it}; echo {it} > .env");
    let record = "rtrace run -- sh -c 'for it in *.sh; do rtrace case $it -- ./$it; done'";
    let (right, wrong) = (guess("swordfish"), guess("marlinfish"));
    let readers = ["file.sh", "named.sh", "plain.sh"];
    project.sh(&format!("{right}; {record}"));
    assert!(project.selected_at_end_of(&right).is_empty());
    assert_eq!(project.selected_at_end_of(&wrong), readers);

    project.sh("rm -r ../state");
    let answer = |guess: &str| project.sh(&format!("{guess}; rtrace select --explain 2>&1")).stdout;
    assert_eq!(answer(&right), answer(&wrong));
    assert_eq!(project.selected_at_end_of(&right), readers);

    let key = "export RTRACE_KEY=0c1d2e3f4a5b6c7d8e9f";
    project.sh(&format!("{right}; {key}; {record}; rm -r ../state"));
    assert!(project.selected_at_end_of(&format!("{right}; {key}")).is_empty());
}
