//! Bad input gets one clear message, and no fault costs an earlier recording.

use std::fs;
use std::process::Stdio;

use super::{outcomes, wait_for_manifest, wait_until};
use crate::sandbox::{Ran, Sandbox, binary};

/// Writes an index of well over 64 KiB, since random names do not compress.
const LARGE_SUITE: &str = "rtrace case large -- sh -c \
    'for name in $(od -An -tx8 -N160000 /dev/urandom); do test -e $name; done; true'; exit 3";

#[track_caller]
fn assert_one_line(ran: Ran) {
    assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
}

fn assert_survives_no_space(project: &Sandbox, ran: Ran) {
    ran.exits(3).says("cannot write the index").says("free space");
    assert_eq!(project.who("a"), ["A"]);
    project.record("rtrace case B -- cat a");
    assert_eq!(project.who("a"), ["A", "B"]);
}

on_both_backends! {
    fn a_command_that_cannot_run_exits_as_env_would(project) {
        project.files(&["text"]).write("script", "#!/no/such/shell\n").sh("chmod +x script");
        let run = |program| project.rtrace(&["run", "--", program]);
        assert_one_line(run("no-such-program").exits(127).says("no-such-program").says("PATH"));
        assert_one_line(run("./script").exits(127).says("#! line"));
        assert_one_line(run("./text").exits(126).says("chmod +x"));
    }

    fn an_index_that_cannot_be_written_stops_the_run_before_it_starts(project) {
        project.files(&["file", "folder/a"]);
        for index in ["file/index", "folder"] {
            let ran = project.rtrace(&["run", "--index", index, "--", "touch", "ran"]);
            assert_one_line(ran.exits(125).says(index).says("--index"));
        }
        assert!(!project.root.join("ran").exists());
    }

    fn a_cut_newer_or_foreign_index_is_refused_and_left_alone(project) {
        project.record("rtrace case A -- true");
        let index = project.root.join(".rtrace/index");
        let whole = fs::read(&index).unwrap();
        let newer = [&whole[..8], &[99], &whole[9..]].concat();
        for (bytes, message) in [
            (&whole[..whole.len() - 9], "is damaged"),
            (&newer, "Upgrade rtrace"),
            (b"some notes that are no index at all", "not an rtrace index"),
        ] {
            fs::write(&index, bytes).unwrap();
            assert_one_line(project.rtrace(&["who", "."]).exits(2).says(message));
            assert_one_line(project.rtrace(&["run", "--", "true"]).exits(125).says(message));
            assert_eq!(fs::read(&index).unwrap(), bytes);
        }
    }

    fn killing_rtrace_spares_the_command_and_the_finished_tests(project) {
        project.files(&["a", "b"]).sh("mkfifo ../go");
        project.record("rtrace case earlier -- cat a");
        let script = "rtrace case A -- cat a; rtrace case B -- timeout 120 cat ../go; cp b ../copied";
        let mut run = project.command(binary());
        run.args(["run", "--replace", "--", "sh", "-ec", script]).env("TMPDIR", project.folder.path());
        let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_for_manifest(project, "A");
        run.kill().unwrap();
        run.wait().unwrap();
        project.sh("timeout 120 sh -c 'echo >../go'");
        wait_until("the command has gone on", || project.root.join("../copied").exists());
        assert_eq!(outcomes(project), ["A passed", "earlier passed"]);
        project.record("rtrace case C -- cat a");
        assert_eq!(project.who("a"), ["A", "C", "earlier"]);
    }

    fn a_file_size_limit_spares_the_command_and_earlier_recordings(project) {
        project.files(&["a"]).script("large", LARGE_SUITE).record("rtrace case A -- cat a");
        assert_survives_no_space(project, project.try_sh("ulimit -f 128; rtrace run -- ./large"));
    }

    fn replace_forgets_only_its_own_suites_other_tests(project) {
        project.record("rtrace case A -- true; rtrace case B -- true");
        project.sh("rtrace run --suite other -- rtrace case C -- true; rtrace run -- rtrace case A -- true");
        assert_eq!(outcomes(project), ["A passed", "B passed", "C passed"]);
        project.sh("rtrace run --replace -- rtrace case A -- true");
        assert_eq!(outcomes(project), ["A passed", "C passed"]);
    }

    fn who_and_show_suggest_what_was_meant(project) {
        project.files(&["data/rates.csv"]).record("rtrace case test_vat -- cat data/rates.csv");
        project.rtrace(&["who", "rates.csv"]).exits(0).says("Did you mean data/rates.csv?");
        project.rtrace(&["show", "test_va"]).exits(2).says("Did you mean test_vat?");
        assert_eq!(project.sh("cd data; rtrace --root .. who rates.csv").lines(), ["test_vat"]);
    }
}

mod as_root {
    use super::*;

    on_both_backends! {
        fn a_full_disk_spares_the_command_and_earlier_recordings(project) {
            project.files(&["a"]).script("large", LARGE_SUITE).record("rtrace case A -- cat a");
            project.script("on-small-disk", "mkdir ../disk; mount -t tmpfs -o size=64k none ../disk
                cp .rtrace/index ../disk; rtrace run --index ../disk/index -- ./large
                status=$?; cp ../disk/index .rtrace; exit $status");
            assert_survives_no_space(project, project.try_sh("unshare --mount ./on-small-disk"));
        }
    }
}
