//! Ninja's graph, and the headers that it keeps in place of `.d` files.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use hashbrown::{HashMap, HashSet};

use super::Inputs;

pub struct Build {
    folder: PathBuf,
    /// By their absolute paths.
    targets: HashMap<PathBuf, String>,
    /// Each target's inputs, filled in as they are asked for.
    inputs: HashMap<String, Vec<String>>,
    headers: HashMap<String, Vec<String>>,
}

fn tool(folder: &Path, arguments: &[&str]) -> Option<String> {
    // With `-n`, ninja does not compact its logs.
    let mut ninja = Command::new("ninja");
    let output = ninja
        .args(["-n", "-t"])
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output.status.success().then(|| String::from_utf8(output.stdout).ok())?
}

/// Both `-t deps` and `-t query` print a target at the margin, and then indented lines.
fn sections<'a>(
    text: &'a str,
    heading: impl Fn(&'a str) -> Option<&'a str>,
) -> HashMap<String, Vec<String>> {
    let (mut all, mut current) = (HashMap::<String, Vec<String>>::new(), None);
    for line in text.lines() {
        if let Some(input) = line.strip_prefix("    ") {
            let inputs = current.and_then(|target| all.get_mut(target));
            // `||` marks an input that only orders the build.
            inputs
                .into_iter()
                .filter(|_| !input.starts_with("|| "))
                .for_each(|inputs| inputs.push(input.trim_start_matches("| ").into()));
        } else if !line.starts_with("  input:") {
            current = heading(line).filter(|_| !line.starts_with(' '));
            all.extend(current.map(|target| (target.to_owned(), Vec::new())));
        }
    }
    all
}

impl Build {
    pub fn folder_of(file: &Path) -> Option<&Path> {
        file.ancestors().skip(1).find(|folder| {
            folder.join("build.ninja").exists() && folder.join(".ninja_log").exists()
        })
    }

    pub fn read(folder: &Path) -> Option<Self> {
        let targets = tool(folder, &["targets", "all"])?;
        let targets = targets
            .lines()
            .filter_map(|line| line.rsplit_once(": "))
            .filter(|(_, rule)| *rule != "phony");
        let targets = targets.map(|(target, _)| (folder.join(target), target.into())).collect();
        let headers =
            sections(&tool(folder, &["deps"])?, |line| Some(line.rsplit_once(": #deps")?.0));
        Some(Self { folder: folder.into(), targets, inputs: HashMap::new(), headers })
    }

    pub fn inputs(&mut self, file: &Path) -> Option<Inputs> {
        let mut level = vec![self.targets.get(file)?.clone()];
        let (mut inputs, mut visited) = (Inputs::default(), HashSet::new());
        while !level.is_empty() {
            let unasked: Vec<&str> = level
                .iter()
                .map(String::as_str)
                .filter(|t| !self.inputs.contains_key(*t))
                .collect();
            for some in unasked.chunks(512) {
                let answer = tool(&self.folder, &[&["query"], some].concat())?;
                self.inputs.extend(sections(&answer, |line| line.strip_suffix(':')));
            }
            let mut next = Vec::new();
            for target in &level {
                let headers = self.headers.get(target);
                // Without its headers, an object's inputs are not known.
                if headers.is_none() && target.ends_with(".o") {
                    return None;
                }
                for input in self.inputs.get(target)?.iter().chain(headers.into_iter().flatten()) {
                    let path = self.folder.join(input);
                    match self.targets.get(&path) {
                        _ if !visited.insert(path.clone()) => {}
                        Some(target) => next.push(target.clone()),
                        // A phony target, which may stand for any files.
                        None if !path.exists() => next.push(input.clone()),
                        None => inputs.sources.push(path),
                    }
                }
            }
            level = next;
        }
        inputs.build_files.push(self.folder.join("build.ninja"));
        Some(inputs)
    }
}
