//! What the metadata of Cargo, Go and Java leaves out.

use super::{archive, each_selects};
use crate::sandbox::Sandbox;

const MACRO: &str = r#"#[proc_macro]
pub fn count(folder: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let package = std::env::var("CARGO_MANIFEST_DIR").unwrap();
    let folder = [package, folder.to_string().replace('"', "")].join("/");
    std::fs::read_dir(folder).unwrap().count().to_string().parse().unwrap()
}"#;
const SCRIPT: &str = r#"fn main() {
    std::fs::read("../schema").unwrap();
    let here = std::env::current_dir().unwrap().join(["ven", "dor"].concat());
    println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-link-search=native={}", here.display());
}"#;

mod with_tools {
    use super::*;

    #[test]
    fn cargo_leads_to_what_scripts_and_macros_read_in_a_crate_of_any_name() {
        let project = Sandbox::new();
        project.write(
            "Cargo.toml",
            "[workspace]\nresolver = '2'\nmembers = ['registry', 'count', 'linked']\n",
        );
        for (name, more) in [
            ("registry", "[dependencies]\ncount = { path = '../count' }"),
            ("count", "[lib]\nproc-macro = true\ntest = false"),
            ("linked", ""),
        ] {
            let manifest = format!(
                "[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n{more}\n"
            );
            project.write(format!("{name}/Cargo.toml"), manifest);
        }
        project.write(
            "registry/src/lib.rs",
            "#[test] fn r() { println!(\"{}{}\", count::count!(\"cases\"), env!(\"RATE\")) }\n",
        );
        project
            .write("count/src/lib.rs", MACRO)
            .write("linked/build.rs", SCRIPT)
            .write("linked/src/lib.rs", "#[test] fn l() {}\n");
        project
            .files(&["registry/cases/one", "schema", "README.md"])
            .write(".gitignore", "target/\nout/\n");
        project.sh(&archive("linked/vendor/librate.a", 19));
        project.sh("RATE=1 cargo test --offline --no-run");
        let run = "for name in registry linked; do rtrace case $name -- $(cat out/$name); done";
        project.sh("for name in registry linked; do find target/debug/deps -name \"$name-*\" -executable > out/$name; done");
        project.suite(run);
        each_selects(
            &project,
            &[
                ("echo >> registry/src/lib.rs", "registry"),
                ("touch registry/cases/two", "registry"),
                ("touch registry/build.rs", "registry"),
                ("echo 1 >> schema", "linked"),
                (&archive("linked/vendor/librate.a", 20), "linked"),
                ("echo >> count/Cargo.toml", "linked registry"),
                ("touch linked/vendor/notes registry/notes", ""),
            ],
        );
        project.sh("RATE=2 cargo test --offline --no-run");
        assert_eq!(project.selected(&["--built"]), ["registry"]);
    }

    #[test]
    fn go_leads_to_what_tests_embed_and_to_what_may_read_a_variable() {
        let project = Sandbox::new();
        project.write("go.mod", "module shop\n\ngo 1.21\n");
        let test = |package: &str, pattern: &str| {
            format!(
                "package {package}\nimport (\"embed\"; \"testing\")\n//go:embed {pattern}\nvar files embed.FS\nfunc Test{}(t *testing.T) {{}}\n",
                package.len()
            )
        };
        project
            .write("a_test.go", test("shop", "inner/*.txt"))
            .write("b_test.go", test("shop_test", "outer"));
        project.files(&["inner/one.txt", "outer/deep/one", "README.md"]).commit();
        project.sh("rtrace run --strict -- go test -vet=off .");
        each_selects(
            &project,
            &[
                ("touch inner/two.txt", "go ."),
                ("touch outer/deep/two", "go ."),
                ("echo 'package shop' > new.go", "go ."),
                ("touch inner/two.md new.txt", ""),
            ],
        );
        let manifest = project.manifest(".").to_string();
        assert!(manifest.contains("src/time/zoneinfo_unix.go") && !manifest.contains("src/sort/"));
    }

    #[test]
    fn java_leads_to_a_tracked_library_and_to_a_class_that_hides_an_import() {
        let project = Sandbox::new();
        let library = |rate| {
            format!(
                "mkdir -p out/lib lib; echo 'package tax; public class Rate {{ public static final int N = {rate}; }}' > out/Rate.java
                 javac -d out/lib out/Rate.java; jar cf lib/tax.jar -C out/lib .; rm -r out/lib out/Rate.java"
            )
        };
        project.write(".gitignore", "out/\n").files(&["README.md"]).sh(&library(19));
        project.write("src/main/java/Other.java", "class Other {}");
        project.write(
            "src/test/java/shop/A.java",
            "package shop; import tax.*; class A { public static void main(String[] words) { int n = Rate.N; } }",
        );
        project.sh("javac -cp lib/tax.jar -d out/test src/test/java/shop/A.java");
        project.suite("rtrace case A -- java -cp out/test shop.A");
        each_selects(
            &project,
            &[
                (&library(20), "A"),
                (&library(19), ""),
                ("mkdir src/main/java/shop; touch src/main/java/shop/Rate.java", "A"),
            ],
        );
    }
}
