//! Every syscall that takes a path, made raw so that the C library has no say.

use std::collections::BTreeSet;

use super::{compile, text};
use crate::sandbox::Sandbox;

/// Each call runs in a folder of its own that holds the file `f`, the link `l` to it, the program
/// `p`, the empty folder `e` and the folder `d`. That has the same, and is open as descriptor 9.
const CALLS: &[(&str, &str)] = &[
    (r#"SYS_open, "f", O_RDONLY"#, "read f"),
    (r#"SYS_open, "f", O_RDWR"#, "read f, write f"),
    (r#"SYS_open, "f", O_RDWR | O_TRUNC"#, "stat f, write f"),
    (r#"SYS_open, "f", O_WRONLY | O_APPEND"#, "stat f, write f"),
    (r#"SYS_open, "n", O_RDWR | O_CREAT, 0644"#, "absent n, write n"),
    (r#"SYS_open, "n", O_WRONLY | O_CREAT, 0644"#, "write n"),
    (r#"SYS_open, "f", O_RDONLY | O_CREAT, 0644"#, "read f"),
    (r#"SYS_open, "f", O_PATH"#, "stat f"),
    (r#"SYS_open, "l", O_RDONLY"#, "link l, read f"),
    (r#"SYS_open, "l", O_PATH | O_NOFOLLOW"#, "stat l"),
    (r#"SYS_openat, 9, "f", O_RDONLY"#, "read d/f"),
    (r#"SYS_openat, 9, "../f", O_RDONLY"#, "read f"),
    (r#"SYS_openat2, 9, "l", (long[]){O_RDONLY, 0, 0}, 24"#, "link d/l, read d/f"),
    (r#"SYS_openat2, 9, "/f", (long[]){O_RDONLY, 0, 0x10}, 24"#, "read d/f"),
    (r#"SYS_creat, "n", 0644"#, "write n"),
    (r#"SYS_stat, "l", out"#, "link l, stat f"),
    (r#"SYS_lstat, "l", out"#, "stat l"),
    (r#"SYS_newfstatat, 9, "f", out, 0"#, "stat d/f"),
    (r#"SYS_newfstatat, 9, "l", out, AT_SYMLINK_NOFOLLOW"#, "stat d/l"),
    (r#"SYS_statx, 9, "l", 0, STATX_BASIC_STATS, out"#, "link d/l, stat d/f"),
    (r#"SYS_access, "f", R_OK"#, "stat f"),
    (r#"SYS_faccessat, 9, "f", F_OK"#, "stat d/f"),
    (r#"SYS_faccessat2, 9, "p", X_OK, 0"#, "stat d/p"),
    (r#"SYS_faccessat2, 9, "l", F_OK, AT_SYMLINK_NOFOLLOW"#, "stat d/l"),
    (r#"SYS_statfs, "f", out"#, "stat f"),
    (r#"SYS_inotify_add_watch, syscall(SYS_inotify_init1, 0), "f", 2"#, "stat f"),
    (r#"SYS_chdir, "e""#, "stat e"),
    (r#"SYS_readlink, "l", out, 99"#, "link l"),
    (r#"SYS_readlinkat, 9, "l", out, 99"#, "link d/l"),
    (r#"SYS_getdents, 9, out, 999"#, "list d, stat d"),
    (r#"SYS_getdents64, 9, out, 999"#, "list d, stat d"),
    (r#"SYS_mmap, 0, 1, PROT_EXEC, MAP_PRIVATE, open("f", O_RDONLY), 0"#, "read f, load f"),
    (r#"SYS_execve, "p", (char *[]){"p", 0}, environ"#, "exec p"),
    (r#"SYS_execveat, 9, "p", (char *[]){"p", 0}, environ, 0"#, "exec d/p"),
    (r#"SYS_mkdir, "n", 0755"#, "absent n, write n"),
    (r#"SYS_mkdirat, 9, "n", 0755"#, "absent d/n, stat d, write d/n"),
    (r#"SYS_mknod, "n", S_IFIFO | 0644, 0"#, "absent n, write n"),
    (r#"SYS_mknodat, 9, "n", S_IFIFO | 0644, 0"#, "absent d/n, stat d, write d/n"),
    (r#"SYS_symlink, "f", "n""#, "absent n, write n"),
    (r#"SYS_symlinkat, "f", 9, "n""#, "absent d/n, stat d, write d/n"),
    (r#"SYS_unlink, "l""#, "stat l, write l"),
    (r#"SYS_unlinkat, 9, "f", 0"#, "stat d/f, write d/f"),
    (r#"SYS_rmdir, "e""#, "list e, write e"),
    (r#"SYS_truncate, "f", 1"#, "stat f, write f"),
    (r#"SYS_chmod, "f", 0600"#, "stat f, write f"),
    (r#"SYS_fchmodat, 9, "f", 0600"#, "stat d/f, write d/f"),
    (r#"SYS_chown, "f", -1, -1"#, "stat f, write f"),
    (r#"SYS_lchown, "l", -1, -1"#, "stat l, write l"),
    (r#"SYS_fchownat, 9, "f", -1, -1, 0"#, "stat d/f, write d/f"),
    (r#"SYS_utime, "f", 0"#, "stat f, write f"),
    (r#"SYS_utimes, "f", 0"#, "stat f, write f"),
    (r#"SYS_futimesat, 9, "f", 0"#, "stat d/f, write d/f"),
    (r#"SYS_utimensat, 9, "f", 0, 0"#, "stat d/f, write d/f"),
    (r#"SYS_rename, "f", "n""#, "read f, write f, write n"),
    (r#"SYS_renameat, 9, "f", AT_FDCWD, "n""#, "read d/f, write d/f, write n"),
    (r#"SYS_renameat2, AT_FDCWD, "f", 9, "f", 2"#, "read f, write f, read d/f, write d/f"),
    (r#"SYS_link, "f", "n""#, "absent n, read f, write n"),
    (
        r#"SYS_linkat, 9, "l", 9, "n", AT_SYMLINK_FOLLOW"#,
        "absent d/n, link d/l, read d/f, stat d, write d/n",
    ),
];

const FAILING_CALLS: &[(&str, &str)] = &[
    (r#"SYS_open, "n", O_RDONLY"#, "absent n"),
    (r#"SYS_open, "f", O_WRONLY | O_CREAT | O_EXCL, 0644"#, "stat f"),
    (r#"SYS_open, "f", O_DIRECTORY"#, "stat f"),
    (r#"SYS_open, "n/f", O_WRONLY | O_CREAT, 0644"#, "absent n, absent n/f"),
    (r#"SYS_openat2, 9, "n", (long[]){O_RDONLY, 0, 0}, 24"#, "absent d/n"),
    (r#"SYS_stat, "n", out"#, "absent n"),
    (r#"SYS_statx, 9, "n", 0, STATX_BASIC_STATS, out"#, "absent d/n"),
    (r#"SYS_access, "f", X_OK"#, "stat f"),
    (r#"SYS_readlink, "f", out, 99"#, "stat f"),
    (r#"SYS_getxattr, "f", "user.a", out, 99"#, "stat f"),
    (r#"SYS_lgetxattr, "l", "user.a", out, 99"#, "stat l"),
    (r#"SYS_listxattr, "n", out, 99"#, "absent n"),
    (r#"SYS_setxattr, "n", "user.a", "b", 1, 0"#, "absent n"),
    (r#"SYS_removexattr, "f", "user.a""#, "stat f"),
    (r#"SYS_execve, "n", (char *[]){"n", 0}, environ"#, "absent n"),
    (r#"SYS_execve, "f", (char *[]){"f", 0}, environ"#, "stat f"),
    (r#"SYS_chdir, "n""#, "absent n"),
    (r#"SYS_mkdir, "e", 0755"#, "stat e"),
    (r#"SYS_unlink, "n""#, "absent n"),
    (r#"SYS_rename, "n", "f""#, "absent n, stat f"),
    (r#"SYS_link, "f", "l""#, "stat f, stat l"),
];

/// Makes each call as a test of its own, and compares all that it touched in its folder.
fn check(project: &Sandbox, calls: &[(&str, &str)], succeed: bool) {
    // arm64 lacks the older calls. Its flags for an open have other values, so those are still tried.
    let known = project.sh("echo '#include <sys/syscall.h>' | gcc -dM -E -").stdout;
    let exists = |call: &str| known.contains(&format!("{} ", call.split(',').next().unwrap()));
    let open = if exists("SYS_open") { "SYS_open," } else { "SYS_openat, AT_FDCWD," };
    let calls = calls.iter().map(|(call, expected)| (call.replace("SYS_open,", open), *expected));
    let calls = Vec::from_iter(calls.filter(|(call, _)| exists(call)));
    let cases: String = (calls.iter().enumerate())
        .map(|(number, (call, _))| format!("case {number}: return syscall({call}) == -1;\n"))
        .collect();
    let main = format!(
        "char out[999]; int main(int n, char **words) {{ switch (atoi(words[1])) {{ {cases} }} }}"
    );
    compile(project, "../call", "", &main);
    project.files(&["seed/f", "seed/d/f"]);
    compile(project, "seed/p", "", "int main() {}");
    let each = format!("for n in $(seq 0 {})", calls.len() - 1);
    project.sh(&format!(
        "cd seed; mkdir e; cp p d; ln -s f l; ln -s f d/l; {each}; do cp -a . ../$n; done"
    ));
    // Untracked, the equal files would count as copies of each other.
    project.commit();
    project.record(&format!("{each}; do (cd $n; RTRACE_TEST=$n ../../call $n 9<d) || true; done"));

    let tests = project.export();
    assert_eq!(tests.len(), calls.len());
    let mut wrong = Vec::new();
    for test in tests {
        let folder = format!("{}/", text(&test["id"]));
        let (call, expected) = &calls[text(&test["id"]).parse::<usize>().unwrap()];
        let mut found = BTreeSet::new();
        for file in test["files"].as_array().unwrap().iter().filter(|file| file["own"] == true) {
            let Some(path) = text(&file["path"]).strip_prefix(&folder) else { continue };
            let kinds = file["access"].as_array().unwrap().iter();
            found.extend(kinds.map(|kind| format!("{} {path}", text(kind))));
        }
        if found != expected.split(", ").map(String::from).collect()
            || (test["outcome"] == "passed") != succeed
            || test["gaps"] != serde_json::json!([])
        {
            wrong.push(format!("{call}: {} with {found:?} {}", test["outcome"], test["gaps"]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

on_both_backends! {
    fn each_call_that_succeeds_gives_exactly_its_accesses(project) {
        check(project, CALLS, true);
    }

    fn each_call_that_fails_gives_what_it_learned(project) {
        check(project, FAILING_CALLS, false);
    }
}
