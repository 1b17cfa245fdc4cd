//! `rtrace doctor` says what a run would meet, and its cures work.

use serde_json::Value;

use super::host::HIDE_BTF;
use crate::sandbox::Sandbox;

fn lacks(report: &Value) -> Vec<&str> {
    let checks = report["checks"].as_array().unwrap().iter();
    checks.filter(|check| check["ok"] == false).map(|c| c["name"].as_str().unwrap()).collect()
}

fn cures(report: &Value, name: &str) -> Vec<String> {
    let mut checks = report["checks"].as_array().unwrap().iter();
    let cures = checks.find(|check| check["name"] == name).unwrap()["cures"].as_array().unwrap();
    cures.iter().map(|cure| cure["command"].as_str().unwrap().into()).collect()
}

#[test]
fn it_names_the_backend_that_a_run_uses_and_writes_nothing() {
    for backend in ["auto", "ptrace"] {
        let project = Sandbox::on(backend);
        let report = project.rtrace(&["doctor", "--format", "json"]).exits(0).json();
        let used = report["backend"].as_str().unwrap();
        let text = project.rtrace(&["doctor"]).exits(0).stdout;
        assert!(text.ends_with(&format!("`rtrace run` would use {used}.\n")), "{text}");
        assert_eq!(project.root.read_dir().unwrap().count(), 0);
        project.record("true").says(&format!("with {used}:"));
    }
}

#[test]
fn it_fails_where_the_backend_is_refused() {
    let project = Sandbox::on("ptrace");
    project.refusing("ptrace");
    let report = project.try_sh("./no_ptrace rtrace doctor --format json").exits(1).json();
    assert!(report["backend"].is_null());
    assert!(lacks(&report).contains(&"ptrace"));
    assert_eq!(cures(&report, "ptrace"), ["docker run --cap-add SYS_PTRACE IMAGE"]);
}

mod as_root {
    use super::*;

    fn examine(script: &str, code: i32) -> Value {
        let script = format!("{script} rtrace doctor --format json");
        Sandbox::new().on_own_host(&script).exits(code).json()
    }

    #[test]
    fn root_lacks_nothing() {
        let report = examine("", 0);
        assert_eq!((lacks(&report), &report["backend"]), (vec![], &"ebpf".into()));
    }

    #[test]
    fn hidden_type_information_leaves_ptrace() {
        let report = examine(&format!("{HIDE_BTF};"), 0);
        assert_eq!((lacks(&report), &report["backend"]), (vec!["btf", "ebpf"], &"ptrace".into()));
    }

    #[test]
    fn a_missing_proc_leaves_nothing() {
        let report = examine("mount -t tmpfs hidden /proc;", 1);
        assert_eq!(lacks(&report), ["proc", "ebpf", "ptrace"]);
    }

    #[test]
    fn a_container_is_not_told_to_use_sudo() {
        for container in ["setpriv --bounding-set=-sys_admin,-bpf,-perfmon", "unshare -Ur"] {
            let report = examine(container, 0);
            assert_eq!(lacks(&report), ["privileges", "ebpf"]);
            assert!(cures(&report, "privileges").iter().all(|cure| cure.contains("--cap-add BPF")));
        }
    }

    mod with_tools {
        use super::*;

        #[test]
        fn each_cure_for_an_ordinary_user_gives_ebpf() {
            let project = Sandbox::new();
            let doctor = "as_user rtrace doctor --format json";
            let report = project.on_own_host(doctor).exits(0).json();
            assert_eq!(lacks(&report), ["privileges", "ebpf"]);
            assert_eq!(report["backend"], "ptrace");
            let [with_flag, for_good] = &cures(&report, "privileges")[..] else { panic!() };

            let script = format!("as_user {}", with_flag.replace("CMD", "true"));
            project.on_own_host(&script).exits(0).says("with ebpf");
            for script in [format!("{doctor} --sudo"), format!("as_user {for_good}; {doctor}")] {
                let report = project.on_own_host(&script).exits(0).json();
                assert_eq!((lacks(&report), &report["backend"]), (vec![], &"ebpf".into()));
            }
        }
    }
}

#[test]
fn it_finds_the_runner_behind_a_command_and_runs_nothing() {
    let project = Sandbox::new();
    let scripts = r#"{"scripts": {"test": "npm run unit && npm test", "unit": "jest", "other": "mocha"},
                      "jest": {"preset": "ts-jest"}}"#;
    project.write("package.json", scripts).write("Makefile", "check:\n\t./all.sh # now\n# mvn\n");
    project.script("all.sh", "touch ran; python -m pytest; ./all.sh");
    for (command, runners, step) in [
        ("npm test", &["Jest"][..], "isolatedModules"),
        ("npm run other", &["Mocha"], "--parallel"),
        ("make check", &["pytest"], "rtrace run -- make check"),
        ("cargo test", &["cargo"], "nextest"),
        ("rspec", &[], "rtrace case"),
    ] {
        let report = project.sh(&format!("rtrace doctor --format json -- {command}")).json();
        let found = report["project"]["runners"].as_array().unwrap().iter();
        assert_eq!(Vec::from_iter(found.map(|it| it["name"].as_str().unwrap())), runners);
        assert!(report["project"]["step"].as_str().unwrap().contains(step), "{report}");
    }
    assert!(project.sh("rtrace doctor -- make").stdout.contains("Found pytest in ./all.sh."));
    project.sh("test ! -e ran; test ! -e .rtrace");
}
