//! `cargo xtask agent`: the committed Java agent, byte for byte the same from any checkout.

use std::env::join_paths;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell::{Run, command, empty_folder, repository, target};
use crate::tools;

const SOURCE: &str = "ecosystems/src/jvm/junit/agent";
const JAR: &str = "ecosystems/src/jvm/junit/rtrace-agent.jar";
/// On the boot class path, the agent can be called from any class, even the JDK's.
const MANIFEST: &str = "Manifest-Version: 1.0\r\nPremain-Class: rtrace.Agent\r\n\
                        Boot-Class-Path: rtrace-agent.jar\r\nCan-Retransform-Classes: true\r\n\r\n";
/// Another release of the compiler may give other bytes.
pub const JDK: &str = "/usr/lib/jvm/java-17-openjdk-amd64";
const ASM_VERSION: &str = "9.11.1";
/// With the SHA-256 of each JAR. The agent holds the first, and `Shade.java` needs the others.
const ASM: [(&str, &str); 3] = [
    ("asm", "ae4e6e10d59d0a1500317764b21881ad883f8550e33c66e6142f7032c6fb566c"),
    ("asm-commons", "6a5095ec53726156a78b2cd2efd45bc4e877754eca7c234f61224a53d6bfa661"),
    ("asm-tree", "2b15c3c1b288a9fad3bb2cd6d988ba9521554914ed1f2a2029141fa3f483154a"),
];

/// Rebuild the Java agent that rtrace embeds.
#[derive(clap::Args)]
pub struct Agent {
    /// Write nothing, and fail if the committed agent does not match its source.
    #[arg(long)]
    check: bool,
}

impl Agent {
    pub fn execute(self) -> Result<()> {
        crate::committed::refresh(JAR, &build()?, "agent", self.check)
    }
}

fn asm() -> Result<Vec<PathBuf>> {
    let jar = |(name, checksum)| tools::maven_central("org.ow2.asm", name, ASM_VERSION, checksum);
    ASM.into_iter().map(jar).collect()
}

/// The compiler, with JUnit and ASM on its class path and every warning an error.
pub fn javac(output: &Path) -> Result<Command> {
    tools::debian(&["junit5", "openjdk-17-jdk-headless"])?;
    let program = Path::new(JDK).join("bin/javac");
    ensure!(program.exists(), "the agent is built with Debian's OpenJDK 17, and {JDK} is missing");
    let libraries = "junit-platform-launcher junit-platform-engine junit-platform-commons \
                     junit-jupiter-api opentest4j apiguardian-api";
    let jars =
        libraries.split_whitespace().map(|name| format!("/usr/share/java/{name}.jar").into());
    let mut javac = command(program);
    javac.args(["-Xlint:all,-path,-serial", "-Werror", "-proc:none", "-encoding", "UTF-8"]);
    javac.arg("-cp").arg(join_paths(asm()?.into_iter().chain(jars))?).arg("-d").arg(output);
    Ok(javac)
}

/// The files below a folder, sorted.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_below(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}

/// The agent's classes and ASM's, with ASM in a package that no project has.
fn classes() -> Result<PathBuf> {
    let (compiled, asm) = (empty_folder(target("agent/compiled"))?, asm()?);
    javac(&compiled)?
        .args(["--release", "8"])
        .args(files_below(&repository().join(SOURCE))?)
        .read()?;
    let shaded = empty_folder(target("agent/shaded"))?;
    let mut java = command(Path::new(JDK).join("bin/java"));
    java.arg("-cp").arg(join_paths(&asm)?).arg("xtask/src/Shade.java");
    java.args([&compiled, &asm[0], &shaded]).read()?;
    Ok(shaded)
}

/// The entries have no times and are not compressed, so only the compiler and ASM decide the bytes.
fn build() -> Result<Vec<u8>> {
    let classes = classes()?;
    let mut entries = vec![
        ("META-INF/MANIFEST.MF".to_owned(), MANIFEST.as_bytes().to_vec()),
        ("META-INF/LICENSE-ASM".to_owned(), fs::read(repository().join("LICENSE-ASM"))?),
    ];
    for class in files_below(&classes)? {
        let name = class.strip_prefix(&classes)?.display().to_string();
        // The boot class loader must not find these, since it does not have JUnit.
        let folder = if name.starts_with("rtrace/platform/") { "hidden/" } else { "" };
        entries.push((format!("{folder}{name}"), fs::read(&class)?));
    }
    let mut jar = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut jar);
    for (name, bytes) in &entries {
        let (mut entry, settings) = archive.new_file(name.as_str()).start()?;
        let mut writer = settings.wrap(&mut entry);
        writer.write_all(bytes)?;
        let (_, descriptor) = writer.finish()?;
        entry.finish(descriptor)?;
    }
    archive.finish()?;
    Ok(jar)
}
