//! The lines of a source without their comments and layout, to compare what no digest covers.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::bytes::Regex;
use rtrace_ecosystems::conventions;
use rtrace_model::Form;

/// The first group is what says nothing.
fn pattern(silent: &str) -> Regex {
    let token = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\w+|::|[=!<>]=|\S"#;
    Regex::new(&format!("(?s-u)({silent})|{token}")).expect("the pattern is fixed")
}

static SCRIPT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"#[^\n]*|""".*?"""|'''.*?'''"#));
static BRACES: LazyLock<Regex> = LazyLock::new(|| pattern(r"//[^\n]*|/\*.*?\*/"));

const IMPORTS: [&[u8]; 4] = [b"from", b"import", b"include", b"use"];

pub type Line<'a> = Vec<&'a [u8]>;

/// One entry for each line of the text.
pub fn lines<'a>(path: &[u8], text: &'a [u8]) -> Vec<Line<'a>> {
    let ends = Vec::from_iter((0..text.len()).filter(|at| text[*at] == b'\n'));
    let mut lines = vec![Line::new(); ends.len() + 1];
    let pattern = if conventions().form(path) == Some(Form::Script) { &SCRIPT } else { &BRACES };
    for found in pattern.captures_iter(text).filter(|found| found.get(1).is_none()) {
        let token = found.get_match();
        lines[ends.partition_point(|end| *end < token.start())].push(token.as_bytes());
    }
    lines
}

/// The names whose meaning may differ, now that some of the old lines are gone.
pub fn replaced_names(old: &[&Line], new: &[&Line]) -> BTreeSet<String> {
    let (kept, had) = (BTreeSet::from_iter(new), BTreeSet::from_iter(old));
    let added = Vec::from_iter(kept.difference(&had));
    let mut names = BTreeSet::new();
    let is_import = |line: &Line| line.iter().take(2).any(|token| IMPORTS.contains(token));
    for line in had.difference(&kept).filter(|line| !is_import(line)) {
        let assigns = line.iter().position(|token| *token == b"=");
        let only_grew_or_shrank =
            || added.iter().any(|other| is_within(line, other) || is_within(other, line));
        match assigns {
            Some(sign) => {
                let before = line[..sign].iter().take_while(|it| !matches!(**it, b":" | b"["));
                names.extend(before.filter_map(|token| name(token)).last());
            }
            None if only_grew_or_shrank() => {}
            None => {
                let rivals = || added.iter().filter(|other| other.first() == line.first());
                let is_back = |token: &&&[u8]| rivals().any(|other| other.contains(token));
                names.extend(line.iter().filter(is_back).filter_map(|token| name(token)));
            }
        }
    }
    names
}

fn name(token: &[u8]) -> Option<String> {
    let is_name = token.first().is_some_and(|it| it.is_ascii_alphabetic() || *it == b'_');
    (is_name && token != b"return").then(|| String::from_utf8_lossy(token).into())
}

fn is_within(short: &Line, long: &Line) -> bool {
    let mut rest = long.iter();
    short.iter().all(|token| rest.any(|it| it == token))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(path: &str, old: &str, new: &str) -> String {
        let [old, new] = [old, new].map(|text| lines(path.as_bytes(), text.as_bytes()));
        let [old, new] = [&old, &new].map(Vec::from_iter);
        Vec::from_iter(replaced_names(&old, &new)).join(" ")
    }

    #[test]
    fn a_replaced_line_names_what_it_defines() {
        assert_eq!(names("a.py", "class A:\n  n: int = 1", "class A:\n  n: int = 2"), "n");
        assert_eq!(names("a.py", "L = f(1)", "L = f(1, 2)"), "L");
        assert_eq!(names("a.h", "#define N 1 // one", "#define N 2"), "N define");
        assert_eq!(names("a.cc", "std::string s = \"//a\";", "std::string s = \"//b\";"), "s");
    }

    #[test]
    fn imports_comments_and_documentation_name_nothing() {
        assert_eq!(names("a.py", "from m import a", "from m import b\nC = 1"), "");
        assert_eq!(names("A.java", "class A {", "final class A implements B {"), "");
        assert_eq!(names("a.py", "import typing as t\nfrom m import a, b", "from m import a"), "");
        assert_eq!(names("a.py", "\"\"\"Old\nx = 1\"\"\"\nk = 1 # a", "'''New'''\nk  =  1"), "");
        assert_eq!(names("A.java", "/** a = 1\n*/ int b;", "/** c */\nint b;"), "");
    }
}
