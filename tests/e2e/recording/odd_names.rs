//! Paths and IDs are the user's bytes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::sandbox::{Ran, Sandbox, binary};

fn record(project: &Sandbox, id: &[u8], path: &[u8]) {
    let mut run = project.command(binary());
    run.args(["run", "--", "rtrace", "case"]).arg(OsStr::from_bytes(id));
    Ran::of(run.args(["--", "cat", "--"]).arg(OsStr::from_bytes(path))).exits(0);
}

fn who(project: &Sandbox, path: &[u8]) -> Vec<u8> {
    let mut who = project.command(binary());
    who.args(["who", "-z", "--"]).arg(OsStr::from_bytes(path)).output().unwrap().stdout
}

on_both_backends! {
    fn odd_bytes_survive_in_paths_and_ids(project) {
        let names: [&[u8]; 6] =
            [b"a b", b"line\nbreak", b"\xff\xfe", b"-dash", b"gone (deleted)", b"%41'\"\\\x1b[2J"];
        for name in names {
            project.write(OsStr::from_bytes(name), "");
            record(project, name, name);
            assert_eq!(who(project, name), [name, b"\0"].concat());
        }
        let tests = project.export();
        let test = tests.iter().find(|test| test["id_exact"] == "%FF%FE").unwrap();
        assert!(test["files"].as_array().unwrap().iter().any(|file| file["path_exact"] == "%FF%FE"));
    }

    fn a_project_folder_named_like_the_home_folder_stays_in_the_project(project) {
        project.files(&["~/a"]);
        record(project, b"A", b"~/a");
        assert_eq!(who(project, b"./~/a"), b"A\0");
        assert_eq!(who(project, b"."), b"A\0");
    }

    fn the_longest_path_and_a_long_id_survive(project) {
        let id = "i".repeat(4096);
        let touched = |length: usize| {
            let folders = format!("{}/", "d".repeat(199)).repeat((length - 1) / 200);
            let path = format!("{folders:f<length$}");
            project.sh(&format!("mkdir -p {folders}; echo >{path}"));
            record(project, id.as_bytes(), path.as_bytes());
            who(project, path.as_bytes()) == [id.as_bytes(), b"\0"].concat()
        };
        // With its NUL, 4095 bytes are all that the kernel takes, and all that /proc gives ptrace.
        assert!(touched(4095 - project.root.as_os_str().len() - 1));
        assert!(touched(4095) || project.backend == "ptrace" && project.gaps(&id) == ["unreadable-path"]);
    }
}
