//! Falling back without privilege, and keeping borrowed privilege from the command and its files.

use std::os::unix::fs::MetadataExt;

use super::host::{HIDE_BTF, USER};
use crate::sandbox::Sandbox;

#[test]
fn the_command_does_not_run_where_nothing_can_trace_it() {
    let project = Sandbox::on("ptrace");
    project.refusing("ptrace");
    let ran = project.try_sh("./no_ptrace rtrace run -- touch ran").exits(125);
    ran.says("ptrace is not allowed here").says("rtrace doctor");
    assert!(!project.root.join("ran").exists());
}

mod as_root {
    use super::*;

    const READ_A: &str = "-- env RTRACE_TEST=A cat a";

    fn project() -> Sandbox {
        let project = Sandbox::new();
        project.files(&["a"]);
        project
    }

    #[track_caller]
    fn falls_back(launcher: &str, reason: &str, cure: &str) {
        let project = project();
        let ran = project.on_own_host(&format!("{launcher} {READ_A}")).exits(0);
        let notices: Vec<_> = ran.stderr.lines().filter(|line| line.contains("eBPF")).collect();
        let [notice] = notices[..] else { panic!("{}", ran.stderr) };
        assert!(["using ptrace", reason, cure].iter().all(|it| notice.contains(it)), "{notice}");
        assert_eq!(ran.stdout, "a\n");
        assert_eq!(project.who("a"), ["A"]);

        let ran = project.on_own_host(&format!("{launcher} --backend ebpf {READ_A}"));
        assert_eq!(ran.exits(125).says(reason).says(cure).stdout, "");
    }

    #[test]
    fn an_ordinary_user_falls_back_to_ptrace() {
        falls_back("as_user rtrace run", "needs privileges", "--sudo");
    }

    #[test]
    fn a_closed_folder_on_the_path_selects_nothing_until_it_shows_the_program() {
        let project = project();
        project.script("closed/cat", "true");
        let ran = project.on_own_host(
            r#"chown -R root closed; chmod 700 closed
               echo 'PATH=$PWD/closed:$PATH; RTRACE_TEST=A env cat a; RTRACE_TEST=B env test ! -x closed/cat' >suite.sh
               as_user rtrace run --strict -- sh suite.sh >/dev/null
               as_user rtrace select; echo opened
               chmod 755 closed; as_user rtrace select"#,
        );
        assert_eq!(ran.exits(0).lines(), ["opened", "A", "B"]);
    }

    #[test]
    fn root_in_a_plain_container_falls_back_to_ptrace() {
        let launcher = "setpriv --bounding-set=-all,+dac_override rtrace run";
        falls_back(launcher, "needs privileges", "container needs CAP_BPF");
    }

    #[test]
    fn a_kernel_without_type_information_falls_back_to_ptrace() {
        let launcher = format!("{HIDE_BTF}; rtrace run");
        falls_back(&launcher, "/sys/kernel/btf/vmlinux", "CONFIG_DEBUG_INFO_BTF");
    }

    #[test]
    fn a_missing_proc_is_named() {
        let script = format!("mount -t tmpfs hidden /proc; rtrace run {READ_A}");
        assert_eq!(project().on_own_host(&script).exits(125).says("mount -t proc").stdout, "");
    }

    mod with_tools {
        use super::*;

        /// A way to lend privilege: root's set-up, and the words around `rtrace`'s arguments.
        struct Way {
            set_up: &'static str,
            rtrace: &'static str,
            flag: &'static str,
        }

        const FLAG: Way = Way { set_up: "", rtrace: "rtrace", flag: "--sudo" };
        const SUDO: Way = Way { set_up: "", rtrace: "sudo rtrace", flag: "" };
        const CAPABILITIES: Way =
            Way { set_up: "setcap cap_bpf,cap_perfmon=ep $RTRACE;", rtrace: "rtrace", flag: "" };
        /// More than rtrace asks for, and enough to read any file.
        const AMPLE_CAPABILITIES: Way =
            Way { set_up: "setcap cap_sys_admin,cap_dac_override=ep $RTRACE;", ..CAPABILITIES };
        const WAYS: [Way; 4] = [FLAG, SUDO, CAPABILITIES, AMPLE_CAPABILITIES];

        impl Way {
            fn run(&self, arguments: &str) -> String {
                format!("{} as_user {} run {} {arguments}", self.set_up, self.rtrace, self.flag)
            }
        }

        #[test]
        fn the_command_and_the_index_belong_to_the_user() {
            let identity =
                "sh -c 'id; echo $HOME; grep -E ^[UG]id:\\|^Cap /proc/self/status; cat a'";
            for (way, backend) in WAYS.iter().flat_map(|way| [(way, "ebpf"), (way, "ptrace")]) {
                let project = project();
                let untraced = project.on_own_host(&format!("as_user {identity}")).exits(0);
                assert!(untraced.stdout.contains("54322(staff)"));
                let run = way.run(&format!("--backend {backend} -- env RTRACE_TEST=A {identity}"));
                let traced = project.on_own_host(&run).exits(0).says("no gaps");
                assert_eq!(traced.stdout, untraced.stdout, "{run}");
                assert_eq!(project.who("a"), ["A"]);
                let folder = project.root.join(".rtrace");
                let made = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
                for file in made.chain([folder]).map(|path| path.metadata().unwrap()) {
                    assert_eq!((file.uid(), file.gid()), (USER, USER), "{run}");
                }
            }
        }

        #[test]
        fn the_command_keeps_its_environment_and_input() {
            for way in [FLAG, CAPABILITIES] {
                let run = way.run(
                    "--backend ebpf -- sh -c 'echo $TMPDIR $LD_LIBRARY_PATH $MINE ${PATH##*:} \
                     ${SUDO_USER-none}; cat' <a",
                );
                let script = format!(
                    "export TMPDIR=$PWD/../host/home LD_LIBRARY_PATH=/libs MINE=1 \
                     PATH=$PATH:/venv; {run}"
                );
                let project = project();
                let kept = format!("{}/../host/home /libs 1 /venv none", project.root.display());
                assert_eq!(project.on_own_host(&script).exits(0).lines(), [&kept, "a"]);
            }
        }

        #[test]
        fn rtrace_holds_no_privilege_while_the_command_runs() {
            for way in WAYS {
                let threads = "sh -c 'cat /proc/$PPID/task/*/status'";
                let ran = project().on_own_host(&way.run(&format!("--backend ebpf -- {threads}")));
                let lines = ran.exits(0).lines();
                let values = |name: &str| -> std::collections::BTreeSet<&str> {
                    let rows = lines.iter().filter_map(|line| line.strip_prefix(name));
                    rows.flat_map(str::split_whitespace).collect()
                };
                assert_eq!(values("Uid:"), [USER.to_string().as_str()].into());
                assert_eq!(values("CapPrm:"), ["0000000000000000"].into());
            }
        }

        #[test]
        fn a_file_that_only_root_can_read_is_never_hashed() {
            for way in WAYS {
                let project = project();
                project.write("private", "a\n");
                // Root's shell opens it, so the command does read it.
                let run = way.run("--backend ebpf -- env RTRACE_TEST=A cat a - <private");
                let script = format!("chown root private; chmod 600 private; {run}");
                assert_eq!(project.on_own_host(&script).exits(0).stdout, "a\na\n");
                let manifest = project.manifest("A");
                let hash = |path: &str| {
                    let mut files = manifest["files"].as_array().unwrap().iter();
                    files.find(|file| file["path"] == path).unwrap()["hash"].clone()
                };
                assert!(hash("a").is_string());
                assert!(hash("private").is_null(), "{run}");
            }
        }

        #[test]
        fn an_index_that_only_root_can_reach_is_neither_read_nor_written() {
            let project = project();
            project.rtrace(&["run", "--index", "../vault/index", "--", "cat", "a"]).exits(0);
            project.sh("chmod 755 ../vault; chmod 600 ../vault/index");
            let vault = || project.sh("ls -A ../vault; cksum ../vault/index").stdout;
            let before = vault();
            for way in WAYS {
                for index in ["../vault/index", "../vault/new"] {
                    let run = way.run(&format!("--index {index} {READ_A}"));
                    project.on_own_host(&run).exits(125).says("ermission denied");
                }
                let Way { set_up, rtrace, .. } = way;
                let query = format!("{set_up} as_user {rtrace} who --index ../vault/index a");
                project.on_own_host(&query).exits(2).says("ermission denied");
                assert_eq!(vault(), before);
            }
        }

        #[test]
        fn a_library_that_the_user_preloads_never_runs_with_privilege() {
            let project = project();
            project.write(
                "../loud.c",
                r#"
                #include <stdio.h>
                #include <string.h>
                __attribute__((constructor)) void tell() {
                    char line[256];
                    FILE *status = fopen("/proc/self/status", "r");
                    while (status && fgets(line, sizeof line, status))
                        if (!strncmp(line, "CapPrm:", 7)) dprintf(2, "%s", line);
                }"#,
            );
            project.sh("gcc -shared -fPIC -o loud.so ../loud.c");
            for way in WAYS {
                let run = way.run("--backend ebpf -- cat a");
                let run = run.replace("as_user", "as_user env LD_PRELOAD=$PWD/loud.so");
                let ran = project.on_own_host(&run).exits(0);
                let told = Vec::from_iter(ran.stderr.lines().filter(|it| it.starts_with("CapPrm")));
                assert!(told.iter().all(|line| line.ends_with("0000000000000000")), "{run}");
                // sudo removes the variable. Otherwise the command still gets it.
                assert_eq!(told.is_empty(), way.rtrace.starts_with("sudo"), "{run}");
            }
        }

        #[test]
        fn a_refusal_by_sudo_falls_back_to_ptrace() {
            let launcher = "sed -i s/NOPASSWD:.ALL/NOPASSWD:!ALL/ /etc/sudoers
                            as_user rtrace run --sudo";
            let ran = project().on_own_host(&format!("{launcher} {READ_A}")).exits(0);
            assert_eq!(ran.says("using ptrace").says("sudo ended with").stdout, "a\n");
        }
    }
}
