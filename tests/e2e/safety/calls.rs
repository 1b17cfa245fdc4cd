//! What each file call needs in order to end as it did.

use crate::sandbox::Sandbox;

const PROGRAMS: usize = 300;
const CHANGES: usize = 6;

/// Asks the real kernel. `RTRACE_FIRST_SEED` tries other programs.
fn a_program_whose_results_differ_is_selected(project: &Sandbox) {
    let first = std::env::var("RTRACE_FIRST_SEED").unwrap_or("0".into());
    project.write("../calls.py", include_str!("calls.py"));
    let calls =
        |verb: &str| format!("$TOOLS/venv/bin/python -I ../calls.py {verb} {first} {PROGRAMS}");
    let plant = |change: usize| {
        let story = project.sh(&format!("{} {change}", calls("plant"))).json();
        project.sh("git init -q; git add -A");
        story
    };
    plant(0);
    let before = project.sh(&calls("run")).json();
    plant(0);
    project.sh(&format!("rtrace run -- {}", calls("record")));
    plant(0);
    let idle = project.selected_at_end_of("").len();
    assert!(idle < PROGRAMS / 8, "{idle} are selected with no change");

    let (mut differing, mut selected_in_all, mut misses) = (0, 0, Vec::new());
    for change in 1..=CHANGES {
        let (story, selected) = (plant(change), project.selected_at_end_of(""));
        selected_in_all += selected.len();
        let after = project.sh(&calls("run")).json();
        for (seed, now) in
            after.as_object().unwrap().iter().filter(|(seed, now)| before[seed] != **now)
        {
            differing += 1;
            if !selected.contains(seed) {
                misses
                    .push(format!("{seed}: {} gave {} and gives {now}", story[seed], before[seed]));
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
    assert!(differing > PROGRAMS * CHANGES / 10, "only {differing} changes made a difference");
    assert!(
        selected_in_all < differing * 2,
        "{selected_in_all} selected for {differing} that differ"
    );
}

on_both_backends! {
    fn any_change_to_the_result_of_a_call_selects_its_test(project) {
        a_program_whose_results_differ_is_selected(project);
    }

    fn what_a_run_leaves_in_ignored_places_selects_nothing(project) {
        project.write(".gitignore", "out\n*.lock\n").files(&["data/a"]).commit();
        project.record(
            "rtrace case leaves -- sh -c 'mkdir -p out/deep; echo 1 > out/deep/a; cat out/deep/a'
             rtrace case locks -- sh -c 'mkdir data/x.lock; rmdir data/x.lock'",
        );
        assert!(project.selected_at_end_of("").is_empty());
        assert!(project.selected_at_end_of("rm -r out").is_empty());
        // The run had not left this one behind.
        assert_eq!(project.selected_at_end_of("mkdir data/x.lock"), ["locks"]);
    }

    fn a_test_brings_the_one_that_makes_its_folder(project) {
        project.write(".gitignore", "out\n").files(&["input"]).commit();
        project.record(
            "rtrace case makes -- mkdir out; rtrace case writes -- cp input out/copy; rtrace case other -- true",
        );
        assert_eq!(project.selected_at_end_of("rm -r out; echo >> input"), ["makes", "writes"]);
    }

    fn a_launcher_s_look_at_a_mode_or_at_emptiness_reaches_its_tests(project) {
        project.files(&["hook", "list"]).commit();
        project.record("test -x hook || test -s list; rtrace case A -- true");
        assert!(project.selected_at_end_of("echo more >> list").is_empty());
        assert_eq!(project.selected_at_end_of(": > list"), ["A"]);
        assert_eq!(project.selected_at_end_of("git checkout -q .; chmod +x hook"), ["A"]);
    }

    fn a_file_that_gets_its_name_late_is_the_run_s_own(project) {
        project.files(&["out/keep"]).write(
            "test_save.py",
            "import ctypes, os
def test_save():
    file = os.open('out', os.O_TMPFILE | os.O_RDWR)
    assert ctypes.CDLL(None).linkat(file, b'', -100, b'out/report', 0x1000) == 0
    open('out/report').close()
    open(f'/proc/self/fd/{file}').close()
    os.unlink('out/report')
",
        );
        project.commit().record("pytest -q");
        assert!(project.selected_at_end_of("").is_empty());
        assert_eq!(project.selected_at_end_of("echo > out/report").len(), 1);
    }
}
