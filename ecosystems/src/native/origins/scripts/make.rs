//! What a makefile or a shell script globs, runs and hands to the compiler.
//!
//! Nothing says which of its lines made a program, so each counts for all.

use std::path::{Path, PathBuf};

use hashbrown::HashSet;
use rtrace_collector::{Checkout, Inputs};

use super::values::Values;
use crate::native::origins::flags::{CODE, Flags, Reader};
use crate::native::origins::headers::SearchPath;
use crate::native::origins::shell;
use crate::shared::globs::{Glob, UNKNOWN, is_pattern};
use crate::shared::paths::{has_name, join, text_of};

/// A linker takes these, and no `.d` file lists them.
const LINKED: &[u8] = b"*.a|*.o|*.so|*.s|*.S|*.asm|*.ld|*.lds|*.x|*.ver|*.sym|*.def|*.rsp|*.specs";
/// The word after one of these names a file.
const NAMES_A_FILE: [&str; 5] = ["-T", "-include", "-imacros", "-Xlinker", "-specs"];

/// A line's words, with each reference to a variable as `${NAME}`, and the commands that it
/// substitutes.
#[derive(Default)]
struct Line {
    words: Vec<String>,
    commands: Vec<String>,
    /// For a rule, the words before its colon.
    targets: Vec<String>,
    /// The arguments of `wildcard`.
    globs: Vec<String>,
    /// The variables of `foreach`, each with its list.
    loops: Vec<(String, String)>,
}

impl Line {
    fn of(text: &str) -> Self {
        let mut line = Self::default();
        line.commands.extend(text.split('`').skip(1).step_by(2).map(String::from));
        let plain = line.flatten(&text.replace("$$(", "$(shell "), 0);
        let words = plain.split([' ', '\t', ';', '`']).map(|word| word.replace(['"', '\''], ""));
        line.words = words.filter(|word| !word.is_empty()).collect();
        let rule = plain.split_once(':').filter(|(before, after)| {
            !text.starts_with('\t') && !before.contains('=') && !after.starts_with('=')
        });
        line.targets.extend(rule.unwrap_or_default().0.split_whitespace().map(String::from));
        line
    }

    /// A function stands for its arguments.
    fn flatten(&mut self, text: &str, depth: usize) -> String {
        let (mut plain, mut rest) = (String::new(), text);
        while let Some(at) = [rest.find("$("), rest.find("${")].into_iter().flatten().min() {
            let mut open = 1;
            let closes = |sign| {
                open += i32::from("({".contains(sign)) - i32::from(")}".contains(sign));
                open == 0
            };
            plain.push_str(&rest[..at]);
            let inner;
            (inner, rest) = rest[at + 2..].split_once(closes).unwrap_or((UNKNOWN, ""));
            let inner = if depth < 32 { self.flatten(inner, depth + 1) } else { UNKNOWN.into() };
            let Some((function, arguments)) = inner.split_once(' ') else {
                let (name, change) = inner.split_once(':').unwrap_or((&inner, ""));
                let reference = format!("${{{name}}}");
                // As in `$(SOURCES:.in=.txt)`.
                plain.push_str(&match change.split_once('=') {
                    Some(("%", to)) => to.replace('%', &reference),
                    Some((_, to)) if to.contains('%') => format!("{reference} {to}"),
                    Some((_, to)) => format!("{reference} %{to}"),
                    None => reference,
                });
                continue;
            };
            let parts = Vec::from_iter(arguments.splitn(3, ',').map(str::trim));
            let each = |list: &str, join: &dyn Fn(&str) -> String| {
                Vec::from_iter(list.split_whitespace().map(join)).join(" ")
            };
            plain.push_str(&match (function, &parts[..]) {
                ("shell", _) if arguments.trim() == "pwd" => ".".into(),
                ("shell", _) => {
                    self.commands.push(arguments.into());
                    String::new()
                }
                ("file", _) => {
                    self.commands
                        .extend(arguments.starts_with('<').then(|| format!("cat {arguments}")));
                    String::new()
                }
                ("wildcard", _) => {
                    self.globs.extend(arguments.split_whitespace().map(String::from));
                    arguments.into()
                }
                ("foreach", [name, list, body]) => {
                    self.loops.push(((*name).into(), (*list).into()));
                    (*body).into()
                }
                ("addprefix", [start, list]) => each(list, &|word| format!("{start}{word}")),
                ("addsuffix", [end, list]) => each(list, &|word| format!("{word}{end}")),
                ("patsubst", [from, to, list]) if *from == "%" => {
                    each(list, &|it| to.replace('%', it))
                }
                ("patsubst", [_, to, list]) if !to.starts_with('-') => format!("{list} {to}"),
                ("patsubst" | "subst", [_, _, list]) | ("filter" | "filter-out", [_, list]) => {
                    (*list).into()
                }
                ("call", [name, ..]) => {
                    for (number, value) in arguments.split(',').enumerate().skip(1) {
                        self.loops.push((number.to_string(), value.into()));
                    }
                    format!("${{{name}}}")
                }
                ("dir", _) if arguments.contains("MAKEFILE_LIST") => "./".into(),
                ("dir" | "notdir" | "basename" | "join", _) => UNKNOWN.into(),
                _ => arguments.replace(',', " "),
            });
        }
        plain + rest
    }
}

#[derive(Default)]
pub struct Findings {
    pub search: SearchPath,
    /// The files that rules make. A `%` stands for any text.
    pub targets: Vec<PathBuf>,
}

/// Reads scripts that run in `folder`, and those that they include.
pub fn read(
    checkout: &Checkout,
    folder: &Path,
    scripts: Vec<PathBuf>,
    inputs: &mut Inputs,
) -> Findings {
    let (mut values, mut lines, mut all_text) = (Values::default(), Vec::new(), String::new());
    ["CURDIR", "PWD"].iter().for_each(|name| values.add(name, "."));
    values.add("CC", "cc");
    values.add("CXX", "c++");
    let (mut queue, mut visited) = (scripts, HashSet::new());
    while let Some(script) = queue.pop() {
        let text = visited.insert(script.clone()).then(|| text_of(&script)).flatten();
        let text = text.unwrap_or_default().replace("\\\n", " ");
        // A shell has no other use for `$(`, and needs no braces.
        let text =
            if has_name(&script, b"*.sh") { braced(&text.replace("$(", "$$(")) } else { text };
        for text in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let mut line = Line::of(text);
            if let Some((name, value)) = text.split_once('=').filter(|_| !text.starts_with('\t')) {
                line.commands.extend(name.ends_with('!').then(|| value.into()));
                let name = name.trim_end_matches([':', '+', '?', '!']).split_whitespace().last();
                let words = Line::of(value).words;
                words.iter().for_each(|word| values.add(name.unwrap_or_default(), word));
                line.words.extend(words.into_iter().take(1));
            }
            for (name, list) in &line.loops {
                list.split_whitespace().for_each(|word| values.add(name, word));
            }
            if let [first, files @ ..] = &line.words[..]
                && has_name(first.as_ref(), b"include|-include|sinclude|.|source")
            {
                let files =
                    files.iter().flat_map(|word| values.expand(word)).filter(|it| !is_product(it));
                for pattern in files {
                    // Local settings are often in a file that git ignores.
                    queue.extend(Some(join(folder, &pattern)).filter(|it| it.is_file()));
                    queue.extend(
                        Glob { folder, pattern: &pattern, is_deep: false }.expand(checkout, inputs),
                    );
                }
            }
            lines.push(line);
        }
        all_text += &text;
        inputs.build_files.push(script);
    }

    let (mut flags, mut targets) = (Vec::new(), Vec::new());
    for line in &lines {
        let expand =
            |words: &[String]| Vec::from_iter(words.iter().flat_map(|it| values.expand(it)));
        for command in line.commands.iter().flat_map(|text| shell::commands(text)) {
            let command = expand(&command);
            if command.first().is_some_and(|it| it == "find" || it == "ls") {
                let named =
                    command[1..].iter().take_while(|it| !it.starts_with('-') || command[0] == "ls");
                let tops =
                    Vec::from_iter(named.map(|it| join(folder, it)).filter(|it| it.is_dir()));
                tops.iter().for_each(|top| inputs.list_tree(checkout, top));
                if tops.is_empty() {
                    inputs.list_tree(checkout, folder);
                }
            } else if !shell::is_query(&command) {
                inputs.add_opaque_step(checkout, &all_text);
            }
        }
        let words = expand(&line.words);
        let made =
            expand(&line.targets).into_iter().map(|it| it.replace(UNKNOWN, "%").replace('*', "%"));
        targets.extend(
            made.filter(|it| it.contains(char::is_alphanumeric)).map(|it| join(folder, it)),
        );
        let is_linked =
            |word: &&String| has_name(word.as_ref(), CODE) || has_name(word.as_ref(), LINKED);
        let removes = words.first().is_some_and(|it| it.trim_start_matches(['@', '-']) == "rm");
        let by_shell =
            words.iter().filter(|it| !removes && it.contains(['*', '?'])).filter(is_linked);
        for pattern in by_shell.chain(&expand(&line.globs)).filter(|it| !is_product(it)) {
            Glob { folder, pattern, is_deep: false }.expand(checkout, inputs);
        }
        let mut is_value = false;
        for word in words {
            let is_bare = ["-I", "-L", "-l", "-isystem", "-iquote", "-idirafter"].contains(&&*word);
            let is_flag = ["-I", "-L", "-l", "-i", "-T", "-W", "-specs", "--", "@"]
                .iter()
                .any(|it| word.starts_with(it));
            let takes_value = is_bare || NAMES_A_FILE.contains(&&*word);
            let is_wanted = is_value || is_flag || takes_value;
            is_value = takes_value;
            // A folder that a function has computed may be any.
            if is_wanted && word.contains(UNKNOWN) {
                inputs.add_opaque_step(checkout, "");
            }
            flags.extend((is_wanted && !is_pattern(&word)).then_some(word));
        }
        // The line ended, or went on with make's own `$@`.
        if is_value {
            flags.pop();
        }
    }
    inputs.suspects.extend(
        checkout
            .files_below(folder)
            .filter(|it| has_name(it, LINKED) && checkout.tracks(it))
            .cloned(),
    );
    // What the build has made is known from the program's symbols.
    let reader = Reader { checkout, folder, is_output: &|path| !checkout.owns(path) };
    let mut found = Flags::unordered();
    reader.read(&flags, &mut found, inputs);
    reader.find_libraries(&mut found, inputs);
    Findings { search: found.search, targets }
}

fn is_product(pattern: &str) -> bool {
    has_name(pattern.as_ref(), b"*.d|*.o|*.Po|*.Plo|*.dep|.depend")
}

/// Writes a shell's `$name` as `${name}`.
fn braced(script: &str) -> String {
    let mut parts = script.split('$');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let length = part.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(part.len());
        match part.split_at(length) {
            ("", rest) => format!("{text}${rest}"),
            (name, rest) => format!("{text}${{{name}}}{rest}"),
        }
    })
}
