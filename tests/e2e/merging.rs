//! `rtrace merge`.

use crate::sandbox::Sandbox;

/// Leaves `../whole`, and the same tests in `../a` and `../b`, each recorded in a clone of its own.
fn sharded_project() -> Sandbox {
    let project = Sandbox::new();
    project.files(&["d/1", "d/2", "d/3", "d/shared", "d/dead"]);
    project.script("suite", "for n; do RTRACE_TEST=t$n cat d/$n d/shared; done").commit();
    project.sh("rtrace run --index ../whole -- ./suite 1 2 3
                git clone -q . ../here; git clone -q . '../over there'
                (cd ../here; rtrace run --index ../a -- ./suite 1 3)
                (cd '../over there'; rtrace run --index ../b -- ./suite 2)");
    project
}

#[test]
fn shards_from_other_paths_give_the_same_answers_as_one_run() {
    let project = sharded_project();
    project
        .sh("rtrace merge ../a ../b -o .rtrace/index")
        .says("3 tests in 1 suite, from 2 recordings");
    assert_eq!(project.sh("rtrace unused d").lines(), ["d/dead"]);
    for query in ["unused d", "export --format impact-map"] {
        let whole = project.sh(&format!("rtrace {query} --index ../whole"));
        assert_eq!(project.sh(&format!("rtrace {query}")).stdout, whole.stdout);
    }
    assert_eq!(project.sh("git status --porcelain").stdout, "");
}

#[test]
fn neither_order_nor_repeating_changes_a_byte() {
    sharded_project().sh("cd ..; rtrace merge a b whole -o one
        rtrace merge whole b a a -o two; cmp one two
        rtrace merge two b -o two; cmp one two
        rtrace merge whole a -o part; rtrace merge b part -o three; cmp one three");
}

#[test]
fn a_shard_recorded_with_replace_erases_no_other_shard() {
    let project = sharded_project();
    project.sh(
        "rtrace run --replace --index ../c -- ./suite 2; rtrace merge ../a ../c -o .rtrace/index",
    );
    assert_eq!(project.who("d/shared"), ["t1", "t2", "t3"]);
}

#[test]
fn a_bad_input_or_output_harms_nothing() {
    let project = sharded_project();
    project.sh("head -c 60 ../a > ../cut; cp ../b ../out");
    for (input, why) in [("../cut", "damaged"), ("suite", "not an rtrace"), ("../c", "no index")] {
        project.rtrace(&["merge", "../a", input, "-o", "../out"]).exits(2).says(why);
    }
    project
        .rtrace(&["merge", "../a", "-o", "suite"])
        .exits(2)
        .says("not an rtrace index, so it stays");
    project.rtrace(&["report", "--index", "../a", "-o", "../out"]).exits(2).says("is an index");
    project.sh("cmp ../b ../out; git diff --exit-code");
}
