//! The JUnit Platform under Maven, Gradle and the console launcher, through a Java agent.
//!
//! `cargo xtask agent` builds the JAR from `agent/`.

mod launch;

use std::io;

use bstr::{BString, ByteSlice};
use rtrace_model::name_matches;
use rtrace_tracer::Exec;

use crate::preload::{self, Asker};
use crate::{Injection, Occasion, Plugin, Role, Runner, Steps, Wrapper, file_name};

pub(crate) struct Junit;

/// How the arguments of a JVM start if it is a build tool, or compiles for one.
const BUILDERS: &[u8] = b"org.codehaus.plexus.classworlds.launcher.Launcher|\
org.apache.maven.wrapper.MavenWrapperMain|org.gradle.launcher.*|org.gradle.wrapper.*|\
gradle-wrapper.jar|gradle-gradle-cli-main-*|'Gradle Worker Daemon *";
const TEST_JVMS: &[u8] = b"surefirebooter*|*.surefire.booter.ForkedBooter|'Gradle Test Executor *|\
org.junit.platform.console.ConsoleLauncher|junit-platform-console*.jar|org.junit.runner.JUnitCore";

const ADVICE: &str = "JUnit 4 and TestNG get IDs on the JUnit Platform, so add junit-vintage-engine \
or testng-engine. If they run on it already, keep rtrace's part of LD_PRELOAD, and set \
RTRACE_PLUGINS=java";

const AGENT: &str = "rtrace-agent.jar";
/// As for the other libraries, the name keeps AddressSanitizer content.
const LIBRARY: &str = "java-not-libasan.so";
/// For a Gradle that the agent does not reach.
const NO_DAEMON: &str = "-Dorg.gradle.daemon=false";

fn is_jvm_with(exec: &Exec, patterns: &[u8]) -> bool {
    file_name(&exec.lookup.name) == b"java" && has_word(&exec.arguments, patterns)
}

/// The user's own `GRADLE_OPTS`, if this process has rtrace's.
pub(crate) fn leftover() -> Option<(&'static str, Vec<u8>)> {
    std::env::var_os("LD_PRELOAD").filter(|it| it.as_encoded_bytes().contains_str(LIBRARY))?;
    let options = std::env::var_os("GRADLE_OPTS")?;
    let theirs = options.as_encoded_bytes().strip_prefix(NO_DAEMON.as_bytes())?;
    Some(("GRADLE_OPTS", theirs.strip_prefix(b" ").unwrap_or(theirs).into()))
}

fn has_word(arguments: &[BString], patterns: &[u8]) -> bool {
    // A class path may end with any JAR.
    let is_it = |pair: &[BString]| {
        !matches!(pair[0].as_slice(), b"-cp" | b"-classpath" | b"--class-path")
            && !pair[1].starts_with(b"-")
            && name_matches(file_name(&pair[1]), Some(patterns))
    };
    arguments.windows(2).any(is_it)
}

impl Runner for Junit {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        if is_jvm_with(exec, TEST_JVMS) {
            return Some(Role::plugged("JUnit", ADVICE));
        }
        is_jvm_with(exec, BUILDERS).then_some(Role::BuildTool(Steps::InProcess))
    }

    fn builds_first(&self, exec: &Exec) -> bool {
        is_jvm_with(exec, BUILDERS)
    }

    fn wrappers(&self) -> &'static [Wrapper] {
        &[Wrapper { name: "java", serve: |words| Asker::serve(words, launch::answer) }]
    }

    fn plugin(&self) -> Option<Plugin> {
        let signs = b"java|mvn|mvnw|gradle|gradlew|pom.xml|*.gradle|*.gradle.kts|*.java";
        Some(Plugin { name: "java", signs })
    }

    fn inject(&self, injection: &mut Injection, _: Occasion) -> io::Result<()> {
        injection.write("init.gradle", include_str!("init.gradle"))?;
        injection.write(AGENT, include_bytes!("rtrace-agent.jar"))?;
        if preload::add(injection, LIBRARY, include_bytes!(concat!(env!("OUT_DIR"), "/java.so")))? {
            injection.prepend("GRADLE_OPTS", NO_DAEMON, " ");
        }
        Ok(())
    }
}
