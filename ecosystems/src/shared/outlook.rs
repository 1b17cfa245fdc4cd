//! What can be said of a test command before it has run. `rtrace doctor -- CMD` prints it.

use std::io::Read;
use std::path::Path;

use bstr::{BString, ByteSlice};
use rtrace_model::is_named;

use super::paths::file_name;

/// Of each script or file of settings.
const MOST_BYTES: u64 = 1 << 20;
/// Programs that take their commands from a file.
const RECIPES: [(&str, &str); 6] = [
    ("make|gmake", "GNUmakefile Makefile makefile"),
    ("tox", "tox.ini tox.toml pyproject.toml"),
    ("hatch|pdm|poe", "hatch.toml pyproject.toml"),
    ("nox", "noxfile.py"),
    ("just", "justfile Justfile"),
    ("npm|pnpm|yarn", "package.json"),
];

/// A runner, and what rtrace can do with it.
pub struct Outlook {
    pub runner: &'static str,
    /// The words that start it.
    pub programs: &'static str,
    /// What one test is.
    pub test: &'static str,
    /// The least that a change can be traced to.
    pub narrowest: &'static str,
    /// What would help most in this project, if anything.
    pub step: fn(&Survey) -> Option<&'static str>,
}

/// The words of a command, and of the scripts that it leads to from the working folder.
pub struct Survey {
    /// Each with the file that has it. The command's own come first.
    words: Vec<(BString, Option<String>)>,
}

fn text_of(file: &str) -> Option<String> {
    let (file, mut text) = (Some(Path::new(file)).filter(|it| it.is_file())?, String::new());
    std::fs::File::open(file).ok()?.take(MOST_BYTES).read_to_string(&mut text).ok()?;
    Some(text)
}

impl Survey {
    pub fn of(command: &[BString]) -> Self {
        let (mut survey, mut read, mut next) = (Self { words: Vec::new() }, Vec::new(), 0);
        command.iter().for_each(|word| survey.add(&word.to_str_lossy(), None));
        let package = text_of("package.json").unwrap_or_default();
        let package: serde_json::Value =
            serde_json::from_str(package.trim_start_matches('\u{feff}')).unwrap_or_default();
        let mut has_scripts = false;
        while let Some((word, _)) = survey.words.get(next) {
            let word = word.to_string();
            next += 1;
            if read.contains(&word) {
                continue;
            }
            if let Some(script) = package["scripts"][&word].as_str().filter(|_| has_scripts) {
                survey.add(script, Some("package.json"));
                read.push(word.clone());
            }
            let recipe = RECIPES.iter().find(|it| is_named(file_name(word.as_bytes()), it.0));
            let is_script = |text: &String| text.starts_with("#!") || word.ends_with(".sh");
            let source = match recipe {
                Some((_, "package.json")) => {
                    has_scripts = true;
                    None
                }
                Some((_, files)) => files.split(' ').find_map(|it| Some((text_of(it)?, it))),
                // A runner's own script would name others.
                None if next > command.len() && !word.ends_with(".sh") => None,
                None => text_of(&word).filter(is_script).map(|text| (text, word.as_str())),
            };
            if let Some((text, file)) = source {
                survey.add(&text, Some(file));
                read.push(word.clone());
            }
        }
        survey
    }

    fn add(&mut self, text: &str, file: Option<&str>) {
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let is_between = |sign: char| sign.is_whitespace() || "\"'()[]{},;&|=@".contains(sign);
        let words = lines.flat_map(|line| line.split(is_between)).filter(|it| !it.is_empty());
        self.words.extend(words.map(|word| (word.into(), file.map(String::from))));
    }

    /// If one of these is among the words, the file that has it.
    pub fn place_of(&self, patterns: &str) -> Option<Option<&str>> {
        let found = self.words.iter().find(|it| is_named(file_name(&it.0), patterns));
        found.map(|it| it.1.as_deref())
    }

    pub fn has_word(&self, patterns: &str) -> bool {
        self.place_of(patterns).is_some()
    }

    /// Whether one of these files, with spaces between their names, has the text.
    pub fn spells(&self, files: &str, text: &str) -> bool {
        files.split_whitespace().filter_map(text_of).any(|it| it.contains(text))
    }
}
