//! Cargo's dep-info. Each file covers one crate, so its fingerprint folder leads on to the others.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};
use rtrace_collector::{Checkout, Inputs, Listing};

use super::layout::{self, Folders, entries, hash_in};
use super::literals;
use crate::shared::depfile;
use crate::shared::paths::{has_name, join, text_of};

const CONFIGURATION: [&str; 6] = [
    "Cargo.toml",
    "Cargo.lock",
    ".cargo/config.toml",
    ".cargo/config",
    "rust-toolchain.toml",
    "rust-toolchain",
];

const LINKED: &[u8] = b"*.a|*.so|*.o|*.x|*.ld";

/// One compilation, or one run of a build script.
#[derive(Clone)]
struct Unit {
    folders: Folders,
    /// Such as `lib-serde`.
    name: String,
}

/// A folder such as `target/debug`.
pub struct Profile {
    folder: PathBuf,
    by_fingerprint: HashMap<u64, Unit>,
    /// By the hash of their units.
    dep_info: HashMap<String, PathBuf>,
    /// The other files that the units have made, each with that hash.
    made: Vec<(String, PathBuf)>,
    /// What each unit takes in by itself, by its hash and name.
    steps: HashMap<(String, String), Option<Rc<Step>>>,
    configuration: Option<Rc<Inputs>>,
}

struct Step {
    inputs: Inputs,
    dependencies: Vec<Unit>,
}

impl Profile {
    pub fn read(folder: &Path) -> Self {
        let (mut by_fingerprint, mut outputs) = (HashMap::new(), HashMap::new());
        for folders in layout::units(folder) {
            outputs.extend(folders.outputs.iter().map(|it| (it.clone(), folders.hash.clone())));
            for (name, _) in entries(&folders.fingerprint) {
                let Some(name) = name.strip_suffix(".json") else { continue };
                let text =
                    std::fs::read_to_string(folders.fingerprint.join(name)).unwrap_or_default();
                if let Ok(fingerprint) = u64::from_str_radix(&text, 16) {
                    let unit = Unit { folders: folders.clone(), name: name.into() };
                    by_fingerprint.insert(fingerprint.swap_bytes(), unit);
                }
            }
        }
        // A program in a folder of its own has no hash in its name.
        let with_hash = |(folder, own): (&PathBuf, &String)| {
            let own = folder.ends_with("out").then_some(own.clone());
            entries(folder).filter_map(move |(name, path)| {
                Some((own.clone().or(hash_in(&name).map(Into::into))?, path))
            })
        };
        let (rules, made): (Vec<_>, _) =
            outputs.iter().flat_map(with_hash).partition(|(_, it)| has_name(it, b"*.d"));
        let dep_info = rules.into_iter().collect();
        Self {
            folder: folder.into(),
            by_fingerprint,
            dep_info,
            made,
            steps: HashMap::new(),
            configuration: None,
        }
    }

    /// `None` if any part is missing or not understood. `bases` are where a workspace may start.
    pub fn inputs(
        &mut self,
        file: &Path,
        bases: &[PathBuf],
        checkout: &Checkout,
    ) -> Option<Inputs> {
        // `target/debug/app` is a hard link to `target/debug/deps/app-HASH`.
        let inode = file.metadata().ok()?.ino();
        let is_it = |(hash, path): &&(String, PathBuf)| {
            self.dep_info.contains_key(hash)
                && path.metadata().is_ok_and(|found| found.ino() == inode)
        };
        let namesakes = self.made.iter().filter(|(_, path)| path.file_name() == file.file_name());
        let (hash, _) = namesakes.chain(&self.made).find(is_it)?;
        let first = self.by_fingerprint.values().find(|unit| unit.folders.hash == *hash)?.clone();

        let main_source = depfile::read(&self.dep_info[hash])?.inputs.swap_remove(0);
        let is_workspace =
            |base: &&Path| base.join("Cargo.lock").exists() && base.join(&main_source).exists();
        let workspace = self
            .folder
            .ancestors()
            .chain(bases.iter().map(PathBuf::as_path))
            .find(is_workspace)?
            .to_owned();
        let (mut inputs, mut queue, mut visited) =
            (Inputs::default(), vec![(first, false)], HashSet::new());
        while let Some((unit, generates)) = queue.pop() {
            // All of a build script or a macro counts, whichever functions a test runs.
            let generates = generates || unit.name.starts_with("run-") || self.is_macro(&unit);
            if !visited.insert((unit.folders.hash.clone(), unit.name.clone(), generates)) {
                continue;
            }
            let step = self.step(&unit, &workspace, checkout)?;
            // A downloaded crate may have been patched to use one of the project's.
            queue.extend(step.dependencies.iter().map(|unit| (unit.clone(), generates)));
            let more = step.inputs.clone();
            if generates { &mut inputs.data } else { &mut inputs.sources }.extend(more.sources);
            inputs.data.extend(more.data);
            inputs.suspects.extend(more.suspects);
            inputs.build_files.extend(more.build_files);
            inputs.probes.extend(more.probes);
            inputs.listings.extend(more.listings);
            inputs.build_records.extend(more.build_records);
        }
        let all = || configuration(&workspace, bases, checkout).into();
        inputs.configuration = Some(self.configuration.get_or_insert_with(all).clone());
        Some(inputs)
    }

    fn is_macro(&self, unit: &Unit) -> bool {
        let name = unit.name.strip_prefix("lib-").map(|name| name.replace('-', "_"));
        let file = name.map(|name| format!("lib{name}-{}.so", unit.folders.hash));
        file.is_some_and(|file| unit.folders.outputs[0].join(file).exists())
    }

    /// Also through a crate that exports another's macros.
    fn uses_macros(&self, dependencies: &[&Unit]) -> bool {
        let further = |unit: &&Unit| self.dependencies(unit).unwrap_or_default();
        dependencies.iter().any(|unit| self.is_macro(unit))
            || dependencies.iter().flat_map(further).any(|unit| self.is_macro(unit))
    }

    fn step(&mut self, unit: &Unit, workspace: &Path, checkout: &Checkout) -> Option<Rc<Step>> {
        let key = (unit.folders.hash.clone(), unit.name.clone());
        if !self.steps.contains_key(&key) {
            let step = self.read_step(unit, workspace, checkout).map(Rc::new);
            self.steps.insert(key.clone(), step);
        }
        self.steps[&key].clone()
    }

    fn read_step(&self, unit: &Unit, workspace: &Path, checkout: &Checkout) -> Option<Step> {
        let (dependencies, mut inputs) = (self.dependencies(unit)?, Inputs::default());
        let is_run = unit.name.starts_with("run-");
        let is_script = |unit: &&&Unit| unit.name.starts_with("build-script");
        let compiled = if is_run { dependencies.iter().find(is_script)? } else { unit };
        let dep_info = self.dep_info.get(&compiled.folders.hash)?;
        let sources =
            Vec::from_iter(depfile::read(dep_info)?.inputs.iter().map(|it| join(workspace, it)));
        // The lock file stands for a crate that cargo has downloaded.
        if !is_downloaded(&sources[0]) || checkout.tracks(&sources[0]) {
            let package =
                sources[0].ancestors().find(|it| it.join("Cargo.toml").exists())?.to_owned();
            let (generated, sources): (Vec<_>, _) =
                sources.into_iter().partition(|it| it.starts_with(&self.folder));
            // Cargo finds a build script and a library by their names.
            inputs.build_files.extend(["Cargo.toml", "build.rs"].map(|it| package.join(it)));
            inputs.probes.push(package.join("src/lib.rs"));
            let reach = match is_run || self.is_macro(unit) {
                true => literals::Reach::AllStrings,
                false if self.uses_macros(&dependencies) => literals::Reach::Macros,
                false => literals::Reach::Includes,
            };
            literals::add(checkout, &package, &sources, reach, &mut inputs);
            if is_run {
                self.add_script_run(unit, &package, checkout, &mut inputs)?;
            } else {
                let described = unit.folders.fingerprint.join(&unit.name);
                inputs
                    .build_records
                    .extend(generated.into_iter().chain([dep_info.clone(), described]));
                inputs.sources = sources;
            }
        }
        Some(Step { inputs, dependencies: dependencies.into_iter().cloned().collect() })
    }

    fn dependencies(&self, unit: &Unit) -> Option<Vec<&Unit>> {
        let file = unit.folders.fingerprint.join(format!("{}.json", unit.name));
        let described: serde_json::Value =
            serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
        let dependencies = described.get("deps")?.as_array()?.iter();
        dependencies
            .map(|dependency| self.by_fingerprint.get(&dependency.get(3)?.as_u64()?))
            .collect()
    }

    /// What a build script said that it reads and links. If it named no file, it reads its package.
    fn add_script_run(
        &self,
        run: &Unit,
        package: &Path,
        checkout: &Checkout,
        inputs: &mut Inputs,
    ) -> Option<()> {
        let file = run.folders.printed.clone();
        let output = text_of(&file)?;
        let said = |key: &'static str| {
            let lines = output.lines().filter_map(|line| line.strip_prefix("cargo:"));
            lines.filter_map(move |line| {
                Some(line.trim_start_matches(':').strip_prefix(key)?.split_once('=')?.1)
            })
        };
        let named = Vec::from_iter(said("rerun-if-changed").map(|path| join(package, path)));
        let (present, missing): (Vec<_>, Vec<_>) =
            named.iter().cloned().partition(|it| it.exists());
        inputs.data.extend(present.into_iter().chain(named.is_empty().then(|| package.into())));
        inputs.probes.extend(missing);
        let links =
            ["rustc-link-search", "rustc-link-arg", "rustc-flags"].into_iter().flat_map(said);
        let words = links.flat_map(|value| value.split([' ', ',', '=']).chain([value]));
        let words = words
            .map(|it| it.trim_start_matches("-L").trim_start_matches("-T").trim_start_matches('@'));
        for path in words
            .filter(|it| !it.is_empty())
            .map(|it| join(package, it))
            .filter(|it| checkout.owns(it))
        {
            let is_linked = |file: &&PathBuf| {
                **file == path || file.parent() == Some(&path) && has_name(file, LINKED)
            };
            inputs.suspects.extend(checkout.files_below(&path).filter(is_linked).cloned());
            if path.is_dir() {
                inputs.listings.push(Listing { folder: path, pattern: Some(LINKED.into()) });
            }
        }
        inputs.build_records.push(file);
        Some(())
    }
}

/// Any member's manifest can turn on a feature of a crate that it shares with the others.
fn configuration(workspace: &Path, bases: &[PathBuf], checkout: &Checkout) -> Inputs {
    let above = workspace.ancestors().chain(bases.iter().map(PathBuf::as_path));
    let folders = above.filter(|it| it.starts_with(checkout.root())).chain([workspace]);
    let settings = folders.flat_map(|folder| CONFIGURATION.map(|name| folder.join(name)));
    let members = checkout.files_below(workspace).filter(|it| it.ends_with("Cargo.toml")).cloned();
    Inputs { build_files: settings.chain(members).collect(), ..Inputs::default() }
}

fn is_downloaded(source: &Path) -> bool {
    let named = std::env::var_os("CARGO_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let home = named.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let home = home.and_then(|home| std::path::absolute(home).ok());
    home.is_some_and(|home| {
        ["registry/src", "git/checkouts"].iter().any(|it| source.starts_with(home.join(it)))
    })
}
