//! What CMake globs, reads and looks for as it configures. It keeps no record of most of that.

use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use rtrace_collector::{Checkout, Inputs, modified};

use super::cmake_syntax::calls;
use super::values::Values;
use super::written::Written;
use crate::native::origins::shell;
use crate::shared::globs::{Glob, UNKNOWN};
use crate::shared::paths::{has_name, join, text_of};

/// These calls affect only what their first word names.
const OF_ONE_PROGRAM: [&str; 6] = [
    "add_executable",
    "add_dependencies",
    "set_target_properties",
    "set_tests_properties",
    "gtest_discover_tests",
    "catch_discover_tests",
];

struct Call {
    /// In lower case.
    name: String,
    words: Vec<String>,
    /// The variable that has the folders where its relative paths may start.
    here: String,
}

struct Scripts<'a> {
    checkout: &'a Checkout,
    calls: Vec<Call>,
    values: Values,
}

/// `read` are the files that would make CMake configure the build in `build` again.
pub fn read(checkout: &Checkout, build: &Path, read: &[PathBuf], inputs: &mut Inputs) -> Written {
    // Local settings are often in a file that git ignores.
    let is_own = |file: &Path| {
        checkout.owns(file) || file.starts_with(checkout.root()) && !file.starts_with(build)
    };
    let mut own = Vec::from_iter(read.iter().filter(|it| is_own(it) && it.is_file()));
    if own.is_empty() {
        own.extend(checkout.files().filter(|it| has_name(it, b"CMakeLists.txt|*.cmake")));
    }
    let scripts = Scripts::of(checkout, build, &own);
    let copied =
        HashSet::<PathBuf>::from_iter(scripts.calls.iter().flat_map(|it| scripts.copied_by(it)));
    own.retain(|file| !copied.contains(*file));
    let configured = ["CMakeFiles/cmake.check_cache", "build.ninja", "Makefile"]
        .map(|it| modified(&build.join(it)));
    let configured = configured.into_iter().max().flatten();
    inputs.stale.extend(own.iter().filter(|it| modified(it) > configured).map(|it| (*it).clone()));
    inputs.build_files.extend(own.into_iter().cloned());
    scripts.calls.iter().for_each(|call| scripts.add(call, inputs));
    scripts.written()
}

impl<'a> Scripts<'a> {
    fn of(checkout: &'a Checkout, build: &Path, files: &[&PathBuf]) -> Self {
        let mut scripts = Self { checkout, calls: Vec::new(), values: Values::default() };
        for file in files.iter().filter(|it| has_name(it, b"CMakeLists.txt|*.cmake")) {
            let folder = file.parent().unwrap_or(file).to_string_lossy();
            let (is_list, mut depth) = (has_name(file, b"CMakeLists.txt"), 0);
            scripts.values.add(&folder, &*folder);
            if is_list {
                scripts.values.add("any folder", &*folder);
            }
            for (name, words) in calls(&text_of(file).unwrap_or_default()) {
                depth += match &*name {
                    "function" | "macro" => 1,
                    "endfunction" | "endmacro" => -1,
                    _ => 0,
                };
                let here = if is_list && depth == 0 {
                    format!("${{{folder}}}")
                } else {
                    "${any folder}".into()
                };
                let list_folder = if depth == 0 { &folder } else { &*here };
                let place = |word: String| {
                    word.replace("${CMAKE_CURRENT_SOURCE_DIR}", &here)
                        .replace("${CMAKE_CURRENT_LIST_DIR}", list_folder)
                        .replace("${CMAKE_CURRENT_FUNCTION_LIST_DIR}", &folder)
                };
                let words = words.into_iter().map(place).collect();
                scripts.calls.push(Call { name, words, here });
            }
        }
        scripts.find_values(build);
        scripts
    }

    fn find_values(&mut self, build: &Path) {
        let Self { calls, values, .. } = self;
        let definitions = calls.iter().filter(|it| matches!(&*it.name, "function" | "macro"));
        let parameters: HashMap<String, &[String]> = definitions
            .filter_map(|it| it.words.split_first().map(|(name, rest)| (name.to_lowercase(), rest)))
            .collect();
        let mut computed = Vec::new();
        for Call { name, words, here } in calls.iter() {
            let words = Vec::from_iter(words.iter().map(String::as_str));
            let (variable, given) = match (&**name, &words[..]) {
                ("set", [variable, given @ ..])
                | ("list", ["APPEND" | "PREPEND" | "INSERT", variable, given @ ..]) => {
                    (variable, given)
                }
                ("foreach", [variable, given @ ..]) => {
                    let lists = given.iter().skip_while(|word| **word != "LISTS").skip(1);
                    lists.for_each(|list| values.add(variable, format!("${{{list}}}")));
                    (variable, given)
                }
                ("file", [kind @ ("GLOB" | "GLOB_RECURSE"), variable, patterns @ ..]) => {
                    for pattern in patterns.iter().filter(|it| !is_keyword(it)) {
                        let is_plain = *kind == "GLOB" && !patterns.contains(&"RELATIVE");
                        let start = if pattern.starts_with(['$', '/']) {
                            String::new()
                        } else {
                            format!("{here}/")
                        };
                        values
                            .add(variable, if is_plain { start + pattern } else { UNKNOWN.into() });
                    }
                    continue;
                }
                ("project", _) => {
                    values.add("PROJECT_SOURCE_DIR", here);
                    (&"PROJECT_NAME", &words[..words.len().min(1)])
                }
                ("cmake_parse_arguments", _) => {
                    let prefix = if words.first() == Some(&"PARSE_ARGV") {
                        words.get(2)
                    } else {
                        words.first()
                    };
                    let keys = words
                        .iter()
                        .flat_map(|it| values.expand(it))
                        .chain(["UNPARSED_ARGUMENTS".into()]);
                    let names =
                        Vec::from_iter(keys.map(|key| format!("{}_{key}", prefix.unwrap_or(&""))));
                    names.iter().for_each(|name| values.add(name, "${ARGN}"));
                    continue;
                }
                (
                    "string"
                    | "list"
                    | "file"
                    | "cmake_path"
                    | "get_filename_component"
                    | "math"
                    | "execute_process"
                    | "get_property"
                    | "get_target_property",
                    _,
                ) => {
                    computed.extend(words);
                    continue;
                }
                _ => {
                    let Some(parameters) = parameters.get(name) else { continue };
                    for (at, word) in words.iter().enumerate() {
                        let all = ["ARGN".into(), "ARGV".into(), format!("ARGV{at}")];
                        parameters
                            .get(at)
                            .into_iter()
                            .chain(&all)
                            .for_each(|it| values.add(it, *word));
                    }
                    continue;
                }
            };
            let given = given.iter().take_while(|word| !matches!(**word, "CACHE" | "PARENT_SCOPE"));
            given.for_each(|value| values.add(variable, *value));
        }
        computed.into_iter().for_each(|name| values.add(name, UNKNOWN));
        for line in text_of(&build.join("CMakeCache.txt")).unwrap_or_default().lines() {
            let entry =
                line.split_once('=').and_then(|(key, value)| Some((key.split_once(':')?.0, value)));
            let Some((name, value)) = entry else { continue };
            let name = if name == "CMAKE_HOME_DIRECTORY" { "CMAKE_SOURCE_DIR" } else { name };
            value.split(';').for_each(|value| values.add(name, value));
        }
        for name in ["CMAKE_BINARY_DIR", "CMAKE_CURRENT_BINARY_DIR", "PROJECT_BINARY_DIR"] {
            values.add(name, build.to_string_lossy());
        }
        for name in [
            "CMAKE_SYSTEM_NAME",
            "CMAKE_SYSTEM_PROCESSOR",
            "CMAKE_C_COMPILER_ID",
            "CMAKE_CXX_COMPILER_ID",
        ] {
            if !values.has(name) {
                values.add(name, "*");
            }
        }
    }

    /// The project's files that a word may name.
    fn find(&self, call: &Call, word: &str, is_deep: bool, inputs: &mut Inputs) -> Vec<PathBuf> {
        let (folders, mut found) = (self.values.expand(&call.here), Vec::new());
        for pattern in self.values.expand(word).iter().filter(|it| !it.is_empty()) {
            for folder in &folders {
                found.extend(
                    Glob { folder: folder.as_ref(), pattern, is_deep }
                        .expand(self.checkout, inputs),
                );
            }
        }
        found
    }

    /// A copy is an input of those who use it, not of the whole build.
    fn copied_by(&self, call: &Call) -> Vec<PathBuf> {
        let copies = call.name == "configure_file" && call.words.iter().any(|it| it == "COPYONLY");
        let source = call.words.first().filter(|_| copies);
        let mut found =
            source.map_or(Vec::new(), |it| self.find(call, it, false, &mut Inputs::default()));
        found.retain(|file| !has_name(file, b"CMakeLists.txt|*.cmake"));
        found
    }

    fn written(&self) -> Written {
        let mut written = Written::default();
        let last = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        for call in &self.calls {
            let words = Vec::from_iter(call.words.iter().map(String::as_str));
            let output = match (&*call.name, &words[..]) {
                ("configure_file", [_, output, ..])
                | (
                    "file",
                    ["WRITE", output, ..] | ["GENERATE" | "CONFIGURE", "OUTPUT", output, ..],
                ) => output,
                _ => continue,
            };
            let mut names =
                Vec::from_iter(self.values.expand(&last(output)).iter().map(|it| last(it)));
            if !words.contains(&"COPYONLY") {
                written.names.extend(names);
                continue;
            }
            // A macro often copies only those of its files that have no template.
            let (originals, has_one) = (self.copied_by(call), names.len() == 1);
            names.retain(|name| has_one || originals.iter().any(|it| it.ends_with(name)));
            written.copies.extend(names);
        }
        written
    }

    /// Whether the files in this variable can change what is built.
    fn builds_from(&self, variable: &str) -> bool {
        let reference = format!("${{{variable}}}");
        let is_harmless =
            |call: &Call| match (&*call.name, call.words.first().map(String::as_str)) {
                ("file", Some("GLOB" | "GLOB_RECURSE")) => {
                    !call.words.iter().any(|it| it.contains(&reference))
                }
                ("file", Some("COPY" | "INSTALL"))
                | ("install" | "source_group" | "message", _) => true,
                _ => false,
            };
        let names_it =
            |call: &&Call| call.words.iter().any(|it| it == variable || it.contains(&reference));
        let has_computed_name = |call: &Call| call.words.iter().any(|it| it.contains("${${"));
        variable.contains('$')
            || self.calls.iter().any(has_computed_name)
            || !(0..self.calls.len())
                .filter(|at| names_it(&&self.calls[*at]))
                .all(|at| is_harmless(&self.calls[at]) || self.makes_a_program_of_each(at))
    }

    /// Whether the call here is a loop that makes a program of each item, and leaves all else alone.
    fn makes_a_program_of_each(&self, at: usize) -> bool {
        let (start, rest) = (&self.calls[at], &self.calls[at + 1..]);
        let end =
            rest.iter().position(|it| it.name == "endforeach").filter(|_| start.name == "foreach");
        let Some((body, after)) = end.map(|end| rest.split_at(end)) else { return false };
        let program =
            body.iter().find(|it| it.name == "add_executable").and_then(|it| it.words.first());
        let mut own = Vec::from_iter(start.words.first());
        let is_contained = body.iter().all(|call| match &*call.name {
            "get_filename_component" => {
                own.extend(call.words.first());
                true
            }
            "add_test" | "message" => true,
            name if name.starts_with("target_") || OF_ONE_PROGRAM.contains(&name) => {
                call.words.first() == program
            }
            _ => false,
        });
        // A variable keeps its last value after the loop.
        let names_own = |word: &String| own.iter().any(|it| word.contains(&format!("${{{it}}}")));
        let mut after = after.iter().take_while(|it| it.name != "foreach");
        is_contained
            && program.is_some_and(names_own)
            && !after.any(|it| it.words.iter().any(names_own))
    }

    fn add_read(&self, call: &Call, word: &str, inputs: &mut Inputs) {
        let is_vague = self.values.expand(word).iter().any(|it| it.ends_with(UNKNOWN));
        let mut files = self.find(call, word, false, inputs);
        files.retain(|file| file.is_file() && !(is_vague && self.checkout.is_prose(file)));
        if is_vague { &mut inputs.suspects } else { &mut inputs.build_files }.extend(files);
    }

    fn add(&self, call: &Call, inputs: &mut Inputs) {
        let words = Vec::from_iter(call.words.iter().map(String::as_str));
        match (&*call.name, &words[..]) {
            ("file", [kind @ ("GLOB" | "GLOB_RECURSE"), variable, rest @ ..])
                if self.builds_from(variable) =>
            {
                let mut rest = rest.iter();
                while let Some(word) = rest.next() {
                    match *word {
                        "RELATIVE" | "LIST_DIRECTORIES" => drop(rest.next()),
                        "CONFIGURE_DEPENDS" | "FOLLOW_SYMLINKS" => {}
                        _ => drop(self.find(call, word, *kind == "GLOB_RECURSE", inputs)),
                    }
                }
            }
            ("aux_source_directory", [folder, ..]) => {
                for extension in ["c", "cc", "cpp", "cxx", "c++", "C", "m", "mm", "cu"] {
                    self.find(call, &format!("{folder}/*.{extension}"), false, inputs);
                }
            }
            ("file", [kind, file, ..])
                if has_name(kind.as_ref(), b"READ|STRINGS|MD5|SHA*|SIZE|TIMESTAMP") =>
            {
                self.add_read(call, file, inputs);
            }
            ("file", ["ARCHIVE_EXTRACT", rest @ ..])
            | ("try_compile" | "try_run" | "fetchcontent_declare" | "externalproject_add", rest) => {
                for word in rest.iter().filter(|it| it.contains(['/', '.', '$'])) {
                    let found = self.find(call, word.trim_start_matches("file://"), false, inputs);
                    inputs.build_files.extend(found.into_iter().filter(|it| it.is_file()));
                }
            }
            ("include", [file, rest @ ..]) if rest.contains(&"OPTIONAL") => {
                self.add_read(call, file, inputs)
            }
            ("if" | "elseif" | "while", _) => {
                let looks = words.windows(2).filter(|it| {
                    matches!(it[0], "EXISTS" | "IS_DIRECTORY" | "IS_SYMLINK" | "IS_READABLE")
                });
                looks.for_each(|pair| drop(self.find(call, pair[1], false, inputs)));
            }
            ("find_file" | "find_path" | "find_library" | "find_program", [_, rest @ ..]) => {
                let places = rest.iter().copied().chain(["${CMAKE_PREFIX_PATH}"]);
                for word in places.filter(|it| it.contains(['/', '$'])) {
                    for folder in
                        self.find(call, word, false, inputs).iter().filter(|it| it.is_dir())
                    {
                        inputs.list_tree(self.checkout, folder);
                    }
                }
            }
            ("execute_process" | "exec_program", _) => {
                let commands = words.split(|word| *word == "COMMAND").filter(|it| !it.is_empty());
                let is_query = |command: &[&str]| {
                    let words = command.iter().take_while(|word| !is_keyword(word));
                    let words = Vec::from_iter(words.flat_map(|word| self.values.expand(word)));
                    let is_own = |it: &str| self.checkout.owns(&join(self.checkout.root(), it));
                    !command.contains(&"INPUT_FILE")
                        && !words.first().is_some_and(|it| it.contains('/') && is_own(it))
                        && (shell::is_query(&words)
                            || shell::tool(&words, &is_own) == shell::Tool::Housekeeping)
                };
                if !commands.into_iter().all(is_query) {
                    let named = words
                        .iter()
                        .flat_map(|it| self.find(call, it, false, &mut Inputs::default()));
                    let texts = named
                        .filter(|it| !self.checkout.is_prose(it))
                        .filter_map(|it| text_of(&it));
                    inputs.add_opaque_step(
                        self.checkout,
                        &String::from_iter(texts.chain([words.join(" ")])),
                    );
                }
            }
            _ => {}
        }
    }
}

fn is_keyword(word: &str) -> bool {
    word.len() > 3 && word.chars().all(|sign| sign.is_ascii_uppercase() || sign == '_')
}
