//! Current releases of Java's runners and libraries. The first plain build fetches them.

use super::names_run;
use crate::sandbox::{Sandbox, tool};

const JUNIT_6: &str = "org.junit.jupiter:junit-jupiter:6.1.3";
const MAVEN: &str = "$TOOLS/maven-3.9/bin/mvn -B -q";
const MAIN: &str = "src/main/java/shop";
const TAX: &str = "package shop; public class Tax {
    /** Doc. */ public static int low() { return 11; }
    public static int high() { return 12; }
    public int rate() { return 13; }
}";

fn dependency(id: &str) -> String {
    let [group, name, version] = Vec::from_iter(id.split(':'))[..] else { panic!("{id}") };
    format!("<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>")
}

fn plugin(name: &str, version: &str, rest: &str) -> String {
    let id = dependency(&format!("org.apache.maven.plugins:maven-{name}-plugin:{version}"));
    format!("<plugin>{id}{rest}</plugin>")
}

fn pom(name: &str, dependencies: &[&str], plugins: &str, rest: &str) -> String {
    let listed =
        dependencies.iter().map(|it| format!("<dependency>{}</dependency>", dependency(it)));
    let usual = [("resources", "3.3.1"), ("compiler", "3.14.1"), ("jar", "3.4.2")];
    format!(
        "<project><modelVersion>4.0.0</modelVersion>{}{rest}
         <properties><maven.compiler.source>8</maven.compiler.source>
         <maven.compiler.target>8</maven.compiler.target></properties>
         <dependencies>{}</dependencies><build><plugins>{}{plugins}</plugins></build></project>",
        dependency(&format!("shop:{name}:0.1")),
        String::from_iter(listed),
        usual.map(|(name, version)| plugin(name, version, "")).concat(),
    )
}

fn surefire(settings: &str) -> String {
    plugin("surefire", "3.5.4", &format!("<configuration>{settings}</configuration>"))
}

/// In a body, `RAN` prints the name of its method.
fn tests(project: &Sandbox, module: &str, class: &str, imports: &str, members: &str) {
    let ran = "System.out.println(\"ran \" + new Error().getStackTrace()[0].getMethodName());";
    let members = members.replace("RAN", ran);
    let source = format!("package shop; import {imports}.*; public class {class} {{ {members} }}");
    project.write(format!("{module}/src/test/java/shop/{class}.java"), source);
}

fn ignore_builds(project: &Sandbox) {
    project.write(".gitignore", "target/\nbuild/\n.gradle/\n").commit();
}

mod with_tools {
    use super::*;

    #[test]
    fn a_maven_build_is_judged_by_what_it_compiles_and_launches() {
        let project = Sandbox::new();
        let goals = |goals: &str| {
            format!("<executions><execution><goals>{goals}</goals></execution></executions>")
        };
        let plugins = [
            plugin("surefire", "3.7.0", "<configuration><forkCount>2</forkCount></configuration>"),
            plugin("failsafe", "3.7.0", &goals("<goal>integration-test</goal><goal>verify</goal>")),
            format!(
                "<plugin>{}{}</plugin>",
                dependency("org.jacoco:jacoco-maven-plugin:0.8.16"),
                goals("<goal>prepare-agent</goal>")
            ),
        ];
        let modules = "<packaging>pom</packaging><modules><module>core</module><module>app</module></modules>";
        let libraries = [
            JUNIT_6,
            "shop:core:0.1",
            "org.mockito:mockito-core:5.25.0",
            "org.apache.commons:commons-lang3:3.17.0",
        ];
        project
            .write("pom.xml", pom("all", &[], "", modules))
            .write("core/pom.xml", pom("core", &[JUNIT_6], &plugins[0], ""))
            .write(
                "app/pom.xml",
                pom("app", &libraries, &plugins[1..].concat(), "")
                    .replace("<plugins>", &format!("<plugins>{}", surefire(""))),
            )
            .write(format!("core/{MAIN}/Tax.java"), TAX);
        let jupiter = "org.junit.jupiter.api";
        tests(
            &project,
            "core",
            "ATest",
            jupiter,
            "@Test void low() { RAN Tax.low(); } @Test void idle() { RAN }",
        );
        tests(
            &project,
            "core",
            "BTest",
            jupiter,
            "@Nested class Inner { @Test void nested() { RAN Tax.high(); } }
             @org.junit.jupiter.params.ParameterizedTest
             @org.junit.jupiter.params.provider.ValueSource(ints = {1, 2})
             void each(int number) { RAN Tax.low(); }",
        );
        let mocked = "@Test void mocked() { RAN org.mockito.Mockito.mock(Tax.class).rate(); }
            @Test void trims() { RAN org.apache.commons.lang3.StringUtils.trim(null); }";
        tests(&project, "app", "CTest", jupiter, &format!("{mocked} @Test void plain() {{ RAN }}"));
        let shared = "static final Tax TAX = org.mockito.Mockito.mock(Tax.class);
            @Test void stubs() { RAN org.mockito.Mockito.when(TAX.rate()).thenReturn(Tax.high()); }
            @Test void whole() { RAN TAX.rate(); }";
        tests(&project, "app", "DIT", jupiter, shared);
        ignore_builds(&project);
        let (verify, all) =
            (format!("{MAVEN} verify"), "each idle low mocked nested plain stubs trims whole");
        assert_eq!(names_run(&project, &verify), all);
        assert_eq!(names_run(&project, &format!("rtrace run --strict -- {verify}")), all);
        project.sh("test -s app/target/jacoco.exec");
        project.selects_nothing();

        project.sh("sed -i 's/void plain() {/& Tax.low();/' app/src/test/java/shop/CTest.java");
        assert_eq!(project.sh("rtrace select --for maven").lines(), ["-pl", "app", "-am"]);
        let limited = format!("rtrace select -- {verify} $(rtrace select --for maven)");
        assert_eq!(names_run(&project, &limited), "plain");

        project.sh(&format!(
            "git checkout .; sed -i 's/>0.1</>0.2</g; s/3.17.0/3.18.0/' pom.xml */pom.xml
             sed -i 's/Doc/More/; s/12/22/; s/int low() {{/int low() {{;/' core/{MAIN}/Tax.java"
        ));
        assert_eq!(
            names_run(&project, &format!("rtrace select -- {verify}")),
            "nested stubs trims whole"
        );
    }

    #[test]
    fn older_runners_on_the_oldest_java_skip_single_methods() {
        let java = "export JAVA_HOME=$TOOLS/openjdk;";
        let in_parallel = "<properties><configurationParameters>
            junit.jupiter.execution.parallel.enabled=true
            junit.jupiter.execution.parallel.mode.default=concurrent
            </configurationParameters></properties>";
        let project = Sandbox::new();
        let modules = [
            (
                "five",
                "org.junit.jupiter:junit-jupiter:5.14.5",
                "org.junit.jupiter.api",
                in_parallel,
            ),
            ("ng", "org.testng:testng:7.5.1", "org.testng.annotations", ""),
            ("four", "junit:junit:4.13.2", "org.junit", "<forkCount>0</forkCount>"),
        ];
        for (name, runner, imports, settings) in modules {
            let members = format!(
                "@Test public void {name}Low() {{ RAN {name}.low(); }} @Test public void {name}High() {{ RAN {name}.high(); }}"
            );
            tests(&project, name, &format!("{name}Test"), imports, &members);
            project.write(format!("{name}/pom.xml"), pom(name, &[runner], &surefire(settings), ""));
            project.write(format!("{name}/{MAIN}/{name}.java"), TAX.replace("Tax", name));
        }
        let listed = modules.map(|it| format!("<module>{}</module>", it.0)).concat();
        project.write(
            "pom.xml",
            pom("all", &[], "", &format!("<packaging>pom</packaging><modules>{listed}</modules>")),
        );
        ignore_builds(&project);
        let all = names_run(&project, &format!("{MAVEN} test"));
        assert_eq!(
            names_run(&project, &format!("{java} rtrace run --strict -- {MAVEN} -o test")),
            all
        );
        project.sh(&format!("sed -i s/11/21/ */{MAIN}/*.java"));
        let selected = names_run(&project, &format!("{java} rtrace select -- {MAVEN} -o test"));
        // Tests that overlap in time share what they ran.
        assert_eq!(selected.replace("fiveHigh ", ""), "fiveLow fourLow ngLow");
    }

    #[test]
    fn a_gradle_build_on_the_newest_java_is_judged_likewise() {
        let project = Sandbox::new();
        let script = format!(
            "plugins {{ id 'java' }}; version = '0.1'; repositories {{ mavenCentral() }}
             dependencies {{
                 testImplementation '{JUNIT_6}'; testRuntimeOnly 'org.junit.platform:junit-platform-launcher'
             }}
             test {{ useJUnitPlatform(); testLogging.showStandardStreams = true }}
             test.executable = '{}'\n",
            tool("openjdk-25/lib/jvm/bin/java").display()
        );
        project
            .write("settings.gradle", "include 'core', 'app'")
            .write("core/build.gradle", &script)
            .write(
                "app/build.gradle",
                format!("{script}dependencies {{ implementation project(':core') }}"),
            )
            .write(format!("core/{MAIN}/Tax.java"), TAX);
        let jupiter = "org.junit.jupiter.api";
        tests(&project, "core", "ATest", jupiter, "@Test void low() { RAN Tax.low(); }");
        tests(
            &project,
            "app",
            "BTest",
            jupiter,
            "@Test void high() { RAN Tax.high(); } @Test void idle() { RAN }",
        );
        ignore_builds(&project);
        let gradle = "gradle -g $TOOLS/gradle-home test";
        project.sh(&format!("{gradle} --no-daemon"));
        assert_eq!(names_run(&project, &format!("rtrace run -- {gradle}")), "high idle low");
        project.sh("sed -i 's/void idle() {/& Tax.low();/' app/src/test/java/shop/BTest.java");
        let arguments = project.sh("rtrace select --for gradle");
        assert_eq!(arguments.lines(), ["--exclude-task=:core:test"]);
        project.sh(&format!(
            "git checkout .; sed -i s/0.1/0.2/ */build.gradle; sed -i s/12/22/ core/{MAIN}/Tax.java"
        ));
        assert_eq!(names_run(&project, &format!("rtrace select -- {gradle}")), "high");
    }
}
