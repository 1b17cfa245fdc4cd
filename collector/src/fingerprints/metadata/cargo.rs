//! Cargo's dep-info. Each file covers one crate, so its fingerprint folder leads on to the others.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};

use super::{Inputs, depfile};

const CONFIGURATION: [&str; 6] = [
    "Cargo.toml",
    "Cargo.lock",
    ".cargo/config.toml",
    ".cargo/config",
    "rust-toolchain.toml",
    "rust-toolchain",
];

/// One compilation, or one run of a build script.
#[derive(Clone)]
struct Unit {
    /// Such as `serde-1a2b`.
    folder: String,
    /// Such as `lib-serde`.
    name: String,
}

/// A folder such as `target/debug`.
pub struct Profile {
    folder: PathBuf,
    by_fingerprint: HashMap<u64, Unit>,
    /// The files in `deps`, by the hash in their names.
    dep_info: HashMap<String, PathBuf>,
}

fn hash_in(name: &str) -> Option<&str> {
    name.rsplit_once('-')?.1.split('.').next()
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
}

impl Profile {
    pub fn folder_of(file: &Path) -> Option<&Path> {
        file.ancestors().skip(1).take(2).find(|folder| folder.join(".fingerprint").is_dir())
    }

    pub fn read(folder: &Path) -> Self {
        let mut by_fingerprint = HashMap::new();
        for (unit_folder, path) in entries(&folder.join(".fingerprint")) {
            for (name, _) in entries(&path) {
                let Some(name) = name.strip_suffix(".json") else { continue };
                let text = std::fs::read_to_string(path.join(name)).unwrap_or_default();
                if let Ok(fingerprint) = u64::from_str_radix(&text, 16) {
                    by_fingerprint.insert(
                        fingerprint.swap_bytes(),
                        Unit { folder: unit_folder.clone(), name: name.into() },
                    );
                }
            }
        }
        let folders = [folder.join("deps"), folder.join("examples")]
            .into_iter()
            .chain(entries(&folder.join("build")).map(|(_, path)| path));
        let files =
            folders.flat_map(|folder| entries(&folder)).filter(|(name, _)| name.ends_with(".d"));
        let dep_info =
            files.filter_map(|(name, path)| Some((hash_in(&name)?.into(), path))).collect();
        Self { folder: folder.into(), by_fingerprint, dep_info }
    }

    /// `None` if any part is missing or not understood. `bases` are where a workspace may start.
    pub fn inputs(&self, file: &Path, bases: &[PathBuf]) -> Option<Inputs> {
        // `target/debug/app` is a hard link to `target/debug/deps/app-HASH`.
        let inode = file.metadata().ok()?.ino();
        let is_it =
            |(_, path): &(String, PathBuf)| path.metadata().is_ok_and(|found| found.ino() == inode);
        let own_name = file.file_name()?.to_str()?.to_owned();
        let is_built =
            |name: &String| hash_in(name).is_some_and(|hash| self.dep_info.contains_key(hash));
        let twins = std::iter::once_with(|| {
            entries(&self.folder.join("deps")).chain(entries(&self.folder.join("examples")))
        });
        let name = [own_name]
            .into_iter()
            .chain(twins.flatten().filter(is_it).map(|(name, _)| name))
            .find(is_built)?;
        let first =
            self.by_fingerprint.values().find(|unit| hash_in(&unit.folder) == hash_in(&name))?;

        let main_source = depfile::read(&self.dep_info[hash_in(&name)?])?.inputs.swap_remove(0);
        let is_workspace =
            |base: &&Path| base.join("Cargo.lock").exists() && base.join(&main_source).exists();
        let workspace =
            self.folder.ancestors().chain(bases.iter().map(PathBuf::as_path)).find(is_workspace)?;
        let (mut inputs, mut queue, mut visited) = (Inputs::default(), vec![first], HashSet::new());
        while let Some(unit) = queue.pop() {
            if !visited.insert((&unit.folder, &unit.name)) {
                continue;
            }
            let dependencies = self.dependencies(unit)?;
            let sources = match unit.name.starts_with("run-") {
                true => self.script_inputs(unit, &dependencies, workspace)?,
                false => self.sources(unit, workspace)?,
            };
            // The lock file stands for crates from a registry, and for all that they need.
            if !sources.first().is_some_and(|source| is_downloaded(source)) {
                queue.extend(dependencies);
                inputs
                    .sources
                    .extend(sources.into_iter().filter(|source| !source.starts_with(&self.folder)));
            }
        }
        let folders: HashSet<&Path> =
            inputs.sources.iter().flat_map(|source| source.ancestors().skip(1)).collect();
        let packages = folders.into_iter().filter(|folder| folder.join("Cargo.toml").exists());
        let names = |folder: &Path| {
            CONFIGURATION
                .iter()
                .chain(&["build.rs"])
                .map(|name| folder.join(name))
                .collect::<Vec<_>>()
        };
        inputs.build_files = packages.chain([workspace]).flat_map(names).collect();
        Some(inputs)
    }

    fn dependencies(&self, unit: &Unit) -> Option<Vec<&Unit>> {
        let file =
            self.folder.join(".fingerprint").join(&unit.folder).join(format!("{}.json", unit.name));
        let described: serde_json::Value =
            serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        let dependencies = described.get("deps")?.as_array()?.iter();
        dependencies
            .map(|dependency| self.by_fingerprint.get(&dependency.get(3)?.as_u64()?))
            .collect()
    }

    fn sources(&self, unit: &Unit, workspace: &Path) -> Option<Vec<PathBuf>> {
        let rule = depfile::read(self.dep_info.get(hash_in(&unit.folder)?)?)?;
        Some(rule.inputs.iter().map(|source| workspace.join(source)).collect())
    }

    /// What a build script said that it reads. If it said nothing, that is its whole package.
    fn script_inputs(
        &self,
        run: &Unit,
        dependencies: &[&Unit],
        workspace: &Path,
    ) -> Option<Vec<PathBuf>> {
        let script = dependencies.iter().find(|unit| unit.name.starts_with("build-script"))?;
        let script = self.sources(script, workspace)?.swap_remove(0);
        if is_downloaded(&script) {
            return Some(vec![script]);
        }
        let package = script.ancestors().find(|folder| folder.join("Cargo.toml").exists())?;
        let output =
            std::fs::read_to_string(self.folder.join("build").join(&run.folder).join("output"))
                .ok()?;
        let named = output.lines().filter_map(|line| {
            line.strip_prefix("cargo:")?.trim_start_matches(':').strip_prefix("rerun-if-changed=")
        });
        let named: Vec<PathBuf> = named.map(|path| package.join(path)).collect();
        Some(if named.is_empty() { vec![package.into()] } else { named })
    }
}

fn is_downloaded(source: &Path) -> bool {
    source
        .to_str()
        .is_some_and(|path| path.contains("/registry/src/") || path.contains("/git/checkouts/"))
}
