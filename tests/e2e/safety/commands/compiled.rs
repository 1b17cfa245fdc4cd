//! Go and Rust.

mod with_tools {
    use super::super::{ran, readers};
    use crate::sandbox::Sandbox;

    const GO_TEST: &str = r#"package shop
        import ("os"; "strings"; "testing")
        func TestMain(m *testing.M) {
            m.Run()
            if _, err := os.Stat("clean"); err != nil { os.Exit(3) }
        }
        func TestIt(t *testing.T) {
            os.WriteFile("../ran-it", []byte(os.Getenv("GO" + "FLAGS")), 0o644)
            if os.Getenv(strings.ToUpper("shop_mode")) != "" || testing.Verbose() { t.Fail() }
        }"#;

    #[test]
    fn a_go_package_passes_only_if_it_ran_and_depends_on_the_variables_that_it_read() {
        let project = Sandbox::new();
        project.write("go.mod", "module shop\n\ngo 1.21\n").write("it_test.go", GO_TEST);
        project.write("../settings", "GOFLAGS=-mod=mod\n").files(&["clean"]).commit();
        for flags in ["-count=0", "-list=."] {
            project.sh(&format!("GOFLAGS={flags} rtrace run -- go test ./..."));
            assert_eq!(project.export().len(), 0, "{flags}");
        }
        project.sh("GOENV=$PWD/../settings rtrace run -- go test ./...");
        assert_eq!(project.sh("cat ../ran-it").stdout, "");

        project.sh("rtrace run -- go test ./...");
        assert_eq!(ran(&project, "go test -failfast .", 0), [""; 0]);
        assert_eq!(ran(&project, "go test -v ./...", 1), ["it"]);
        assert_eq!(readers(&project, "SHOP_MODE"), ["."]);
        assert_eq!(readers(&project, "SHOP_OTHER"), [""; 0]);

        project.try_sh("rm clean; rtrace run -- go test ./...").exits(1);
        assert_eq!(ran(&project, "go test ./...", 1), ["it"]);
    }

    #[test]
    fn a_rust_test_sees_no_plugin_and_its_own_harness_gets_no_pass_for_other_arguments() {
        let project = Sandbox::new();
        let package = "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n";
        let own = "[[test]]\nname = 'own'\nharness = false\n";
        project.write("Cargo.toml", [package, own].concat()).write(".gitignore", "target/\n");
        let clean = r#"for (name, value) in std::env::vars() { assert!(!value.contains("/.rtrace-") && name != "NEXTEST_NO_TESTS" || name == "PYTHONPATH", "{name}") }"#;
        project.write("tests/clean.rs", format!("#[test] fn it() {{ {clean} }}"));
        project.write("src/lib.rs", format!("//! ```\n//! {clean}\n//! ```\n"));
        let own = r#"fn main() { assert!(!std::env::args().any(|word| word == "json")) }"#;
        project.write("tests/own.rs", own).sh("cargo generate-lockfile -q --offline");
        project.commit().sh("export RTRACE_PLUGINS=java,go,node,native
             rtrace run -- cargo test --offline
             for file in tests/clean.rs src/lib.rs; do echo 'fn _more() {}' >> $file; done
             rtrace select -- cargo test --offline
             rtrace select -- cargo nextest run --offline --test clean");
        project.sh("rtrace run -- cargo test --offline --test own");
        project
            .try_sh("rtrace select -- cargo test --offline --test own -- --format json")
            .exits(101);
    }
}
