//! Build tools and compilers. Without them, a test would inherit every source that the command
//! compiled before it. A tool that is not named here only makes manifests wider.

use std::path::Path;

use bstr::ByteSlice;
use rtrace_model::name_matches;
use rtrace_tracer::Exec;

use crate::{Role, Runner, Steps, file_name};

pub(crate) struct Build;

const COMPILERS: &str =
    "cc c++ gcc g++ clang clang++ as ld ld.lld ar ranlib rustc javac jar ccache cp";

impl Runner for Build {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let name = file_name(&exec.lookup.name).to_str().ok()?;
        match name {
            "make" | "gmake" => Some(Role::BuildTool(Steps::Uncaptured)),
            // What it looks at is gone before it has a fingerprint, and with -f makes no difference.
            "rm" if exec.arguments.iter().any(|it| is_force(it)) => Some(Role::Discovery),
            "ninja" => Some(Role::BuildTool(Steps::All)),
            "cargo" | "cargo-nextest" => Some(Role::BuildTool(Steps::OnlyCompilers)),
            _ => {
                // As in `x86_64-linux-gnu-gcc-12`.
                let name =
                    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '.');
                let name = name.rsplit('-').next()?;
                COMPILERS.split(' ').any(|compiler| compiler == name).then_some(Role::BuildStep)
            }
        }
    }
}

fn is_force(word: &[u8]) -> bool {
    word == b"--force" || word.starts_with(b"-") && !word.starts_with(b"--") && word.contains(&b'f')
}

/// Whether [`is_build_record`] could hold for a file of this name.
pub fn has_record_name(name: &[u8]) -> bool {
    name.ends_with(b".d") || name.starts_with(b"compiler_depend.")
}

/// Whether a build tool reads this file only to learn what is up to date. A folder such as `conf.d`,
/// a source in D and a makefile that sets variables are none.
pub fn is_build_record(path: &Path) -> bool {
    const LIMIT: u64 = 16 << 20;
    let Ok(found) = path.metadata() else {
        // The build may have removed it since, or it may be about to make it.
        let is_built = |extension| path.with_extension(extension).exists();
        return ["o", "lo", "obj", ""].into_iter().any(is_built)
            && !path.with_extension("").is_dir()
            || path.extension().is_some_and(|it| it != "d")
            || path.with_extension("").extension().is_some_and(|it| it == "o");
    };
    let is_rule = |line: &[u8]| {
        let line = line.split_str("#").next().unwrap_or_default();
        !line.contains_str(" =")
            && !line.contains_str("= ")
            && !line.contains(&b';')
            && !line.starts_with(b"\t")
    };
    let has_only_rules = || {
        std::fs::read(path).is_ok_and(|text| {
            text.lines().all(is_rule) && (text.is_empty() || text.contains(&b':'))
        })
    };
    found.is_file()
        && (path.extension().is_some_and(|it| it != "d")
            || found.len() <= LIMIT && has_only_rules())
}

/// Whether the program is a package manager or a build tool that fetches packages.
pub fn downloads_packages(exec: &Exec) -> bool {
    const PROGRAMS: &[u8] =
        b"cargo|rustup|go|uv|pip|pip3*|poetry|pdm|conda|micromamba|npm|npx|npm-cli.js\
        |npx-cli.js|pnpm*|yarn*|corepack|bundle|apt-get|git-remote-http*";
    let is_it = |word: &bstr::BString| name_matches(file_name(word), Some(PROGRAMS));
    let is_jvm_build = || crate::build_tool(exec) == Some(Role::BuildTool(Steps::InProcess));
    // A script comes after its interpreter, and a module after `python -m`.
    let count = if exec.arguments.get(1).is_some_and(|word| word == "-m") { 3 } else { 2 };
    exec.arguments.iter().take(count).any(is_it) || is_jvm_build()
}

/// Whether cargo looks for this name only to find a package's targets, or its description.
pub fn is_cargo_target_name(name: &[u8]) -> bool {
    matches!(name, b"tests" | b"benches" | b"examples" | b"bin" | b"main.rs" | b"lib.rs")
        || name.starts_with(b"README")
}
