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

/// Two indexes are always read whole, so the same one given twice is the reference.
#[test]
fn a_part_of_a_large_index_gives_the_answers_of_the_whole() {
    let (project, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let path = |file: usize| format!("d/{}/{}/{file}", file % 7, file % 31);
    (0..12_000).for_each(|file| _ = project.write(path(file), "data"));
    let test = |test: usize| {
        let own = (test * 400..test * 400 + 400).map(path);
        let files = Vec::from_iter(own.chain((0..20).map(|_| path(random.usize(..12_000)))));
        let (folder, files) = (format!("d/{}/{test}", test % 7), files.join(" "));
        format!("RTRACE_TEST=t{test} sh -c 'cat {files}; ls {folder}; ! test -e d/{test}/new'\n")
    };
    project.write("run.sh", String::from_iter((0..30).map(test)));
    project.sh("rtrace run --index ../a -- sh -e run.sh; rtrace merge ../a -o ../b");
    let index = std::fs::read(project.root.with_file_name("b")).unwrap();
    assert_eq!(index[36..44], [0xff; 8], "the index has no directory");

    let fixed = ["d", "d/3", "d/3/3", "d/3/3/new", "d/3/new", "d/9/new", "other", "run.sh"];
    let paths =
        fixed.map(String::from).into_iter().chain((0..8).map(|_| path(random.usize(..12_000))));
    let about = |path| [format!("who {path}"), format!("select --explain --changed {path}")];
    let mut answered = 0;
    for question in paths.flat_map(about).chain(["show t0".into(), "show t29".into()]) {
        let ask = |indexes| project.try_sh(&format!("rtrace {question} {indexes}")).stdout;
        let whole = ask("--index ../b --index ../b");
        assert_eq!(ask("--index ../b"), whole, "{question}");
        answered += usize::from(!whole.is_empty());
    }
    assert!(answered > 24, "{answered}");
}
