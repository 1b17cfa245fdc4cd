//! A throwaway project, and the real rtrace to run in it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// Makes two tests, `NAME::ebpf` and `NAME::ptrace`, from each `fn NAME(project: &Sandbox)`.
macro_rules! on_both_backends {
    ($($(#[$doc:meta])* fn $name:ident($project:ident) $body:block)+) => {$(
        $(#[$doc])*
        mod $name {
            use super::*;

            fn body($project: &Sandbox) $body

            #[test]
            fn ebpf() {
                body(&Sandbox::on("ebpf"));
            }

            #[test]
            fn ptrace() {
                body(&Sandbox::on("ptrace"));
            }
        }
    )+};
}

/// `target/debug/rtrace`, unless `RTRACE_BINARY` names another.
pub fn binary() -> PathBuf {
    let built = || std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("rtrace");
    std::env::var_os("RTRACE_BINARY").map_or_else(built, PathBuf::from)
}

/// The repository's own folder.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A path in the folder where `cargo xtask test` installs the tools.
pub fn tool(path: &str) -> PathBuf {
    repository().join("target/tools").join(path)
}

pub struct Sandbox {
    /// Holds the root, and is the place for files outside it.
    pub folder: TempDir,
    pub root: PathBuf,
    pub backend: &'static str,
}

#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} in:\n{}", self.stderr);
        self
    }

    pub fn lines(&self) -> Vec<String> {
        self.stdout.lines().map(String::from).collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Sandbox {
    /// With whichever backend this user can have.
    pub fn new() -> Self {
        Self::on("auto")
    }

    pub fn on(backend: &'static str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        Self { folder, root, backend }
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Writes each file with its own name as its content.
    pub fn files(&self, paths: &[&str]) -> &Self {
        paths.iter().fold(self, |project, path| project.write(path, format!("{path}\n")))
    }

    pub fn script(&self, path: &str, body: &str) -> &Self {
        self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.root.join(path), PermissionsExt::from_mode(0o755)).unwrap();
        self
    }

    /// A command in the root. It finds `rtrace` and the test tools, and nothing of the outer run.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let tools = ["venv/bin", "go/go/bin", "gradle/bin", "node/node_modules/.bin"].map(tool);
        let tools = [binary().parent().unwrap().into()].into_iter().chain(tools);
        let path = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(tools.chain(std::env::split_paths(&path)));
        for (name, _) in std::env::vars_os() {
            let outer = [
                "RTRACE_",
                "NEXTEST",
                "PYTHON",
                "PYTEST",
                "SUDO_",
                "GIT_",
                "CARGO_TARGET_",
                "MAKE",
            ];
            if outer.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                command.env_remove(name);
            }
        }
        command
            .env("PATH", path.unwrap())
            .env("RTRACE_BACKEND", self.backend)
            .env("TOOLS", tool(""))
            .env("RTRACE_KEY", "the key of the tests")
            // Runners behave differently in CI, so the tests are in one wherever they run.
            .env("CI", "true")
            // Maven's own JVM is over before a better compiler would pay.
            .env("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
            .env_remove("LD_LIBRARY_PATH");
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(&self.root).stdin(Stdio::null());
        command
    }

    pub fn rtrace(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command(binary()).args(arguments))
    }

    /// Runs a shell line without judging how it ends.
    pub fn try_sh(&self, line: &str) -> Ran {
        Ran::of(self.command("sh").args(["-ec", line]))
    }

    #[track_caller]
    pub fn sh(&self, line: &str) -> Ran {
        self.try_sh(line).exits(0)
    }

    /// Commits everything, in a new repository if need be.
    #[track_caller]
    pub fn commit(&self) -> &Self {
        self.sh("git init -q -b main; git add -A
                 git -c user.name=test -c user.email=test@example.invalid commit -q --allow-empty -m change");
        self
    }

    /// Records a shell script, which must pass.
    #[track_caller]
    pub fn record(&self, script: &str) -> Ran {
        self.rtrace(&["run", "--", "sh", "-ec", script]).exits(0)
    }

    #[track_caller]
    pub fn who(&self, path: &str) -> Vec<String> {
        self.rtrace(&["who", path]).exits(0).lines()
    }

    #[track_caller]
    pub fn who_owns(&self, path: &str) -> Vec<String> {
        self.rtrace(&["who", "--own", path]).exits(0).lines()
    }

    /// The index's frames, unpacked, to look for what it must not hold.
    pub fn unpacked_index(&self) -> String {
        const FILE_HEADER: usize = 24;
        const FRAME_HEADER: usize = 20;
        let index = fs::read(self.root.join(".rtrace/index")).unwrap();
        let (mut rest, mut plain) = (&index[FILE_HEADER..], Vec::new());
        while !rest.is_empty() {
            let length = u32::from_le_bytes(rest[4..8].try_into().unwrap()) as usize;
            let packed;
            (packed, rest) = rest[FRAME_HEADER..].split_at(length);
            plain.extend(zstd::decode_all(packed).unwrap());
        }
        String::from_utf8_lossy(&plain).into_owned()
    }

    /// Every test's line of the export.
    #[track_caller]
    pub fn export(&self) -> Vec<Value> {
        let lines = self.rtrace(&["export", "--format", "jsonl"]).exits(0).lines();
        lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One test's manifest, with the files outside the root.
    #[track_caller]
    pub fn manifest(&self, test: &str) -> Value {
        self.rtrace(&["show", "--all", "--format", "json", "--", test]).exits(0).json()
    }

    /// A test's own accesses within the root, each like `read data/a.txt`.
    #[track_caller]
    pub fn own(&self, test: &str) -> BTreeSet<String> {
        let manifest = self.rtrace(&["show", "--format", "json", "--", test]).exits(0).json();
        let files = manifest["files"].as_array().unwrap().iter().filter(|file| file["own"] == true);
        let accesses = files.flat_map(|file| {
            let kinds = file["access"].as_array().unwrap().iter();
            kinds.map(|kind| {
                format!("{} {}", kind.as_str().unwrap(), file["path"].as_str().unwrap())
            })
        });
        accesses.collect()
    }

    #[track_caller]
    pub fn gaps(&self, test: &str) -> Vec<String> {
        let gaps = self.manifest(test)["gaps"].as_array().unwrap().clone();
        gaps.iter().map(|gap| gap["code"].as_str().unwrap().into()).collect()
    }
}
