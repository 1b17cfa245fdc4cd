//! JUnit and TestNG, alone or under Maven and Gradle, through a Java agent.
//!
//! `cargo xtask agent` builds the JAR from `agent/`.

pub mod command;
mod launch;

use std::io;

use bstr::{BString, ByteSlice};
use rtrace_collector::Role;
use rtrace_tracer::Exec;

use self::launch::AGENT;
use super::jvms::{TEST_JVMS, is_jvm_with};
use crate::shared::additions::{Addition, UserValue};
use crate::shared::command::{KeptWords, StartingPoint};
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::preload::{self, Caller};
use crate::shared::signs::Plugin;
use crate::shared::wrapper::Wrapper;

pub struct Junit;

const ADVICE: &str =
    "keep rtrace's part of LD_PRELOAD, and set RTRACE_PLUGINS=java. JUnit 3 needs JUnit 4's runner";

/// As for the other libraries, the name keeps AddressSanitizer content.
const LIBRARY: &str = "java-not-libasan.so";
/// For a Gradle that the agent does not reach.
const NO_DAEMON: &str = "-Dorg.gradle.daemon=false";

/// The user's own `GRADLE_OPTS`, if this process has rtrace's.
fn their_gradle_options() -> Option<Vec<u8>> {
    std::env::var_os("LD_PRELOAD").filter(|it| it.as_encoded_bytes().contains_str(LIBRARY))?;
    let options = std::env::var_os("GRADLE_OPTS")?;
    let theirs = options.as_encoded_bytes().strip_prefix(NO_DAEMON.as_bytes())?;
    Some(theirs.strip_prefix(b" ").unwrap_or(theirs).into())
}

impl Runner for Junit {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        is_jvm_with(exec, TEST_JVMS).then_some(Role::runner("JUnit", ADVICE))
    }

    fn wrappers(&self) -> &'static [Wrapper] {
        &[Wrapper { name: "java", serve: |call| Caller::serve(call, launch::answer) }]
    }

    fn plugin(&self) -> Option<Plugin> {
        let signs = b"java|mvn|mvnw|gradle|gradlew|pom.xml|*.gradle|*.gradle.kts|*.java";
        Some(Plugin { name: "java", signs })
    }

    fn inject(&self, injection: &mut Injection, _: RunOptions) -> io::Result<()> {
        injection.write("init.gradle", include_str!("init.gradle"))?;
        injection.write(AGENT, include_bytes!("rtrace-agent.jar"))?;
        if preload::add(injection, LIBRARY, include_bytes!(concat!(env!("OUT_DIR"), "/java.so")))? {
            injection.prepend("GRADLE_OPTS", NO_DAEMON, " ");
        }
        Ok(())
    }

    fn kept_words(
        &self,
        program: &BString,
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<KeptWords> {
        command::kept_words(program, words, start)
    }

    fn additions(&self) -> &'static [Addition] {
        const ALL: &[Addition] = &[
            preload::ADDITION,
            Addition { variable: "GRADLE_OPTS", theirs: UserValue::FoundBy(their_gradle_options) },
        ];
        ALL
    }
}

/// Surefire and Gradle write a method's parameters in several ways, so those are left out.
pub fn name_in_reports(id: &str) -> Option<String> {
    let (class, method) = id.split_once('#')?;
    Some(format!("{class}.{}", method.split(['(', '{', '[']).next()?))
}
