//! What a JVM gets as it starts. `hooks.c` asks for it.

use std::io;
use std::os::unix::process::parent_id;

use bstr::{BString, ByteSlice};
use rtrace_model::name_matches;

use crate::jvm::jvms::{BUILDERS, TEST_JVMS, has_word};
use crate::shared::preload::{self, Caller, Reply};
use crate::shared::processor::PROCESSOR;
use crate::shared::{additions, selection};

pub const AGENT: &str = "rtrace-agent.jar";

/// Tools that start the JVMs of tests, and of which rtrace knows nothing more.
const LAUNCHERS: &[u8] = b"org.apache.tools.ant.*|sbt-launch*|xsbt.boot.Boot|org.mvndaemon.*";
/// With these options a JVM refuses to start an agent, or warns of it.
const AGAINST_AGENTS: &[u8] = b"-Xshare:dump|-Xshare:on|-XX:ArchiveClassesAtExit*|-XX:AOT*|\
-XX:SharedArchiveFile*|--limit-modules*|-Djava.system.class.loader*";

pub fn answer(java: &Caller, reply: &mut Reply) -> io::Result<()> {
    let [program, words @ ..] = java.words.as_slice() else { return Ok(()) };
    let has = |patterns| has_word(&java.words, patterns);
    // Any other JVM may be a test, or run tests.
    if has(TEST_JVMS) || !has(BUILDERS) && !has(LAUNCHERS) {
        reply.withdraw_all();
    }
    if !takes_agent(java) {
        if std::env::var_os(additions::DETAIL).is_some() {
            reply.marker("variable", &[("all", b"1")]);
        }
        return Ok(());
    }
    let folder = preload::folder();
    let folder = folder.display();
    // The process ID keeps the agent quiet in a child to which a test hands its own options.
    let selects = u8::from(std::env::var_os(selection::VARIABLE).is_some());
    let option = format!("-javaagent:{folder}/{AGENT}={},{selects},{folder}", parent_id());
    // Java 8 may start itself again.
    if !words.contains(&option.as_str().into()) {
        let words = words.iter().map(|word| word.as_slice());
        reply.restart([program, option.as_bytes()].into_iter().chain(words));
    }
    Ok(())
}

fn takes_agent(java: &Caller) -> bool {
    let variables = ["JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"].map(std::env::var_os);
    let variables = variables.iter().flatten().flat_map(|it| it.as_encoded_bytes().split_str(" "));
    let mut options = java.words.iter().map(|word: &BString| word.as_slice()).chain(variables);
    let own = PROCESSOR.java_folder;
    let folders = ["../lib".into(), format!("../lib/{own}"), format!("../jre/lib/{own}")];
    let has_library =
        |folder: &String| java.program.with_file_name(folder).join("libinstrument.so").exists();
    !options.any(|option| name_matches(option, Some(AGAINST_AGENTS)))
        && folders.iter().any(has_library)
}
