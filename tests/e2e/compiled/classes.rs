use super::{after, record};
use crate::conformance::java::JARS;
use crate::sandbox::Sandbox;

const MAIN: &str = "src/main/java/shop";
const BUILD: &str = "set -e; rm -rf out; javac --release 8 -d out/main src/main/java/shop/*.java
    cp -r src/main/resources/. out/main; jar cf out/shop.jar -C out/main .
    javac --release 8 -d out/test -cp out/shop.jar:$(cat libraries) src/test/java/shop/*.java";

/// The tests are methods of one class, and run in the order of their names.
fn shop(classes: &[(&str, &str)], tests: &[(&str, &str)]) -> Sandbox {
    let project = Sandbox::new();
    let jars = JARS.split(' ').map(|name| format!("/usr/share/java/{name}.jar"));
    project.write("libraries", Vec::from_iter(jars).join(":")).write("build.sh", BUILD);
    // Debian's own needs a newer Java than 8.
    project.write(
        "src/test/java/shop/OpenTestReportGeneratingListener.java",
        "package org.junit.platform.reporting.open.xml;
         public class OpenTestReportGeneratingListener implements org.junit.platform.launcher.TestExecutionListener {}",
    );
    project.files(&["src/main/resources/rates.csv", "src/main/resources/unread.csv"]);
    for (name, members) in classes {
        project.write(
            format!("{MAIN}/{name}.java"),
            format!("package shop; public class {name} {{ {members} }}"),
        );
    }
    let methods = tests
        .iter()
        .map(|(name, body)| format!("@Test void {name}() throws Exception {{ {body} }}\n"));
    project.write(
        "src/test/java/shop/ShopTest.java",
        format!(
            "package shop; import org.junit.jupiter.api.*;
             @TestMethodOrder(MethodOrderer.MethodName.class) class ShopTest {{ {} }}",
            String::from_iter(methods)
        ),
    );
    project
}

fn tests(java: &str, code: &str) -> String {
    format!(
        "{java} -cp out/test:{code}:$(cat libraries) org.junit.platform.console.ConsoleLauncher -c shop.ShopTest"
    )
}

fn edit(class: &str, old: &str) -> String {
    format!("sed -i s/{old}/99/ {MAIN}/{class}.java")
}

fn cart() -> Sandbox {
    shop(
        &[
            ("Limits", "static final int MAX = 10;"),
            (
                "Cart",
                "static int most() { return Limits.MAX; } static class Line { int sum() { return 11; } }",
            ),
            ("Tax", "static int rate() { return 12; }"),
        ],
        &[
            ("a", "Cart.most();"),
            ("b", "Tax.rate();"),
            ("c", "new Cart.Line().sum();"),
            ("d", "Tax.rate();"),
            ("e", "getClass().getResourceAsStream(\"/rates.csv\").read();"),
            ("f", ""),
        ],
    )
}

mod with_tools {
    use super::*;

    #[test]
    fn each_test_depends_on_its_own_classes_in_a_jar_or_a_folder() {
        let project = cart();
        let in_the_run = format!("sh -c \". ./build.sh; {}\"", tests("java", "out/shop.jar"));
        for command in [
            in_the_run,
            tests("$TOOLS/openjdk/bin/java", "out/shop.jar"),
            tests("java", "out/main"),
        ] {
            project.sh("sh build.sh");
            record(&project, "files", &command);
            assert_eq!(after(&project, &edit("Tax", "12")), "b d", "{command}");
            assert_eq!(after(&project, &edit("Cart", "11")), "a c", "{command}");
            assert_eq!(after(&project, &format!("echo '// Note.' >> {MAIN}/Tax.java")), "");
            assert_eq!(after(&project, "echo >> src/main/resources/rates.csv"), "e", "{command}");
        }
    }

    #[test]
    fn a_constant_selects_the_tests_of_the_classes_that_copied_it() {
        let project = cart();
        project.sh("sh build.sh");
        record(&project, "files", &tests("java", "out/shop.jar"));
        let files = project.manifest("shop.ShopTest#b")["files"].clone();
        let jar = files.as_array().unwrap().iter().find(|it| it["path"] == "out/shop.jar").unwrap();
        assert!(jar["parts"].as_array().unwrap().contains(&"shop/Tax.class".into()), "{jar}");
        assert_eq!(after(&project, &edit("Limits", "10")), "a c");
        assert_eq!(after(&project, "echo >> src/main/resources/unread.csv"), "");
        project.sh(&edit("Tax", "12"));
        assert_eq!(project.selected(&["--cautious"]).len(), 6);
    }

    #[test]
    fn once_built_a_lambda_counts_for_the_tests_that_ran_it_and_a_new_test_for_none() {
        let rules = "static final Runnable A = () -> Math.abs(11), B = () -> Math.abs(12);";
        let project =
            shop(&[("Rules", rules)], &[("a", "Rules.A.run();"), ("b", "Rules.B.run();")]);
        project.sh("sh build.sh");
        record(&project, "functions", &tests("java", "out/main"));
        let new =
            "sed -i 's/@Test void a/@Test void more() {} &/' src/test/java/shop/ShopTest.java";
        project.sh(&format!("{}; {new}; sh build.sh", edit("Rules", "12")));
        assert_eq!(project.selected(&["--built"]), ["shop.ShopTest#b"]);
    }

    #[test]
    fn a_module_in_a_folder_is_judged_by_its_methods() {
        let project = cart();
        project.write(format!("{MAIN}/module-info.java"), "module shop { exports shop; }");
        let build = format!(
            "javac -d target/classes {MAIN}/*.java; cp src/main/resources/* target/classes
             javac -d target/test-classes -cp target/classes:$(cat libraries) src/test/java/shop/*.java"
        );
        let command = "java -p target/classes --add-modules shop --patch-module shop=target/test-classes \
            --add-reads shop=ALL-UNNAMED --add-opens shop/shop=ALL-UNNAMED -cp target/test-classes:$(cat libraries) \
            org.junit.platform.console.ConsoleLauncher -c shop.ShopTest";
        project.sh(&build);
        record(&project, "functions", command);
        let added = format!("echo 'package shop; class More {{}}' > {MAIN}/More.java");
        project.sh(&format!("{}; {added}; {build}", edit("Tax", "12")));
        assert_eq!(project.selected(&["--built"]), ["shop.ShopTest#b", "shop.ShopTest#d"]);
    }

    #[test]
    fn what_prepares_a_class_counts_for_its_own_tests() {
        let project = shop(&[("Tax", "static boolean has() { return 11 > 0; }")], &[]);
        let condition = "@org.junit.jupiter.api.condition.EnabledIf(\"shop.Tax#has\")";
        for (name, mark) in [("a", ""), ("b", condition), ("c", "")] {
            let class =
                format!("{mark} class {name} {{ @org.junit.jupiter.api.Test void {name}() {{}} }}");
            project
                .write(format!("src/test/java/shop/{name}.java"), format!("package shop; {class}"));
        }
        project.sh("sh build.sh");
        let command = format!("{} -c shop.a -c shop.b -c shop.c", tests("java", "out/main"));
        record(&project, "functions", &command);
        assert_eq!(after(&project, &edit("Tax", "11")), "b");
    }

    /// The launcher's own command-line library lies beneath each test.
    #[test]
    fn what_the_jdk_has_seen_of_a_class_counts_for_later_tests() {
        let rows = "public static class Row implements java.io.Serializable { static final long serialVersionUID = 1; int size; }";
        let write = "new java.io.ObjectOutputStream(new java.io.ByteArrayOutputStream()).writeObject(new Rows.Row());";
        let project = shop(&[("Rows", rows)], &[("a", ""), ("b", write), ("c", write)]);
        project.sh("sh build.sh");
        record(&project, "functions", &tests("java", "out/main"));
        project.sh(&format!("sed -i 's/int size/transient &/' {MAIN}/Rows.java; sh build.sh"));
        assert_eq!(project.selected(&["--built"]), ["shop.ShopTest#b", "shop.ShopTest#c"]);
    }

    #[test]
    fn a_jar_with_no_sources_is_judged_by_its_entries() {
        let project = cart();
        project.sh("sh build.sh; mkdir lib; mv out/shop.jar lib; mv src/main ../main");
        record(&project, "files", &tests("java", "lib/shop.jar"));
        let again = "touch -d yesterday out/main/shop/*; jar cf lib/shop.jar -C out/main .";
        assert_eq!(after(&project, again), "");
        assert_eq!(after(&project, &format!("echo >> out/main/rates.csv; {again}")), "e");
    }

    #[test]
    fn what_a_static_field_keeps_selects_the_tests_that_reach_it() {
        let loader = |number| format!("public static int load() {{ return {number}; }}");
        let project = shop(
            &[
                ("Early", &loader(11)),
                ("Table", "static int size = Early.load();"),
                ("Lazy", &loader(12)),
                (
                    "Single",
                    "static Integer it; static int get() { return it == null ? it = Lazy.load() : it; }",
                ),
                ("Reflected", &loader(13)),
                ("Raw", &loader(14)),
                (
                    "Rates",
                    "static Integer it; static int get() throws Exception { return it == null ? it = Rates.class.getResourceAsStream(\"/rates.csv\").read() : it; }",
                ),
            ],
            &[
                ("a", "Early.load(); int it = Table.size; Single.get();"),
                ("b", "int it = Table.size; Single.get(); Rates.get();"),
                ("c", "Class.forName(\"shop.Reflected\").getMethod(\"load\").invoke(null);"),
                ("d", "getClass().getResourceAsStream(\"Raw.class\").read();"),
            ],
        );
        for code in ["out/shop.jar", "out/main"] {
            project.sh("sh build.sh");
            record(&project, "files", &tests("java", code));
            assert_eq!(after(&project, &edit("Early", "11")), "a b");
            assert_eq!(after(&project, &edit("Lazy", "12")), "a b");
            assert_eq!(after(&project, &edit("Reflected", "13")), "c");
            assert_eq!(after(&project, &edit("Raw", "14")), "d");
            assert_eq!(after(&project, "echo >> src/main/resources/rates.csv"), "a b");
        }
    }

    #[test]
    fn a_class_with_no_room_for_a_probe_still_runs_and_selects_its_tests() {
        // Each step takes three bytes, of the 65,535 that a method may have.
        let full = format!("static void run(int n) {{ n += 11; {} }}", "n++;".repeat(21_843));
        let project = shop(&[("Full", &full)], &[("a", "Full.run(0);"), ("b", "Full.run(0);")]);
        project.sh("sh build.sh");
        record(&project, "files", &tests("java", "out/main"));
        assert_eq!(after(&project, &edit("Full", "11")), "a b");
    }

    /// No JVM loads such a class, so this calls the agent's patches as its transformers do.
    #[test]
    fn a_class_that_is_newer_than_asm_is_patched_unless_it_holds_something_unknown() {
        let project = Sandbox::new();
        project.write(
            "Newer.java",
            r#"package rtrace;
            class Newer { public static void main(String[] words) throws Exception {
                byte[] bytes = Newer.class.getResourceAsStream("Newer.class").readAllBytes();
                byte[] expected = ToolPatches.passArguments("hook").apply(bytes);
                for (byte[] it : new byte[][] {bytes, expected}) { it[4] = it[5] = -1; it[7] = (byte) 200; }
                System.out.println(expected.length > bytes.length);
                System.out.println(java.util.Arrays.equals(expected, ToolPatches.passArguments("hook").apply(bytes)));
                bytes[10] = 99; // The kind of the first constant.
                System.out.println(ToolPatches.passArguments("hook").apply(bytes));
            } }"#,
        );
        project.sh(r#"RTRACE_PLUGINS=java rtrace run -- sh -c 'cp "$(dirname "${LD_PRELOAD%%[: ]*}")/rtrace-agent.jar" .'"#);
        let line =
            "javac -cp rtrace-agent.jar -d . Newer.java; java -cp rtrace-agent.jar:. rtrace.Newer";
        assert_eq!(project.sh(line).lines(), ["true", "true", "null"]);
    }

    #[test]
    fn probed_code_still_verifies_and_keeps_its_lines() {
        let knots = "static Object all(int n) {
                do { n--; } while (n > 9);
                try { switch (n) { case 1: case 2: case 3: n++; } } finally { n += 2; }
                return new StringBuilder(n > 1 ? \"a\" : \"b\").append(new Error().getStackTrace()[0].getLineNumber());
            }";
        let check = "Assertions.assertEquals(\"a4\", Knots.all(3).toString());
            Assertions.assertEquals(1, Knots.class.getDeclaredMethods().length);";
        let project = shop(&[("Knots", knots)], &[("a", check), ("b", "")]);
        project.sh("sh build.sh");
        record(&project, "files", &tests("java", "out/main"));
        assert_eq!(after(&project, &edit("Knots", "9")), "a");
    }
}
