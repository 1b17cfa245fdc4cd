//! Finding the runner in a command: in first place, or behind programs whose own syntax is known.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use bstr::{BString, ByteSlice};
use rtrace_model::name_matches;

use super::flags::Fate::Stays;
use super::flags::Takes::{Matching, Nothing, One};
use super::flags::{Fate, NUMBER, Part, Style, Syntax, Takes};
use super::programs::Place;
use super::{Essence, cargo, ctest, go, gtest, java, jest, node, pytest, unittest};
use crate::file_name;

type Flags = &'static [(Fate, Takes, &'static str)];

/// A program that starts the command after its own words, and passes that on as it is. The flags
/// that would change the folder, or read the command in another way, are not listed.
struct Launcher {
    /// Its name, and its subcommand.
    words: &'static str,
    flags: Flags,
    /// How many words of its own come after its flags.
    operands: usize,
    looks: Looks,
}

/// Where a launcher looks for the command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Looks {
    OnPath,
    InPackages,
    /// First among the scripts of `package.json`.
    InNodeScripts,
    /// First among the scripts under this heading of this file.
    InScripts(&'static str, &'static str),
}

const fn launcher(words: &'static str, looks: Looks, flags: Flags) -> Launcher {
    Launcher { words, flags, operands: 0, looks }
}

const UV: Flags = &[
    (
        Stays,
        Nothing,
        "--frozen --locked --no-sync --offline --isolated --active --no-project --all-extras
         --all-groups --all-packages --dev --no-dev --exact --no-editable --no-default-groups -q
         --quiet -v --verbose -n --no-cache",
    ),
    (
        Stays,
        One,
        "--with --with-editable --with-requirements --extra --group --no-group --only-group -p
         --python --package --project --env-file --resolution",
    ),
];
const NPX: Flags = &[
    (Stays, Nothing, "-y --yes --no --no-install --offline --prefer-offline -q --quiet"),
    (Stays, One, "-p --package"),
];
const TIMEOUT: Flags = &[
    (Stays, Nothing, "--foreground --preserve-status -v --verbose"),
    (Stays, One, "-k --kill-after -s --signal"),
];
const XVFB: Flags = &[
    (Stays, Nothing, "-a --auto-servernum -d --auto-display"),
    (Stays, One, "-n --server-num -s --server-args -e --error-file"),
];
const CONDA: Flags =
    &[(Stays, Nothing, "--no-capture-output --live-stream"), (Stays, One, "-n --name -p --prefix")];

const LAUNCHERS: &[Launcher] = &[
    launcher("env", Looks::OnPath, &[(Stays, One, "-u --unset")]),
    launcher("nice", Looks::OnPath, &[(Stays, Matching(NUMBER), "-n --adjustment")]),
    launcher("nohup", Looks::OnPath, &[]),
    launcher("time", Looks::OnPath, &[(Stays, Nothing, "-p -v"), (Stays, One, "-f -o")]),
    launcher("stdbuf", Looks::OnPath, &[(Stays, One, "-i -o -e --input --output --error")]),
    launcher("xvfb-run", Looks::OnPath, XVFB),
    Launcher { operands: 1, ..launcher("timeout", Looks::OnPath, TIMEOUT) },
    Launcher { operands: 1, ..launcher("taskset", Looks::OnPath, &[(Stays, Nothing, "-c")]) },
    launcher("uv run", Looks::InPackages, UV),
    launcher("poetry run", Looks::InPackages, &[]),
    launcher("conda run", Looks::InPackages, CONDA),
    launcher("micromamba run", Looks::InPackages, CONDA),
    launcher("pipenv run", Looks::InScripts("Pipfile", "[scripts"), &[]),
    launcher("pdm run", Looks::InScripts("pyproject.toml", "[tool.pdm.scripts"), &[]),
    launcher("npx", Looks::InPackages, NPX),
    launcher("pnpm exec", Looks::InPackages, &[]),
    launcher("pnpm", Looks::InNodeScripts, &[]),
    launcher("yarn run", Looks::InNodeScripts, &[]),
    launcher("yarn", Looks::InNodeScripts, &[]),
];

const PYTHON: Syntax =
    letters(&[(Stays, Nothing, "-b -B -d -E -I -O -P -q -s -S -u -v"), (Stays, One, "-W -X -m")]);
/// Here `-m` is a switch, which says that the first other word is a module.
const COVERAGE: Syntax = letters(&[
    (Stays, Nothing, "-a --append --branch -p --parallel-mode -L --pylib --timid -m --module"),
    (Stays, One, "--concurrency --context --data-file --include --omit --source --rcfile --debug"),
]);

const fn letters(flags: Flags) -> Syntax {
    Syntax { style: Style::Letters, is_greedy: true, flags }
}

/// The flags at the start of some words, one word or flag at a time, each with where it ends.
/// Stops at the first word that is no known flag.
fn leading(syntax: &Syntax, words: &[BString]) -> Vec<(Part, usize)> {
    let (mut flags, mut at) = (Vec::new(), 0);
    let is_known = |parts: &Vec<Part>| parts.iter().all(|it| matches!(it, Part::Flag { .. }));
    while let Some((parts, end)) = (at + 1..=words.len().min(at + 2))
        .map(|end| (syntax.parse(&words[at..end]), end))
        .find(|(parts, _)| is_known(parts))
    {
        flags.extend(parts.into_iter().map(|part| (part, end)));
        at = end;
    }
    flags
}

fn end_of(flags: &[(Part, usize)]) -> usize {
    flags.last().map_or(0, |(_, end)| *end)
}

/// `None` if no known runner receives any of the words.
pub fn follow(command: &[BString], place: &Place) -> Option<Essence> {
    let (program, rest) = command.split_first().filter(|(it, _)| !it.starts_with(b"-"))?;
    let is = |names: &str, signs: &[&str]| {
        name_matches(file_name(program), Some(names.as_bytes()))
            && place.starts_tool(program, signs)
    };
    let is_wrapper = |name: &str, signs: &[&str]| {
        file_name(program) == name.as_bytes() && place.starts_wrapper(program, signs)
    };
    let rest = if is(pytest::NAMES, pytest::SIGNS) {
        pytest::essence(rest, place)
    } else if is("python|python2*|python3*|pypy|pypy3*", &[]) {
        python(rest, place)?
    } else if is("coverage|coverage3|coverage-3*", &["coverage.cmdline"]) {
        coverage(rest, place)?
    } else if is(jest::NAMES, jest::SIGNS) {
        jest::essence(rest)
    } else if is("node|nodejs", &[]) {
        node::essence(rest, place)?
    } else if is("go", &[]) {
        go::essence(rest)?
    } else if is("cargo|cargo-nextest", &[]) {
        cargo::essence(rest)?
    } else if is("ctest|ctest3", &["from cmake import"]) {
        ctest::essence(rest)
    } else if is("mvn", &["classworlds"]) || is_wrapper("mvnw", java::MAVEN_WRAPPER) {
        java::maven(rest)
    } else if is("gradle", &["org.gradle.", "gradle-cli-main"])
        || is_wrapper("gradlew", &["gradle-wrapper.jar"])
    {
        java::gradle(rest)
    } else if is("java", &[]) {
        java::console(rest)?
    } else {
        let mut launchers = LAUNCHERS.iter();
        let launched = launchers.find_map(|launcher| launcher.follow(program, rest, place));
        launched.or_else(|| gtest::essence(program, rest, place))?
    };
    Some(Essence::whole(&command[..1]).then(rest))
}

impl Launcher {
    fn follow(&self, program: &[u8], words: &[BString], place: &Place) -> Option<Essence> {
        let (name, verb) = self.words.split_once(' ').unwrap_or((self.words, ""));
        if file_name(program) != name.as_bytes() || !place.starts_tool(program, &["#!"]) {
            return None;
        }
        let mut at = usize::from(!verb.is_empty());
        words.first().filter(|first| verb.is_empty() || *first == verb)?;
        at += end_of(&leading(&letters(self.flags), &words[at..]));
        at += usize::from(words.get(at)? == "--");
        words.get(at).filter(|word| !word.starts_with(b"-"))?;
        at += self.operands;
        let mut place = place.clone();
        while name == "env" && words.get(at)?.contains(&b'=') {
            if let Some(path) = words[at].strip_prefix(b"PATH=") {
                place.path = OsStr::from_bytes(path).into();
            }
            at += 1;
        }
        if self.looks.has_script(words.get(at)?, &place) {
            return None;
        }
        place.has_packages |= self.looks != Looks::OnPath;
        Some(Essence::whole(&words[..at]).then(follow(&words[at..], &place)?))
    }
}

impl Looks {
    fn has_script(self, name: &[u8], place: &Place) -> bool {
        match self {
            Self::OnPath | Self::InPackages => false,
            Self::InNodeScripts => place.nearest("package.json").is_none_or(|text| {
                let package = serde_json::from_slice::<serde_json::Value>(&text).ok();
                package.is_none_or(|it| !it["scripts"][&*name.to_str_lossy()].is_null())
            }),
            Self::InScripts(file, heading) => place.nearest(file).is_none_or(|text| {
                let mut tables = text.split_str(heading).skip(1);
                tables.any(|it| it.split_str("\n[").next().is_some_and(|it| it.contains_str(name)))
            }),
        }
    }
}

fn python(words: &[BString], place: &Place) -> Option<Essence> {
    let flags = leading(&PYTHON, words);
    let Some((module, end)) = flags.iter().find(|(flag, _)| flag.is("-m")) else {
        return script(words, end_of(&flags), place);
    };
    let name = module.words().get(1).map_or(&module.words()[0][2..], |name| name.as_slice());
    Some(Essence::whole(&words[..*end]).then(python_module(name, &words[*end..], place)?))
}

fn script(words: &[BString], at: usize, place: &Place) -> Option<Essence> {
    let script = words.get(at)?;
    let is_pytest = name_matches(file_name(script), Some(pytest::NAMES.as_bytes()))
        && place.is_tool(&place.file(script), pytest::SIGNS);
    is_pytest.then(|| Essence::after(words, at + 1, |rest| pytest::essence(rest, place)))
}

fn python_module(name: &[u8], words: &[BString], place: &Place) -> Option<Essence> {
    // The working folder comes first on Python's path.
    let hides = |end: &[u8]| place.file(&[name, end].concat()).exists();
    match name {
        _ if hides(b".py") || hides(b"/__init__.py") => None,
        b"pytest" => Some(pytest::essence(words, place)),
        b"unittest" => Some(unittest::essence(words)),
        b"coverage" => coverage(words, place),
        _ => None,
    }
}

fn coverage(words: &[BString], place: &Place) -> Option<Essence> {
    let flags = leading(&COVERAGE, words.strip_prefix(&["run".into()])?);
    let at = 1 + end_of(&flags);
    if !flags.iter().any(|(flag, _)| flag.is("-m --module")) {
        return script(words, at, place);
    }
    let rest = python_module(words.get(at)?, &words[at + 1..], place)?;
    Some(Essence::whole(&words[..=at]).then(rest))
}
