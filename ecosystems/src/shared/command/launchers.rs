//! Programs that start a runner, and whose own syntax is known.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use bstr::BString;

use super::flags::{Part, Style, Syntax, Takes, Treatment};
use super::start::StartingPoint;
use crate::shared::paths::file_name;

pub type Flags = &'static [(Treatment, Takes, &'static str)];

/// A program that starts the command after its own words, and passes that on as it is. The flags
/// that would change the folder, or read the command in another way, are not listed.
pub struct Launcher {
    /// Its name, and its subcommand.
    pub words: &'static str,
    pub flags: Flags,
    /// How many words of its own come after its flags.
    pub operands: usize,
    pub searches: SearchPlace,
}

/// Where a launcher looks for the command.
#[derive(Clone, Copy)]
pub enum SearchPlace {
    OnPath,
    InPackages,
    /// First among the project's scripts. This says whether one may have that name.
    InScripts(fn(&[u8], &StartingPoint) -> bool),
}

pub const fn launcher(words: &'static str, searches: SearchPlace, flags: Flags) -> Launcher {
    Launcher { words, flags, operands: 0, searches }
}

pub const fn letters(flags: Flags) -> Syntax {
    Syntax { style: Style::Letters, is_greedy: true, flags }
}

/// The flags at the start of some words, one word or flag at a time, each with where it ends.
/// Stops at the first word that is no known flag.
pub fn leading(syntax: &Syntax, words: &[BString]) -> Vec<(Part, usize)> {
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

pub fn end_of(flags: &[(Part, usize)]) -> usize {
    flags.last().map_or(0, |(_, end)| *end)
}

impl Launcher {
    /// If `program` is this launcher, where among its words the command starts, and how.
    pub fn launched(
        &self,
        program: &[u8],
        words: &[BString],
        start: &StartingPoint,
    ) -> Option<(usize, StartingPoint)> {
        let (name, verb) = self.words.split_once(' ').unwrap_or((self.words, ""));
        if file_name(program) != name.as_bytes() || !start.starts_tool(program, &["#!"]) {
            return None;
        }
        let mut at = usize::from(!verb.is_empty());
        words.first().filter(|first| verb.is_empty() || *first == verb)?;
        at += end_of(&leading(&letters(self.flags), &words[at..]));
        at += usize::from(words.get(at)? == "--");
        words.get(at).filter(|word| !word.starts_with(b"-"))?;
        at += self.operands;
        let mut start = start.clone();
        while name == "env" && words.get(at)?.contains(&b'=') {
            if let Some(path) = words[at].strip_prefix(b"PATH=") {
                start.path = OsStr::from_bytes(path).into();
            }
            at += 1;
        }
        let command = words.get(at)?;
        if matches!(self.searches, SearchPlace::InScripts(has_script) if has_script(command, &start))
        {
            return None;
        }
        start.has_packages |= !matches!(self.searches, SearchPlace::OnPath);
        Some((at, start))
    }
}
