//! cargo nextest, on a crate with no dependencies.

mod with_tools {
    use crate::recording::outcomes;
    use crate::sandbox::Sandbox;

    const PACKAGE: &str = "[package]\nname = 'tiny'\nedition = '2021'\n[workspace]\n";

    on_both_backends! {
        fn a_build_that_fails_records_no_test(project) {
            project.write("Cargo.toml", PACKAGE).write("src/lib.rs", "not Rust");
            project.try_sh("rtrace run -- cargo nextest run --offline").exits(101);
            assert!(project.export().is_empty());
        }

        fn each_test_has_its_own_manifest_and_outcome(project) {
            project.files(&["a", "b", "c"]);
            project.write("Cargo.toml", PACKAGE);
            project.write("src/lib.rs", r#"
                #[test] fn reads() { std::fs::read("a").unwrap(); }
                #[test] fn fails() { panic!(); }
                #[test] fn spawns() { std::process::Command::new("cat").arg("b").status().unwrap(); }
            "#);
            project.write("tests/outer.rs", r#"#[test] fn reads() { std::fs::read("c").unwrap(); }"#);
            project.write(".gitignore", "target\nCargo.lock\n").commit();
            let ran = project.try_sh("rtrace run -- cargo nextest run --offline --no-fail-fast");
            ran.exits(100).says("recorded 4 tests (3 passed, 1 failed)").says("no gaps");
            assert_eq!(outcomes(project), ["fails failed", "reads passed", "reads passed", "spawns passed"]);
            assert_eq!(project.who("a"), ["tiny reads"]);
            assert_eq!(project.who("b"), ["tiny spawns"]);
            assert_eq!(project.who("c"), ["tiny::outer reads"]);
            assert_eq!(project.who("tests/outer.rs"), ["tiny::outer reads"]);
        }
    }
}
