//! Telling the JVMs of a build apart, by their arguments.

use bstr::BString;
use rtrace_collector::{Steps, Tool};
use rtrace_model::name_matches;
use rtrace_tracer::Exec;

use crate::shared::paths::file_name;
use crate::shared::programs::{starts_one_of, tool_name};

/// How the arguments of a JVM start if it is a build tool, or compiles for one.
pub const BUILDERS: &[u8] = b"org.codehaus.plexus.classworlds.launcher.Launcher|\
org.apache.maven.wrapper.MavenWrapperMain|org.gradle.launcher.*|org.gradle.wrapper.*|\
gradle-wrapper.jar|gradle-gradle-cli-main-*|'Gradle Worker Daemon *";

pub const TEST_JVMS: &[u8] =
    b"surefirebooter*|surefireargs*|*.surefire.booter.ForkedBooter|'Gradle Test Executor *|\
org.junit.platform.console.ConsoleLauncher|junit-platform-console*.jar|org.junit.runner.JUnitCore|\
org.testng.TestNG";

/// Programs whose daemon has no fixed address, by a file name in their arguments.
const DAEMON_CLIENTS: &str = "org.gradle.wrapper.GradleWrapperMain*|org.gradle.launcher.GradleMain*|\
gradle-wrapper.jar*|gradle-launcher-*|gradle-gradle-cli-main-*|mvnd*|sbtn*";

pub fn tool(exec: &Exec) -> Tool {
    let builds_tests = is_jvm_with(exec, BUILDERS);
    let is_build_tool = builds_tests && !is_jvm_with(exec, TEST_JVMS);
    Tool {
        steps: is_build_tool.then_some(Steps::InProcess),
        is_step: matches!(tool_name(exec), "javac" | "jar"),
        builds_tests,
        downloads: is_build_tool,
        has_daemon: starts_one_of(exec, DAEMON_CLIENTS),
    }
}

pub fn is_jvm_with(exec: &Exec, patterns: &[u8]) -> bool {
    file_name(&exec.lookup.name) == b"java" && has_word(&exec.arguments, patterns)
}

pub fn has_word(arguments: &[BString], patterns: &[u8]) -> bool {
    // A class path may end with any JAR.
    let is_it = |pair: &[BString]| {
        !matches!(pair[0].as_slice(), b"-cp" | b"-classpath" | b"--class-path")
            && !pair[1].starts_with(b"-")
            && name_matches(file_name(&pair[1]), Some(patterns))
    };
    arguments.windows(2).any(is_it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn surefire_starts_a_module_with_a_file_of_arguments() {
        let words = ["java", "@/shop/target/surefire/surefireargs-1_3", "/shop/target/surefire"];
        assert!(has_word(&words.map(BString::from), TEST_JVMS));
    }
}
