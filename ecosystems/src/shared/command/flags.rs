//! Cutting a runner's arguments into flags, their values and other words, as its own parser does.
//!
//! Where a word could be read in two ways, it stays.

use bstr::{BString, ByteSlice};
use rtrace_model::is_named;

use super::kept::KeptWords;

/// What becomes of a flag and its values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    Stays,
    /// It leaves tests out.
    Filters,
    /// It only changes what is reported, or which process a test gets.
    Reports,
}

/// The values that follow a flag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    One,
    /// One that matches. With another, the flag may be a project's own of the same name.
    Matching(&'static str),
    /// The next word if it matches.
    Maybe(&'static str),
    /// All up to the next flag.
    Many,
}

/// The pattern for a word that starts with a digit.
pub const NUMBER: &str = "0*|1*|2*|3*|4*|5*|6*|7*|8*|9*";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// `-ab` is `-a -b`, and `-kx` is `-k x`: argparse, clap and getopts.
    Letters,
    /// A flag is a whole word, even after one dash.
    Words,
    /// As `Words`. Also `--a-b` is `--aB`, and a switch takes a `true` or `false` after it.
    Yargs,
    /// As `Words`. Also `--a` and `-test.a` are `-a`, and a known flag takes any word as its value.
    Go,
}

pub struct Syntax {
    pub style: Style,
    /// Whether a flag takes the next word as its value even if that looks like a flag.
    pub is_greedy: bool,
    /// Each row holds names between spaces, and a name may hold one `*`. The first row decides.
    pub flags: &'static [(Treatment, Takes, &'static str)],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    /// A known flag, under the name that the table has for it, and then its values.
    Flag { name: BString, treatment: Treatment, words: Vec<BString> },
    /// An unknown flag, and whatever could be its values.
    Unknown(Vec<BString>),
    /// Surely no flag's value.
    Word(BString),
    /// All from `--` on.
    Rest(Vec<BString>),
}

impl Part {
    pub fn is(&self, names: &str) -> bool {
        matches!(self, Self::Flag { name, .. } if is_in(names, name))
    }

    pub fn word(&self) -> Option<&BString> {
        match self {
            Self::Word(word) => Some(word),
            _ => None,
        }
    }

    pub fn words(&self) -> &[BString] {
        match self {
            Self::Flag { words, .. } | Self::Unknown(words) | Self::Rest(words) => words,
            Self::Word(word) => std::slice::from_ref(word),
        }
    }
}

fn is_flag(word: &[u8]) -> bool {
    word.starts_with(b"-") && word.len() > 1
}

/// Several parsers put a file's words in the place of `@FILE`.
fn is_file_of_words(word: &[u8]) -> bool {
    word.starts_with(b"@")
}

/// Parsers take `-1` and `-a b` for values.
fn could_be_value(word: &[u8]) -> bool {
    !is_flag(word) || word[1].is_ascii_digit() || word[1] == b'.' || word.contains(&b' ')
}

fn fits(word: &[u8], pattern: &str) -> bool {
    is_named(word, pattern)
}

impl Syntax {
    pub fn parse(&self, mut words: &[BString]) -> Vec<Part> {
        let mut parts = Vec::new();
        while let [word, rest @ ..] = words {
            let used = if word == "--" {
                parts.push(Part::Rest(words.into()));
                words.len()
            } else if !is_flag(word) && !is_file_of_words(word) {
                parts.push(Part::Word(word.clone()));
                1
            } else if let Some((flags, values)) = self.known(word, rest) {
                parts.extend(flags);
                1 + values
            } else {
                let used = self.reach_of_unknown(words);
                parts.push(Part::Unknown(words[..used].into()));
                used
            };
            words = &words[used..];
        }
        parts
    }

    fn reach_of_unknown(&self, words: &[BString]) -> usize {
        let is_open = |word: &BString| {
            is_file_of_words(word)
                || is_flag(word) && (self.style == Style::Yargs || !word.contains(&b'='))
        };
        if !is_open(&words[0]) {
            return 1;
        }
        let follows = |pair: &&[BString]| {
            self.is_greedy && is_open(&pair[0]) || pair[1] != "--" && could_be_value(&pair[1])
        };
        1 + words.windows(2).take_while(follows).count()
    }

    /// The flags in one word, and how many of the words after it are values.
    fn known(&self, word: &BString, rest: &[BString]) -> Option<(Vec<Part>, usize)> {
        if is_file_of_words(word) {
            return None;
        }
        if self.style != Style::Letters || word.starts_with(b"--") {
            let (name, attached) = match word.split_once_str("=") {
                Some((name, value)) => (name, Some(value)),
                None => (word.as_slice(), None),
            };
            let (flag, values) = self.flag(name, word, attached, rest)?;
            return Some((vec![flag], values));
        }
        let mut flags = Vec::new();
        for (at, letter) in word.iter().enumerate().skip(1) {
            let (name, after) = ([b'-', *letter], &word[at + 1..]);
            if self.row(&name)?.1 == Takes::Nothing {
                flags.push(self.flag(&name, &name, None, &[])?.0);
                continue;
            }
            let attached = (!after.is_empty()).then(|| after.strip_prefix(b"=").unwrap_or(after));
            let (flag, values) = self.flag(&name, &[&name, after].concat(), attached, rest)?;
            flags.push(flag);
            return Some((flags, values));
        }
        Some((flags, 0))
    }

    fn flag(
        &self,
        name: &[u8],
        word: &[u8],
        attached: Option<&[u8]>,
        rest: &[BString],
    ) -> Option<(Part, usize)> {
        let name = self.usual_name(name);
        let (treatment, takes) = self.row(&name)?;
        let is_value = |word: &&BString| !is_flag(word) && !is_file_of_words(word);
        let takes_flags = self.is_greedy || self.style == Style::Go;
        let next = rest.first().filter(|word| is_value(word) || takes_flags && is_flag(word));
        let is_truth = || next.is_some_and(|next| fits(next, "true|false"));
        let values = match (takes, attached) {
            (Takes::Many, _) => rest.iter().take_while(|word| could_be_value(word)).count(),
            (Takes::Matching(pattern), Some(value)) => fits(value, pattern).then_some(0)?,
            (_, Some(_)) => 0,
            (Takes::Nothing, None) => usize::from(self.style == Style::Yargs && is_truth()),
            (Takes::One, None) => next.map(|_| 1)?,
            (Takes::Matching(pattern), None) => next.filter(|it| fits(it, pattern)).map(|_| 1)?,
            (Takes::Maybe(pattern), None) => {
                usize::from(next.filter(is_value).is_some_and(|next| fits(next, pattern)))
            }
        };
        let words = [word.into()].into_iter().chain(rest[..values].iter().cloned()).collect();
        Some((Part::Flag { name, treatment, words }, values))
    }

    fn usual_name(&self, name: &[u8]) -> BString {
        match (self.style, name.strip_prefix(b"--")) {
            (Style::Yargs, Some(long)) if !long.starts_with(b"no-") => {
                let mut pieces = long.split_str("-");
                let mut name = [b"--", pieces.next().unwrap_or_default()].concat();
                for piece in pieces {
                    name.push(piece.first().map_or(b'-', u8::to_ascii_uppercase));
                    name.extend(piece.iter().skip(1));
                }
                name.into()
            }
            (Style::Go, long) => {
                let bare = long.unwrap_or(&name[1..]);
                [b"-", bare.strip_prefix(b"test.").unwrap_or(bare)].concat().into()
            }
            _ => name.into(),
        }
    }

    fn row(&self, name: &[u8]) -> Option<(Treatment, Takes)> {
        let has = |names: &str| names.split_whitespace().any(|known| fits(name, known));
        self.flags.iter().find(|row| has(row.2)).map(|row| (row.0, row.1))
    }
}

/// What stays of some parts. `words` is the treatment of those that are no flags.
pub fn strip(parts: &[Part], words: Treatment) -> KeptWords {
    let treatment = |part: &Part| match part {
        Part::Flag { treatment, .. } => *treatment,
        Part::Word(_) => words,
        Part::Unknown(_) | Part::Rest(_) => Treatment::Stays,
    };
    let kept = parts.iter().filter(|part| treatment(part) == Treatment::Stays);
    KeptWords {
        words: kept.flat_map(Part::words).cloned().collect(),
        filtered: parts.iter().any(|part| treatment(part) == Treatment::Filters),
    }
}

/// Whether a word is one of some flags, with or without `=VALUE`.
pub fn is_in(flags: &str, word: &[u8]) -> bool {
    let flag = word.split_str("=").next().unwrap_or(word);
    flags.split_whitespace().any(|known| known.as_bytes() == flag)
}
