//! The JVM: the JUnit Platform, Maven and Gradle, and the way from a class back to its sources.

mod archive;
mod builds;
mod bytecode;
mod downloads;
pub mod junit;
mod jvms;
mod layout;
mod messages;
pub mod modules;
mod origins;
mod outline;
mod outlooks;
mod watching;

use rtrace_model::Conventions;

use crate::shared::caches::{cache, is_beside, is_in, is_in_temporary_folder};
use crate::shared::ecosystem::Ecosystem;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    outlooks: outlooks::ALL,
    runners: &[&junit::Junit],
    tool: jvms::tool,
    observers: || vec![Box::<builds::MavenAndGradle>::default(), Box::<watching::Jvms>::default()],
    source_maps: || vec![Box::<origins::Outputs>::default()],
    conventions: Conventions {
        languages: &[&outline::JAVA, &archive::Jar],
        other_sources: "*.kt|*.scala|*.groovy",
        code: "*.java|*.kt|*.scala|*.groovy|*.gradle",
        caches: &[
            cache!("hsperfdata_*|.attach_pid*|.java_pid*", is_in_temporary_folder),
            cache!(".surefire-*|.attach_pid*", |path| is_beside(path, "pom.xml")),
            // A test's output, on its way to the reports.
            cache!("stdout*deferred|stderr*deferred", |path| is_in(path, "surefire-*")),
            cache!("maven-status|checkstyle-cachefile", |path| is_in(path, "target")),
            cache!("_remote.repositories", |path| is_beside(path, "*.pom|*.jar")),
            cache!("resolver-status.properties", |path| is_beside(path, "maven-metadata*")),
        ],
        // Gradle's downloads.
        package_folders: "files-2.1",
        // A JDK, Maven and Gradle.
        environment_signs: &["lib/jrt-fs.jar", "bin/m2.conf", "init.d/readme.txt"],
        is_package: downloads::is_in_maven_repository,
        // Mockito attaches its agent there. The JVM listens under another name, and renames that.
        own_sockets: &["/.java_pid"],
        compiled: "*.jar|*.war|*.class",
        variables: "JAVA_*|_JAVA_OPTIONS|JDK_*|MAVEN_*|GRADLE_*|ORG_GRADLE_PROJECT_*",
        open_built_code: Some(|project, places| {
            Box::new(bytecode::ClassPath::open(project, places))
        }),
        name_in_reports: junit::name_in_reports,
        ..Conventions::NONE
    },
    ..Ecosystem::EMPTY
};
