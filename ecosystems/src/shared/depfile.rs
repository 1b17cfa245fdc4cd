//! Make-style dependency files, as gcc, clang and rustc write them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hashbrown::HashSet;

/// The targets of a file's first rule, and the inputs of all its rules.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Rule {
    pub targets: Vec<PathBuf>,
    pub inputs: Vec<PathBuf>,
}

pub fn read(path: &Path) -> Option<Rule> {
    parse(&std::fs::read(path).ok()?)
}

fn parse(text: &[u8]) -> Option<Rule> {
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    let mut rules = text.lines().filter(|line| !line.starts_with(b"#")).filter_map(parse_rule);
    let mut all = rules.next()?;
    let mut known: HashSet<PathBuf> = all.inputs.iter().cloned().collect();
    all.inputs.extend(rules.flat_map(|rule| rule.inputs).filter(|it| known.insert(it.clone())));
    Some(all)
}

fn parse_rule(line: &[u8]) -> Option<Rule> {
    let (mut rule, mut word, mut past_colon) = (Rule::default(), Vec::new(), false);
    let mut rest = line;
    loop {
        let (byte, after) = match rest {
            [b'\\', byte @ (b' ' | b'#' | b':'), after @ ..] | [b'$', byte @ b'$', after @ ..] => {
                (Some(*byte), after)
            }
            [b':'] | [b':', b' ' | b'\t', ..] if !past_colon => (None, &rest[1..]),
            [b' ' | b'\t', after @ ..] => (None, after),
            [byte, after @ ..] => (Some(*byte), after),
            [] => (None, rest),
        };
        match byte {
            Some(byte) => word.push(byte),
            None => {
                let list = if past_colon { &mut rule.inputs } else { &mut rule.targets };
                list.extend(
                    (!word.is_empty())
                        .then(|| OsString::from_vec(std::mem::take(&mut word)).into()),
                );
                past_colon |= rest.starts_with(b":");
            }
        }
        if rest.is_empty() {
            return (!rule.inputs.is_empty()).then_some(rule);
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_continued_lines_are_read() {
        let rule = parse(b"\n# note\nx.o x.d: a\\ b.c \\\r\n c$$\\#.h d:e.h\r\n\nd.h:\nx.o: f.h\n")
            .unwrap();
        assert_eq!(rule.targets, ["x.o", "x.d"].map(PathBuf::from));
        assert_eq!(rule.inputs, ["a b.c", "c$#.h", "d:e.h", "f.h"].map(PathBuf::from));
        assert_eq!(parse(b"import std.stdio;\n"), None);
    }
}
