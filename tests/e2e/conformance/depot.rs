//! `examples/depot`: JUnit, a C++ program, JNI, a CSV file, migrations and two databases.

mod with_tools {
    use crate::sandbox::{Sandbox, repository};

    const TEST: &str = "./test.sh -B -o -Dmaven.repo.local=$TOOLS/maven";
    const LOADERS: [&str; 2] =
        ["depot.LoaderTest#fillsPostgres", "depot.LoaderTest#fillsSqlite(java.nio.file.Path)"];

    #[test]
    fn a_change_in_any_language_selects_the_tests_that_depend_on_it() {
        let project = Sandbox::new();
        project.sh(&format!(
            "cp -r '{}/examples/depot/.' .; rm -rf build target",
            repository().display()
        ));
        // The second recording has nothing to build.
        for _ in 0..2 {
            project.commit().sh(&format!("rtrace run --strict -- {TEST}")).says("6 passed");
            project.selects_nothing();
            for path in ["loader/pricing.h", "data/stock.csv"] {
                project.sh(&format!("cp -p {path} ../kept; echo >> {path}"));
                assert_eq!(
                    project.selected(&[]),
                    LOADERS,
                    "{}",
                    project.sh("rtrace select --explain").stdout
                );
                project.sh(&format!("cp -p ../kept {path}"));
            }
        }
        assert_eq!(project.selected(&["--changed", "src/main/java/depot/Loader.java"]), LOADERS);
        let label = "src/main/java/depot/Label.java";
        project
            .sh(&format!("cp -p {label} ../kept; sed -i 's/return/int unused; return/' {label}"));
        assert_eq!(project.selected(&[]).len(), 1);
        project.sh(&format!("cp -p ../kept {label}"));

        project.sh(&format!("rtrace run --strict --detail functions -- {TEST}"));
        for (call, test) in ["PQfinish", "sqlite3_close"].into_iter().zip(LOADERS) {
            let edit = format!(
                "cp -p loader/main.cpp ../kept; sed -i 's/{call}(/(void){call}(/' loader/main.cpp"
            );
            project.sh(&edit);
            assert_eq!(project.selected(&[]), [test]);
            project.sh("cp -p ../kept loader/main.cpp");
        }
        for (path, edit, test) in [
            ("bridge/bridge.cpp", "s/47/46/", "depot.PalletTest#roundsUp"),
            ("migrations/shelves.sql", "s/north/east/", "depot.SchemaTest#hasShelves"),
            ("migrations/suppliers.sql", "s/name/title/", "depot.SchemaTest#hasSuppliers"),
        ] {
            project.sh(&format!("cp -p {path} ../kept; sed -i {edit} {path}"));
            assert_eq!(project.selected(&[]), [test]);
            project.sh(&format!("cp -p ../kept {path}"));
        }
        let broken = project
            .try_sh(&format!("sed -i s/20/25/ loader/pricing.h; rtrace select -- {TEST}"))
            .exits(1);
        assert!(broken.stdout.contains("Tests run: 2, Failures: 2"), "{}", broken.stdout);
    }
}
