//! The JVM, and JUnit under its launchers.

mod with_tools {
    use super::super::{ran, readers};
    use crate::conformance::java::{JARS, pom};
    use crate::sandbox::Sandbox;

    const MAVEN: &str = "mvn -q -o -Dmaven.repo.local=$TOOLS/maven test";

    fn jars(names: &str) -> Vec<String> {
        names.split(' ').map(|name| format!("/usr/share/java/{name}.jar")).collect()
    }

    /// `ran(NAME)` notes that a test has run, and reads the file of that name.
    fn junit(project: &Sandbox, classes: &[(&str, &str, &str)]) {
        project.write("pom.xml", pom(["org.junit.jupiter", "junit-jupiter-engine", "debian"]));
        project.write(".gitignore", "target/\nbuild/\n.gradle/\n");
        for (annotations, name, body) in classes {
            let class = format!(
                r#"import java.io.*; import org.junit.jupiter.api.*;
                {annotations} class {name} {{
                    static void ran(String name) throws Exception {{
                        new FileWriter("../ran-" + name).close();
                        new FileInputStream(name).close();
                    }}
                    {body}
                }}"#
            );
            project.write(format!("src/test/java/{name}.java"), class);
        }
    }

    #[test]
    fn no_jvm_says_that_it_has_an_agent_and_no_child_sees_a_plugin() {
        let project = Sandbox::new();
        project.write(
            "Main.java",
            r#"public class Main {
                public static void main(String[] words) throws Exception {
                    if (words.length > 0) new ProcessBuilder(words).inheritIO().start().waitFor();
                }
            }"#,
        );
        project.sh("javac --release 8 Main.java");
        for java in ["java", "$TOOLS/openjdk/bin/java"] {
            let lines = format!(
                "{java} Main {java} Main; {java} Main printenv LD_PRELOAD GRADLE_OPTS
                 {java} -Xshare:off -Djava.system.class.loader=Loader Main
                 JAVA_TOOL_OPTIONS=-Da=b {java} Main"
            );
            let loader = "public class Loader extends ClassLoader { public Loader(ClassLoader up) { super(up); } }";
            project.write("run.sh", format!("exec 2>&1\n{lines}")).write("Loader.java", loader);
            let plain = project.sh("javac --release 8 Loader.java; sh run.sh").stdout;
            assert_eq!(project.sh("rtrace run -- sh run.sh").stdout, plain);
        }
    }

    #[test]
    fn ordered_tests_bring_the_ones_before_them_and_variables_select_their_readers() {
        let project = Sandbox::new();
        let test =
            |name: &str| format!("@Test void {name}() throws Exception {{ ran(\"{name}\"); }}");
        let in_order = format!("@Order(2) {} @Order(1) {}", test("second"), test("first"));
        let reader = r#"@Test void it() throws Exception {
            ran("apart"); System.getenv().get("shop_mode".toUpperCase());
        }"#;
        junit(
            &project,
            &[
                ("@Order(2)", "LateTest", &test("late")),
                ("@Order(1)", "EarlyTest", &test("early")),
                ("", "MethodsTest", &in_order),
                ("", "ZTest", reader),
            ],
        );
        project.write(
            "src/test/resources/junit-platform.properties",
            "junit.jupiter.testclass.order.default=org.junit.jupiter.api.ClassOrderer$OrderAnnotation
             junit.jupiter.testmethod.order.default=org.junit.jupiter.api.MethodOrderer$OrderAnnotation",
        );
        project.files(&["early", "late", "first", "second", "apart"]).commit();
        let recorded = project.sh(&format!("rtrace run --strict -- {MAVEN}"));
        assert!(!recorded.stderr.contains("Picked up"), "{}", recorded.stderr);
        assert_eq!(readers(&project, "SHOP_MODE"), ["ZTest#it"]);
        assert_eq!(readers(&project, "SHOP_OTHER"), [""; 0]);
        assert_eq!(project.selected_after("echo >> late"), ["EarlyTest#early", "LateTest#late"]);
        let methods = ["MethodsTest#first", "MethodsTest#second"];
        assert_eq!(project.selected_after("echo >> second"), methods);

        junit(&project, &[("@Order(3)", "NewTest", &test("apart"))]);
        assert_eq!(ran(&project, MAVEN, 0), ["apart", "early", "late"]);
    }

    #[test]
    fn a_coverage_threshold_does_not_count_the_tests_that_were_left_out() {
        let project = Sandbox::new();
        let test = |name: &str| {
            format!("@Test void it() throws Exception {{ ran(\"{name}\"); new {name}(); }}")
        };
        junit(&project, &[("", "ATest", &test("A")), ("", "BTest", &test("B"))]);
        project
            .write("src/main/java/A.java", "class A {}")
            .write("src/main/java/B.java", "class B {}");
        let (tests, agent) = (jars(JARS), jars("org.jacoco.agent-0.8.6"));
        let ant = jars("org.jacoco.ant org.jacoco.core org.jacoco.report org.jacoco.agent asm-all");
        let build = format!(
            "plugins {{ id 'java'; id 'jacoco' }}
             dependencies {{
                 testImplementation files({tests:?}); jacocoAgent files({agent:?}); jacocoAnt files({ant:?})
             }}
             test {{ useJUnitPlatform() }}
             tasks.withType(JavaCompile) {{ options.release = 11 }}
             jacocoTestCoverageVerification {{ violationRules {{ rule {{ limit {{ minimum = 1.0 }} }} }} }}"
        );
        project
            .write("build.gradle", build)
            .write("settings.gradle", "")
            .files(&["A", "B"])
            .commit();
        let gradle = "gradle -q --offline -g ../gradle test jacocoTestCoverageVerification";
        project.sh(&format!("rtrace run -- {gradle}"));
        assert_eq!(readers(&project, "SHOP_OTHER"), [""; 0]);
        assert_eq!(ran(project.write("A", "2"), gradle, 0), ["A"]);
    }

    #[test]
    fn a_failure_after_the_last_test_is_no_pass() {
        let project = Sandbox::new();
        let halt =
            "Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(1)));";
        let classes = format!("build:{}", jars(JARS).join(":"));
        let console =
            format!("java -cp {classes} org.junit.platform.console.ConsoleLauncher -c ATest");
        for (after, inside) in [("throw new Error();", ""), ("", halt)] {
            let body = format!(
                "@AfterAll static void after() {{ {after} }}
                 @Test void it() throws Exception {{ ran(\"pom.xml\"); {inside} }}"
            );
            junit(&project, &[("", "ATest", &body)]);
            project.commit().sh(&format!("javac -d build -cp {classes} src/test/java/*.java"));
            project.try_sh(&format!("rtrace run -- {console}")).exits(1);
            assert_eq!(ran(&project, &console, 1), ["pom.xml"]);
        }
    }
}
