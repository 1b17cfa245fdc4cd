//! Ninja's graph. Each output leads to the inputs of its own step, which have origins in turn.

mod logs;
mod manifest;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{LazyLock, Mutex};
use std::time::SystemTime;

use hashbrown::{HashMap, HashSet};
use rtrace_collector::{Checkout, Inputs, modified};

use self::logs::Deps;
use self::manifest::{Edge, Manifest};
use super::flags::{CODE, Flags, Reader};
use super::headers::{Compilation, Headers};
use super::scripts::{self, Written};
use super::shell::{self, Tool};
use crate::shared::depfile;
use crate::shared::globs::{Glob, is_pattern};
use crate::shared::paths::{has_name, join, text_of};

pub struct Build {
    folder: PathBuf,
    manifest: Manifest,
    /// The edge that makes each file.
    makers: HashMap<PathBuf, usize>,
    /// The inputs that dyndep files add to each edge. `None` where the file is missing.
    discovered: HashMap<usize, Option<Vec<PathBuf>>>,
    deps: Deps,
    times: HashMap<PathBuf, SystemTime>,
    pub configuration: Rc<Inputs>,
    pub written: Written,
}

/// A copy of a build folder has new times, but Ninja goes by those in its log.
pub fn built_at(program: &Path) -> Option<SystemTime> {
    type Logs = HashMap<(PathBuf, Option<SystemTime>), HashMap<PathBuf, SystemTime>>;
    static LOGS: LazyLock<Mutex<Logs>> = LazyLock::new(Mutex::default);
    let Some(folder) = Build::folder_of(program) else { return modified(program) };
    let (log, mut known) = (folder.join(".ninja_log"), LOGS.lock().ok()?);
    let times =
        known.entry((log.clone(), modified(&log))).or_insert_with(|| logs::times(&log, folder));
    times.get(program).copied().min(modified(program))
}

/// As the manifest in this folder spells them.
pub fn outputs(folder: &Path) -> Option<Vec<String>> {
    let edges = Manifest::read(folder, "build.ninja")?.edges.into_iter();
    Some(edges.filter(|edge| !edge.is_phony).flat_map(|edge| edge.outputs).collect())
}

impl Build {
    pub fn folder_of(file: &Path) -> Option<&Path> {
        file.ancestors().skip(1).find(|folder| folder.join("build.ninja").is_file())
    }

    pub fn read(folder: &Path, checkout: &Checkout) -> Option<Self> {
        let manifest = Manifest::read(folder, "build.ninja")?;
        let logs = join(folder, manifest.global("builddir"));
        // With no log, some other tool made what is here.
        logs.join(".ninja_log").metadata().ok()?;
        let outputs = manifest.edges.iter().enumerate().flat_map(|(number, edge)| {
            edge.outputs.iter().map(move |output| (join(folder, output), number))
        });
        let mut build = Self {
            folder: folder.into(),
            makers: outputs.collect(),
            discovered: HashMap::new(),
            deps: Deps::read(&logs.join(".ninja_deps"), folder).unwrap_or_default(),
            times: logs::times(&logs.join(".ninja_log"), folder),
            configuration: Rc::default(),
            written: Written::default(),
            manifest,
        };
        build.read_dyndep_files();
        build.configuration = build.find_configuration(checkout).into();
        Some(build)
    }

    fn paths<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = PathBuf> + 'a {
        names.iter().map(|name| join(&self.folder, name))
    }

    fn read_dyndep_files(&mut self) {
        let mut files = HashSet::new();
        for (number, edge) in self.manifest.edges.iter().enumerate() {
            let file = self.manifest.value(edge, "dyndep");
            if !file.is_empty() {
                self.discovered.insert(number, None);
                files.insert(file);
            }
        }
        for file in files {
            for edge in Manifest::read(&self.folder, &file).into_iter().flat_map(|it| it.edges) {
                let outputs = Vec::from_iter(self.paths(&edge.outputs));
                let Some(&maker) = outputs.first().and_then(|it| self.makers.get(it)) else {
                    continue;
                };
                let inputs = self.paths(&edge.inputs).chain([join(&self.folder, &file)]).collect();
                self.discovered.insert(maker, Some(inputs));
                self.makers.extend(outputs.into_iter().map(|output| (output, maker)));
            }
        }
    }

    fn find_configuration(&mut self, checkout: &Checkout) -> Inputs {
        let (mut inputs, top) = (scripts::build_files(checkout), self.folder.join("build.ninja"));
        let (written, generated) =
            self.manifest.files.iter().cloned().partition(|it| checkout.tracks(it));
        inputs.build_files.extend::<Vec<_>>(written);
        inputs.build_records.extend::<Vec<_>>(generated);
        let edge = self.makers.get(&top).map(|edge| &self.manifest.edges[*edge]);
        let read = Vec::from_iter(edge.into_iter().flat_map(|edge| self.paths(&edge.inputs)));
        if self.folder.join("CMakeCache.txt").exists() {
            self.written = scripts::cmake(checkout, &self.folder, &read, &mut inputs);
        } else if self.folder.join("meson-private").exists() {
            scripts::meson(checkout, &read, &mut inputs);
        } else if !inputs.build_records.is_empty() {
            let texts = read.iter().filter_map(|file| text_of(file));
            inputs.add_opaque_step(checkout, &String::from_iter(texts));
        }
        inputs
    }

    pub fn makes(&self, file: &Path) -> bool {
        self.makers.get(file).is_some_and(|edge| !self.manifest.edges[*edge].is_phony)
    }

    pub fn inputs(
        &self,
        file: &Path,
        checkout: &Checkout,
        headers: &mut Headers,
    ) -> Option<Inputs> {
        let mut inputs = Inputs {
            checked: self.times.get(file).copied(),
            configuration: Some(self.configuration.clone()),
            ..Inputs::default()
        };
        let first = *self.makers.get(file)?;
        let (mut queue, mut visited) = (vec![first], HashSet::new());
        while let Some(edge) = queue.pop() {
            if !visited.insert(edge) {
                continue;
            }
            let known = inputs.sources.len();
            self.add_step(edge, checkout, headers, &mut inputs)?;
            if edge != first {
                let more = inputs.sources.split_off(known);
                inputs.data.extend(more);
            }
            // A phony target, a file that has been cleaned away and one that git tracks get no origin
            // of their own.
            let mut stays = |path: &PathBuf| {
                let Some(&maker) = self.makers.get(path) else { return true };
                let exists = path.symlink_metadata().is_ok();
                queue.extend(
                    (!exists || !self.makes(path) || checkout.tracks(path)).then_some(maker),
                );
                exists && maker != first && (self.makes(path) || path.is_file())
            };
            inputs.sources.retain(&mut stays);
            inputs.data.retain(&mut stays);
        }
        Some(inputs)
    }

    /// What the step's tool said that it read. `None` if it should have, and that is lost.
    fn reported(&self, edge: &Edge) -> Option<Vec<PathBuf>> {
        let depfile = self.manifest.value(edge, "depfile");
        if !self.manifest.value(edge, "deps").is_empty() {
            self.paths(&edge.outputs).find_map(|output| self.deps.of(&output))
        } else if depfile.is_empty() {
            Some(Vec::new())
        } else {
            let rule = depfile::read(&join(&self.folder, depfile))?;
            Some(rule.inputs.iter().map(|input| join(&self.folder, input)).collect())
        }
    }

    fn add_step(
        &self,
        number: usize,
        checkout: &Checkout,
        headers: &mut Headers,
        inputs: &mut Inputs,
    ) -> Option<()> {
        let edge = &self.manifest.edges[number];
        let value = |name| self.manifest.value(edge, name);
        // It configures the build again.
        if !value("generator").is_empty()
            && edge.outputs.iter().any(|it| has_name(it.as_ref(), b"*.ninja|cmake.verify_globs"))
        {
            return Some(());
        }
        let reported = self.reported(edge)?;
        let mut listed = Vec::from_iter(self.paths(&edge.inputs).chain(reported.iter().cloned()));
        listed.extend(self.discovered.get(&number).cloned().unwrap_or(Some(Vec::new()))?);

        let (line, response_file) = (value("command"), value("rspfile"));
        let scratch = [&response_file, &value("depfile")].map(|file| join(&self.folder, file));
        let is_output = |path: &Path| {
            self.makers.get(path) == Some(&number) || scratch.iter().any(|it| it == path)
        };
        let line = match response_file.is_empty() {
            true => line,
            false => line.replace(&format!("@{response_file}"), &value("rspfile_content")),
        };
        let is_own = |program: &str| {
            let path = join(&self.folder, program);
            self.makes(&path) || checkout.owns(&path)
        };
        let commands = shell::commands(&line);
        let tools = Vec::from_iter(commands.iter().map(|words| shell::tool(words, &is_own)));
        let builds = tools.iter().any(|tool| matches!(tool, Tool::Compiler | Tool::Binary));
        let mut folder = self.folder.clone();
        for (words, tool) in commands.iter().zip(&tools) {
            let reader = Reader { checkout, folder: &folder, is_output: &is_output };
            let mut flags = Flags::default();
            match tool {
                Tool::Housekeeping if words[0] == "cd" => folder = join(&folder, words.last()?),
                Tool::Housekeeping => {}
                // A step after a link often puts fixtures beside the program.
                Tool::Copier if builds && words[0].ends_with("cmake") => {}
                Tool::Binary => reader.read(&words[1..], &mut flags, inputs),
                Tool::Compiler => {
                    let known = inputs.sources.len();
                    reader.read(&words[1..], &mut flags, inputs);
                    if !words.iter().any(|word| word == "-c") {
                        reader.find_libraries(&mut flags, inputs);
                    }
                    let named = inputs.sources[known..].iter().filter(|it| has_name(it, CODE));
                    let code = Vec::from_iter(named.chain(&reported).cloned());
                    // Without its headers, an object's inputs are not known.
                    if reported.is_empty() && code.iter().any(|it| !has_name(it, b"*.s")) {
                        return None;
                    }
                    if !code.is_empty() {
                        let search = &flags.search;
                        headers.add(
                            &Compilation { checkout, folder: &folder, search, listed: &code },
                            inputs,
                        );
                    }
                }
                Tool::Copier | Tool::Unknown => {
                    self.add_named(&reader, words, *tool == Tool::Copier, inputs);
                    // It may be a compiler under another name.
                    if reported.iter().any(|it| has_name(it, CODE)) {
                        reader.read(&words[1..], &mut flags, inputs);
                        reader.find_libraries(&mut flags, inputs);
                        let search = &flags.search;
                        headers.add(
                            &Compilation { checkout, folder: &folder, search, listed: &reported },
                            inputs,
                        );
                    }
                }
            }
        }
        // A compiler's depfile does not speak for the other commands of its step.
        let is_compiled = tools.contains(&Tool::Compiler);
        if tools.contains(&Tool::Unknown) && (reported.is_empty() || is_compiled) {
            let read = listed.iter().chain(&inputs.data).filter_map(|file| text_of(file));
            inputs.add_opaque_step(checkout, &String::from_iter(read.chain([line])));
        }
        if builds || edge.is_phony { &mut inputs.sources } else { &mut inputs.data }.extend(listed);
        Some(())
    }

    /// The files that a command names, which the graph need not.
    fn add_named(
        &self,
        reader: &Reader,
        words: &[String],
        takes_folders: bool,
        inputs: &mut Inputs,
    ) {
        let Reader { checkout, folder, is_output } = *reader;
        for word in words.iter().flat_map(|word| word.split('=')).filter(|it| !it.is_empty()) {
            let paths = match is_pattern(word) {
                true => Glob { folder, pattern: word, is_deep: false }.expand(checkout, inputs),
                false => vec![join(folder, word)],
            };
            let is_read = |path: &PathBuf| {
                (checkout.owns(path) || self.makes(path))
                    && (path.is_file() || takes_folders && !self.folder.starts_with(path))
                    && !is_output(path)
            };
            inputs.data.extend(paths.into_iter().filter(is_read));
        }
    }
}
