//! The true path and kind of each access.

use super::{accesses, assert_owns, compile, text};
use crate::sandbox::Sandbox;

on_both_backends! {
    fn a_fallback_depends_on_the_file_that_was_not_there(project) {
        project.write("second/x.h", "#define X 1\n").write("first/other.h", "");
        project.write("main.c", "#include <x.h>\n").files(&["default.toml"]);
        project.record("rtrace case config -- sh -c 'cat local.toml || cat default.toml'
                        rtrace case header -- gcc -E -Ifirst -Isecond main.c");
        assert_owns(project, "config", &["absent local.toml", "read default.toml"]);
        assert_owns(project, "header", &["absent first/x.h", "read second/x.h"]);
    }

    fn reading_a_file_that_began_empty_depends_on_there_having_been_none(project) {
        project.files(&["a"]).commit().record("rtrace case A -- sh -c 'echo >>log; cat log; rm log'
                        rtrace case B -- sh -c 'echo >out; cat out; echo >>unread; rm out unread'");
        project.files(&["log", "out", "unread"]).commit();
        assert!(project.rtrace(&["select"]).exits(0).lines().contains(&"A".into()));
        assert_owns(project, "A", &["absent log"]);
        assert!(!project.own("B").contains("absent out"));
    }

    fn a_glob_depends_on_the_members_but_not_on_their_content(project) {
        project.files(&["cases/a.json", "cases/b.json"]);
        project.record("rtrace case A -- sh -c 'set -- cases/*.json; cat $1'");
        assert_owns(project, "A", &["list cases", "read cases/a.json"]);
        assert!(project.who("cases/b.json").is_empty());
        let manifest = project.manifest("A");
        let folder = manifest["files"].as_array().unwrap().iter().find(|f| f["path"] == "cases");
        assert_eq!(folder.unwrap()["listings"][0]["members"], serde_json::json!(["a.json", "b.json"]));
    }

    fn a_look_keeps_the_size_and_the_execute_bit(project) {
        project.write("data", "12345").script("tool", "");
        project.record("rtrace case A -- sh -c 'test -s data && test -x tool'");
        let manifest = project.manifest("A");
        let file = |path: &str| {
            manifest["files"].as_array().unwrap().iter().find(|f| f["path"] == path).unwrap()
        };
        assert_eq!(file("data")["size"], 5);
        assert_eq!(file("tool")["executable"], true);
    }

    fn a_path_through_a_symlink_depends_on_the_link_and_the_true_target(project) {
        project.files(&["versions/v1/a", "versions/b", "b"]);
        project.sh("ln -s versions/v1 current; ln -s nowhere dangling");
        project.record("rtrace case A -- cat current/a; rtrace case B -- cat current/../b
                        rtrace case C -- test ! -e current/c; rtrace case D -- test ! -e dangling");
        assert_eq!(Vec::from_iter(project.own("A")), ["link current", "read versions/v1/a"]);
        assert_eq!(Vec::from_iter(project.own("B")), ["link current", "read versions/b", "stat versions/v1"]);
        assert_eq!(Vec::from_iter(project.own("C")), ["absent versions/v1/c", "link current"]);
        assert_eq!(Vec::from_iter(project.own("D")), ["absent nowhere", "link dangling"]);
    }

    fn a_link_that_the_run_turns_is_followed_as_it_was_at_each_call(project) {
        project.files(&["v1/a", "v2/a"]).sh("ln -s v1 current");
        project.record("rtrace case A -- sh -c 'test -s current/a; ln -sfn v2 current; cat current/a'");
        assert_owns(project, "A", &["read v2/a"]);
        // The first target may be gone before rtrace can read it. Then it must not vouch for the link.
        let manifest = project.manifest("A");
        let link = manifest["files"].as_array().unwrap().iter().find(|f| f["path"] == "current");
        assert!(project.own("A").contains("stat v1/a") || link.unwrap()["unknown"] == true, "{link:?}");
    }

    fn one_name_means_another_file_after_each_change_of_folder(project) {
        project.files(&["a", "one/a", "two/a", "three/a"]);
        compile(project, "walk", "", r#"int main() {
            int two = open("two", O_PATH), three = open("three", O_PATH);
            open("a", O_RDONLY); access("b", F_OK);
            chdir("one"); open("a", O_RDONLY); access("b", F_OK);
            fchdir(two); open("a", O_RDONLY); access("b", F_OK);
            dup2(three, two); openat(two, "a", O_RDONLY); faccessat(two, "b", F_OK, 0);
        }"#);
        project.record("rtrace case A -- ./walk");
        for folder in ["", "one/", "two/", "three/"] {
            assert_owns(project, "A", &[&format!("read {folder}a"), &format!("absent {folder}b")]);
        }
    }

    fn a_seed_that_set_up_takes_to_a_temporary_folder_is_a_dependency(project) {
        project.files(&["copied.db", "linked.db", "pointed.db", "moved.db", "folder/seed.db"]);
        project.record("mkdir ../t; cp copied.db ../t/a; ln linked.db ../t/b; mv moved.db ../t/d
                        ln -s $PWD/pointed.db ../t/c; mv folder ../t/e
                        rtrace case A -- cat ../t/a ../t/b ../t/c ../t/d ../t/e/seed.db");
        let files = accesses(&project.manifest("A"));
        for seed in ["copied.db", "linked.db", "pointed.db", "moved.db", "folder/seed.db"] {
            assert!(files.get(seed).is_some_and(|kinds| kinds.contains("read")), "{seed}: {files:#?}");
        }
    }

    fn a_script_its_interpreter_and_the_loader_are_all_run(project) {
        project.sh("cp $(ldd /bin/sh | grep -o '/lib[^ ]*/ld-[^ ]*') loader");
        compile(project, "interpreter", "-Wl,--dynamic-linker=$PWD/loader", "int main() {}");
        project.write("script", format!("#!{}/interpreter\n", project.root.display()));
        project.sh("chmod +x script");
        project.record("rtrace case A -- ./script");
        assert_owns(project, "A", &["exec script", "exec interpreter", "exec loader"]);
    }

    fn a_static_program_is_recorded_like_any_other(project) {
        project.files(&["a"]);
        compile(project, "plain", "-static", r#"int main() { return !fopen("a", "r"); }"#);
        project.record("rtrace case A -- ./plain");
        assert_eq!(Vec::from_iter(project.own("A")), ["exec plain", "read a"]);
    }

    fn a_name_on_a_page_that_was_never_touched_is_read_whole(project) {
        let mut pages = vec![0; 1 << 20];
        pages[(512 << 10) - 4..][..11].copy_from_slice(b"data/across");
        pages[900 << 10..][..12].copy_from_slice(b"data/missing");
        project.write("../names", pages).files(&["data/across"]);
        compile(project, "cold", "", r#"int main() {
            char *names = mmap(0, 1 << 20, PROT_READ, MAP_PRIVATE, open("../names", O_RDONLY), 0);
            return access(names + (512 << 10) - 4, F_OK) || !access(names + (900 << 10), F_OK);
        }"#);
        project.record("rtrace case A -- ./cold");
        assert_owns(project, "A", &["stat data/across", "absent data/missing"]);
        assert!(project.gaps("A").is_empty());
    }

    fn descriptors_from_the_caller_and_from_the_shell_count(project) {
        project.files(&["given", "extra", "input"]);
        project.sh("rtrace run -- sh -ec 'rtrace case A -- cat; rtrace case B -- cat <input' <given 7<extra");
        assert_eq!(project.who("given"), ["A", "B"]);
        assert_eq!(project.who("extra"), ["A", "B"]);
        assert_eq!(project.who_owns("input"), ["B"]);
    }

    fn a_file_reached_through_proc_is_recorded_or_a_gap(project) {
        project.files(&["a", "b"]);
        project.record("rtrace case A -- cat /proc/self/cwd/a; rtrace case B -- test -e /proc/self/cwd/b");
        assert_owns(project, "A", &["read a"]);
        assert_eq!(project.gaps("B"), ["unresolved-path"]);
    }

    fn volatile_files_and_the_runs_temporary_files_are_left_out(project) {
        project.files(&["a"]).commit();
        project.record("rtrace case A -- sh -ec 'cat /proc/uptime /dev/null /etc/passwd .rtrace/.gitignore a
                                                 t=$(mktemp --suffix .scratch); echo 1 >$t; cat $t; rm $t'");
        let files = accesses(&project.manifest("A"));
        assert_eq!(files["a"], "read");
        let is_volatile = |path: &&String| {
            let starts = ["/proc", "/dev", "/etc/passwd", ".git", ".rtrace"];
            starts.iter().any(|start| path.starts_with(start)) || path.ends_with(".scratch")
        };
        assert_eq!(files.keys().find(is_volatile), None);
    }

    fn files_outside_the_root_count_unless_they_are_ignored(project) {
        let has_libc = || accesses(&project.manifest("A")).keys().any(|path| path.contains("/libc."));
        project.record("rtrace case A -- cat /dev/null");
        assert!(has_libc());
        project.sh("rtrace run --outside ignore -- rtrace case A -- cat /dev/null");
        assert!(!has_libc());
    }

    fn a_read_has_the_hash_of_the_content(project) {
        project.write("empty", "").record("rtrace case A -- cat empty");
        let manifest = project.manifest("A");
        let file = manifest["files"].as_array().unwrap().iter().find(|f| f["path"] == "empty");
        let blake3_of_nothing = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262";
        assert_eq!(text(&file.unwrap()["hash"]), format!("blake3:{blake3_of_nothing}"));
    }
}
