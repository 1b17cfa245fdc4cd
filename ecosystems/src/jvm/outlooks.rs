//! What `rtrace doctor -- CMD` says of these runners.

use crate::shared::outlook::Outlook;

const MAVEN: Outlook = Outlook {
    runner: "Maven",
    programs: "mvn|mvnw",
    test: "a test method",
    narrowest: "the methods that it ran",
    step: |it| {
        it.spells("pom.xml", "<module>")
            .then_some("Build only the affected modules, which `rtrace select --for maven` prints")
    },
};

pub const ALL: &[Outlook] = &[
    MAVEN,
    Outlook {
        runner: "Gradle",
        programs: "gradle|gradlew",
        step: |it| {
            it.spells("settings.gradle settings.gradle.kts", "include").then_some(
                "Build only the affected modules, which `rtrace select --for gradle` prints",
            )
        },
        ..MAVEN
    },
    Outlook {
        runner: "JUnit's console",
        programs: "junit-platform-console*",
        step: |_| None,
        ..MAVEN
    },
];
