//! Where cargo keeps what it builds: by kind, or in its newer layout by unit.

use std::path::{Path, PathBuf};

/// The folders of one compilation, or of one run of a build script.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Folders {
    pub hash: String,
    pub fingerprint: PathBuf,
    /// Those that may hold what it makes.
    pub outputs: Vec<PathBuf>,
    /// The file with what a build script has printed.
    pub printed: PathBuf,
}

pub fn hash_in(name: &str) -> Option<&str> {
    name.rsplit_once('-')?.1.split('.').next()
}

pub fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
}

/// Whether it is a folder such as `target/debug`.
pub fn is_profile(folder: &Path) -> bool {
    [".fingerprint", ".cargo-lock"].iter().any(|sign| folder.join(sign).exists())
}

pub fn profile_of(file: &Path) -> Option<&Path> {
    let depth = if file.parent()?.ends_with("out") { 5 } else { 2 };
    file.ancestors().skip(1).take(depth).find(|folder| is_profile(folder))
}

pub fn units(profile: &Path) -> Vec<Folders> {
    let build = profile.join("build");
    let by_kind = entries(&profile.join(".fingerprint")).filter_map(|(name, fingerprint)| {
        let outputs = vec![profile.join("deps"), profile.join("examples"), build.join(&name)];
        let printed = build.join(&name).join("output");
        Some(Folders { hash: hash_in(&name)?.into(), fingerprint, outputs, printed })
    });
    let by_unit = entries(&build).flat_map(|(_, package)| entries(&package)).map(|(hash, unit)| {
        let [fingerprint, out, printed] =
            ["fingerprint", "out", "run/stdout"].map(|it| unit.join(it));
        Folders { hash, fingerprint, outputs: vec![out], printed }
    });
    by_kind.chain(by_unit.filter(|it| it.fingerprint.is_dir())).collect()
}
