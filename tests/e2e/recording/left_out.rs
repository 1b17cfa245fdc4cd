//! The named rules by which a path stays out of a manifest.

use crate::sandbox::Sandbox;

on_both_backends! {
    fn who_and_the_log_name_the_rule_that_left_a_path_out(project) {
        project.files(&["data", "never"]).write("test_a.py", "def test(): open('data').close(); open('/etc/passwd').close()\n");
        project.write("listed/other.txt", "").commit();
        let log = project.sh("RTRACE_LOG=debug rtrace run -- pytest -q").stderr;
        assert!(log.contains("drop /etc/passwd by the rule machine"), "{log}");
        assert!(log.contains("drop list listed by the rule scan"), "{log}");

        for (path, rules) in [
            ("/etc/passwd", "machine"),
            ("listed", "scan"),
            (".pytest_cache/v/cache/nodeids", "tool-cache"),
            ("../beside", "temporary"),
            ("unknown", ""),
        ] {
            let answer = project.rtrace(&["who", "--explain", "--format", "json", path]).json();
            let named = answer["left_out"].as_array().unwrap().iter().map(|it| it["rule"].as_str().unwrap());
            assert_eq!(Vec::from_iter(named).join(" "), rules, "{path}");
        }
        let explained = project.rtrace(&["who", "--explain", "/etc/passwd"]);
        assert!(explained.says("the rule machine left out /etc/passwd: it describes").stdout.is_empty());
        assert!(!project.sh("rtrace run -- pytest -q").stderr.contains("by the rule"));
    }
}
