use super::Row;
use crate::sandbox::Sandbox;

pub const JARS: &str = "junit-jupiter-api junit-jupiter-engine junit-platform-commons \
    junit-platform-console junit-platform-engine junit-platform-launcher junit-platform-reporting \
    open-test-reporting-events open-test-reporting-schema opentest4j apiguardian-api picocli";

fn plugin(name: &str, version: &str, rest: &str) -> String {
    format!(
        "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version>{rest}</plugin>"
    )
}

pub fn pom(dependency: [&str; 3]) -> String {
    let [group, artifact, version] = dependency;
    let in_order = "<runOrder>alphabetical</runOrder>";
    let in_order = format!("<configuration>{in_order}</configuration>");
    let plugins = [
        plugin("resources", "3.3.0", ""),
        plugin("compiler", "3.10.1", ""),
        plugin("surefire", "2.22.3", &in_order),
    ];
    format!(
        "<project><modelVersion>4.0.0</modelVersion>
         <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
         <properties><maven.compiler.release>17</maven.compiler.release></properties>
         <dependencies><dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>
         <version>{version}</version><scope>test</scope></dependency></dependencies>
         <build><plugins>{}</plugins></build></project>\n",
        plugins.concat()
    )
}

fn create(project: &Sandbox) {
    project.write(".gitignore", "target/\nbuild/\n.gradle/\n");
    project.write("src/test/resources/data.txt", "ok\n");
    project.write("pom.xml", pom(["org.junit.jupiter", "junit-jupiter-engine", "debian"]));
    let jars = Vec::from_iter(JARS.split(' ').map(|name| format!("/usr/share/java/{name}.jar")));
    project.write("libraries", jars.join(":")).write("settings.gradle", "");
    project.write(
        "build.gradle",
        format!(
            "plugins {{ id 'java' }}\ndependencies {{ testImplementation files({jars:?}) }}
             test {{ useJUnitPlatform() }}\n"
        ),
    );
    project.write(
        "src/main/java/shop/Price.java",
        "package shop;\nclass Price { static int total() { return 1; } }\n",
    );
    let read =
        "if (getClass().getResourceAsStream(\"/data.txt\").read() != 'o') throw new Error();";
    for (class, token, body) in
        [("A", "bystander", ""), ("B", "user", "Price.total();"), ("C", "reader", read)]
    {
        let test = format!(
            "package shop;\nimport org.junit.jupiter.api.*;\nclass {class}Test {{
                 @Test void it() throws Exception {{
                     new java.io.File(System.getenv(\"RAN\"), \"{token}\").createNewFile(); {body}
                 }}\n}}\n"
        );
        project.write(format!("src/test/java/shop/{class}Test.java"), test);
    }
    project.write(
        "src/test/resources/junit-platform.properties",
        "junit.jupiter.testclass.order.default=org.junit.jupiter.api.ClassOrderer$ClassName\n",
    );
}

pub const SUREFIRE: Row = Row {
    create,
    build: "",
    command: "mvn -q -o -Dmaven.repo.local=$TOOLS/maven test",
    tests: &[
        ("bystander", "shop.ATest#it"),
        ("user", "shop.BTest#it"),
        ("reader", "shop.CTest#it"),
    ],
    fixture: "src/test/resources/data.txt",
    fixture_selects: &["reader"],
    edit_source: "sed -i 's/return 1/return 22/' src/main/java/shop/Price.java",
    source_selects: &["user"],
    add_test: "cd src/test/java/shop; sed 's/bystander/added/; s/ATest/DTest/' ATest.java > DTest.java",
    addition_selects: &[],
    reports: "mv target/surefire-reports/*CTest.xml ../reports",
};

pub const GRADLE: Row = Row {
    command: "gradle -q --offline -g ../gradle test",
    reports: "mv build/test-results/test/*.xml ../reports",
    ..SUREFIRE
};

pub const CONSOLE: Row = Row {
    build: "rm -rf build; javac -d build -cp $(cat libraries) src/*/java/shop/*.java",
    command: "java -cp build:src/test/resources:$(cat libraries) org.junit.platform.console.ConsoleLauncher --scan-classpath",
    reports: "java -cp build:src/test/resources:$(cat libraries) org.junit.platform.console.ConsoleLauncher \
              --scan-classpath --reports-dir ../reports",
    ..SUREFIRE
};
