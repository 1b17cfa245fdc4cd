//! The same manifests wherever rtrace runs, and wherever a test moves the project.

use crate::sandbox::Sandbox;

/// Reads through a link, lists, misses and writes, with one name that is absolute.
const WORK: &str = "cat data/a current/b \"$(pwd)/data/c\"; ls data; test ! -e missing; echo >out";

/// Makes `$jail` a root with the system's programs, for a script in a private mount namespace.
const JAIL: &str = r#"
    jail=$(dirname "$(pwd -P)")/jail
    mkdir -p "$jail/src" "$jail/tmp"
    for name in bin lib lib64 usr etc dev proc sys; do
        if [ -L /$name ]; then cp -P /$name "$jail"
        elif [ -d /$name ]; then mkdir "$jail/$name"; mount --rbind /$name "$jail/$name"; fi
    done
    mount --bind . "$jail/src"
"#;

fn fill(project: &Sandbox) -> &Sandbox {
    project.files(&["data/a", "data/b", "data/c"]).script("work", WORK).sh("ln -s data current");
    project
}

/// Checks `T` against a plain run of the work, in which fingerprints must agree too.
#[track_caller]
fn assert_as_in_a_plain_run(project: &Sandbox) {
    let plain = Sandbox::on(project.backend);
    fill(&plain).record("RTRACE_TEST=T ./work");
    let expected =
        ["read data/a", "read data/c", "link current", "list data", "absent missing", "write out"];
    assert!(expected.iter().all(|access| plain.own("T").contains(*access)));
    let files = |project: &Sandbox| {
        let mut files = project.export().remove(0)["files"].as_array().unwrap().clone();
        files.retain(|file| file["path"] != ".");
        files
    };
    assert_eq!(files(project), files(&plain));
    assert_eq!(project.gaps("T"), [""; 0]);
}

/// Runs a script as root, in a private mount namespace. `$RUN` records the work as test `T`.
#[track_caller]
fn unshared(project: &Sandbox, script: &str) {
    project.write("../script", script);
    project.sh("RUN='rtrace run -- env RTRACE_TEST=T ./work' unshare --mount sh -e ../script");
}

/// Records a script as test `T`, which has a mount namespace of its own.
#[track_caller]
fn in_a_test(project: &Sandbox, script: &str) {
    project.write("../script", script).record("RTRACE_TEST=T unshare --mount sh -e ../script");
}

on_both_backends! {
    fn a_root_behind_a_symlink(project) {
        fill(project).sh("ln -s project ../door; cd ../door
                          rtrace run --root \"$PWD\" -- env RTRACE_TEST=T sh -c 'cd \"$PWD\"; ./work'");
        assert_as_in_a_plain_run(project);
    }
}

mod as_root {
    use super::*;

    #[test]
    fn rtrace_in_a_user_namespace() {
        let project = Sandbox::new();
        let script = "as_user unshare -Urmpf --mount-proc rtrace run -- env RTRACE_TEST=T ./work";
        fill(&project).on_own_host(script).exits(0).says("using ptrace");
        assert_as_in_a_plain_run(&project);
    }

    on_both_backends! {
        fn rtrace_in_a_pid_namespace_with_its_own_proc(project) {
            unshared(fill(project), "unshare --pid --fork --mount-proc $RUN");
            assert_as_in_a_plain_run(project);
        }

        fn rtrace_in_a_pid_namespace_with_the_outer_proc(project) {
            unshared(fill(project), "unshare --pid --fork $RUN");
            assert_as_in_a_plain_run(project);
        }

        fn rtrace_as_the_first_process_reaps_orphans(project) {
            project.script("orphan", "daemon=$(sh -c 'true & echo $!')
                                      while kill -0 $daemon; do sleep 0.05; done");
            project.sh("unshare --pid --fork --mount-proc rtrace run -- timeout 60 ./orphan");
        }

        fn rtrace_in_a_chroot(project) {
            unshared(fill(project), &format!(r#"{JAIL}
                touch "$jail/rtrace"; mount --bind "$(command -v rtrace)" "$jail/rtrace"
                PATH=/:$PATH TMPDIR=/tmp chroot "$jail" sh -c "cd /src; $RUN""#));
            assert_as_in_a_plain_run(project);
        }

        fn a_root_on_tmpfs(project) {
            unshared(fill(project), "mkdir ../memory; mount -t tmpfs memory ../memory
                cp -a . ../memory; cd ../memory; $RUN; cp -a .rtrace ../project");
            assert_as_in_a_plain_run(project);
        }

        fn a_root_on_overlayfs(project) {
            // With its layers on two file systems, an overlay makes up its own inode numbers.
            unshared(fill(project), "cd ..; mkdir top merged; mount -t tmpfs top top
                mkdir top/upper top/work
                mount -t overlay -o lowerdir=project,upperdir=top/upper,workdir=top/work,xino=on o merged
                cd merged; touch data/c; $RUN; cp -a .rtrace ../project");
            assert_as_in_a_plain_run(project);
        }

        fn a_test_that_mounts_the_project_elsewhere(project) {
            in_a_test(fill(project), "mkdir ../src; mount --bind . ../src; cd ../src; ./work");
            assert_as_in_a_plain_run(project);
        }

        fn a_test_in_a_chroot_with_the_project_at_src(project) {
            in_a_test(fill(project), &format!("{JAIL} chroot \"$jail\" sh -c 'cd /src; ./work'"));
            assert_as_in_a_plain_run(project);
        }

        fn a_test_that_pivots_its_root(project) {
            in_a_test(fill(project), &format!(r#"{JAIL}
                mount --rbind "$jail" "$jail"; cd "$jail"; pivot_root . tmp; umount -l /tmp
                cd /src; ./work"#));
            assert_as_in_a_plain_run(project);
        }

        fn a_test_in_its_own_user_and_pid_namespaces(project) {
            fill(project).record("RTRACE_TEST=T unshare -Urmpf --mount-proc ./work");
            assert_as_in_a_plain_run(project);
        }

        fn a_test_that_chroots_into_the_project(project) {
            project.files(&["jail/etc/real"]).c_program("jailed", r#"
                int main() {
                    return chroot("jail") || chdir("/") || open("/../etc/link", O_RDONLY) < 0
                        || !access("/missing", F_OK) || open("/etc/link", O_RDWR | O_CREAT, 0) < 0;
                }"#);
            project.sh("ln -s /etc/real jail/etc/link");
            project.record("RTRACE_TEST=T ./jailed").says("no gaps");
            let own = project.own("T");
            let expected = ["read jail/etc/real", "link jail/etc/link", "absent jail/missing"];
            assert!(expected.iter().all(|access| own.contains(*access)), "{own:?}");
        }

        fn a_file_mounted_over_another_is_the_one_that_is_read(project) {
            in_a_test(project.files(&["real", "covered"]), "mount --bind real covered; cat covered");
            assert!(project.own("T").contains("read real"));
            assert!(!project.own("T").contains("read covered"));
        }

        fn a_test_that_reads_the_project_through_its_own_overlay_has_a_gap(project) {
            in_a_test(project.files(&["a"]), "cd ..; mkdir empty merged
                mount -t overlay -o lowerdir=project:empty o merged; cat merged/a");
            assert_ne!(project.gaps("T"), [""; 0]);
        }

        fn a_mount_by_one_test_in_the_namespace_of_rtrace_is_followed(project) {
            project.files(&["data/a"]);
            unshared(project, "mkdir ../src; rtrace run -- sh -ec '
                mount --bind data ../src; RTRACE_TEST=T cat ../src/a; umount ../src'");
            assert_eq!(project.who("data/a"), ["T"]);
        }

        fn a_second_mount_of_the_project_from_before_the_run_is_followed(project) {
            project.files(&["data/a"]);
            unshared(project, "mkdir ../src; mount --bind data ../src
                rtrace run -- env RTRACE_TEST=T cat ../src/a");
            assert_eq!(project.who("data/a"), ["T"]);
        }
    }
}
