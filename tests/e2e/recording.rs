//! What is recorded, and for which test.

use crate::sandbox::Sandbox;

on_both_backends! {
    fn a_test_inherits_from_its_launcher_and_not_from_its_siblings(project) {
        project.files(&["a", "b", "settings"]);
        project.record("x=$(cat settings); rtrace case A -- cat a; RTRACE_TEST=B cat b");
        assert_eq!(project.who("a"), ["A"]);
        assert_eq!(project.who("b"), ["B"]);
        assert_eq!(project.who("settings"), ["A", "B"]);
        assert!(project.who_owns("settings").is_empty());
        assert_eq!(Vec::from_iter(project.own("A")), ["read a"]);
    }
}
