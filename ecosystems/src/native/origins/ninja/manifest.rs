//! The syntax of `build.ninja`, which dyndep files share.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::HashMap;

use crate::shared::paths::join;

/// How deep files may include each other, and variables refer to each other.
const DEPTH: usize = 32;

type Variables = HashMap<String, String>;

#[derive(Default, Clone)]
struct Scope {
    variables: Variables,
    /// Their variables are expanded for each edge.
    rules: HashMap<String, Rc<Variables>>,
}

#[derive(Default)]
pub struct Edge {
    /// As they are spelt, the explicit ones first.
    pub outputs: Vec<String>,
    /// Less those that only order the build.
    pub inputs: Vec<String>,
    pub is_phony: bool,
    explicit_outputs: usize,
    explicit_inputs: usize,
    own: Variables,
    rule: Rc<Variables>,
    scope: usize,
}

#[derive(Default)]
pub struct Manifest {
    pub edges: Vec<Edge>,
    pub files: Vec<PathBuf>,
    scopes: Vec<Scope>,
}

fn expand(text: &str, lookup: &dyn Fn(&str) -> String) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let is_name = |sign: char| sign.is_ascii_alphanumeric() || "_-".contains(sign);
        let length = after.find(|sign| !is_name(sign)).unwrap_or(after.len());
        let braced = after.strip_prefix('{').and_then(|it| it.split_once('}'));
        let (name, after) = braced.unwrap_or(after.split_at(length));
        let mut signs = after.chars();
        match name {
            "" => expanded.extend(signs.next()),
            _ => expanded.push_str(&lookup(name)),
        }
        rest = signs.as_str();
    }
    expanded + rest
}

/// The paths of a `build` line, unexpanded, and the `:`, `|`, `||` and `|@` between them.
fn words(line: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), line.trim_start());
    while !rest.is_empty() {
        let mut is_escaped = false;
        let ends = |sign: char| {
            let was_escaped = std::mem::replace(&mut is_escaped, false);
            is_escaped = !was_escaped && sign == '$';
            !was_escaped && " :|".contains(sign)
        };
        let length = match rest.find(ends) {
            Some(0) if rest.starts_with("||") || rest.starts_with("|@") => 2,
            Some(length) => length.max(1),
            None => rest.len(),
        };
        words.push(&rest[..length]);
        rest = rest[length..].trim_start_matches(' ');
    }
    words
}

/// The lines, with those that end in `$` joined to the next.
fn lines(text: &str) -> Vec<String> {
    let (mut lines, mut goes_on) = (Vec::<String>::new(), false);
    for line in text.lines() {
        let start = line.trim_start_matches(' ');
        match lines.last_mut().filter(|_| goes_on) {
            Some(last) => last.push_str(start),
            None if start.is_empty() || start.starts_with('#') => continue,
            None => lines.push(line.into()),
        }
        goes_on = (line.len() - line.trim_end_matches('$').len()) % 2 == 1;
        lines.last_mut().filter(|_| goes_on).and_then(String::pop);
    }
    lines
}

fn assignment(line: &str) -> Option<(String, &str)> {
    line.split_once('=').map(|(name, value)| (name.trim().into(), value.trim_start_matches(' ')))
}

impl Manifest {
    /// `None` if any of it is not understood.
    pub fn read(folder: &Path, file: &str) -> Option<Self> {
        let mut manifest = Self { scopes: vec![Scope::default()], ..Self::default() };
        manifest.include(folder, file, 0, DEPTH)?;
        Some(manifest)
    }

    fn include(&mut self, folder: &Path, file: &str, scope: usize, depth: usize) -> Option<()> {
        let path = join(folder, file);
        let lines = lines(&std::fs::read_to_string(&path).ok()?);
        self.files.push(path);
        for block in lines.chunk_by(|_, next| next.starts_with(' ')) {
            let bindings = block[1..].iter().map(|line| assignment(line));
            let bindings = bindings.collect::<Option<Vec<_>>>()?;
            let here = &self.scopes[scope];
            let lookup = |name: &str| here.variables.get(name).cloned().unwrap_or_default();
            match block[0].split_once(' ').unwrap_or_default() {
                ("rule", name) => {
                    let rule = bindings.into_iter().map(|(name, text)| (name, text.into()));
                    self.scopes[scope].rules.insert(name.trim().into(), Rc::new(rule.collect()));
                }
                ("build", line) => {
                    let own = bindings.into_iter().map(|(name, it)| (name, expand(it, &lookup)));
                    self.edges.push(Edge::of(line, own.collect(), here, scope)?);
                }
                (word @ ("include" | "subninja"), file) => {
                    let (file, mut inner) = (expand(file.trim(), &lookup), scope);
                    if word == "subninja" {
                        inner = self.scopes.len();
                        self.scopes.push(here.clone());
                    }
                    self.include(folder, &file, inner, depth.checked_sub(1)?)?;
                }
                ("pool" | "default", _) => {}
                _ => {
                    let (name, value) = assignment(&block[0])?;
                    let value = expand(value, &lookup);
                    self.scopes[scope].variables.insert(name, value);
                }
            }
        }
        Some(())
    }

    pub fn global(&self, name: &str) -> &str {
        self.scopes[0].variables.get(name).map_or("", String::as_str)
    }

    /// The value of a variable for an edge. In a command, `$in` and `$out` are quoted.
    pub fn value(&self, edge: &Edge, name: &str) -> String {
        self.lookup(edge, name, matches!(name, "command" | "rspfile_content"), DEPTH)
    }

    fn lookup(&self, edge: &Edge, name: &str, quotes: bool, depth: usize) -> String {
        let list = |paths: &[String]| {
            let spell = |path: &String| match quotes && path.contains([' ', '\'', '(', '&', ';']) {
                true => format!("'{}'", path.replace('\'', r"'\''")),
                false => path.clone(),
            };
            Vec::from_iter(paths.iter().map(spell)).join(" ")
        };
        match (name, edge.own.get(name), edge.rule.get(name)) {
            ("in" | "in_newline", ..) => list(&edge.inputs[..edge.explicit_inputs]),
            ("out", ..) => list(&edge.outputs[..edge.explicit_outputs]),
            (_, Some(value), _) => value.clone(),
            (_, _, Some(text)) if depth > 0 => {
                expand(text, &|name| self.lookup(edge, name, quotes, depth - 1))
            }
            _ => self.scopes[edge.scope].variables.get(name).cloned().unwrap_or_default(),
        }
    }
}

impl Edge {
    fn of(line: &str, own: Variables, here: &Scope, scope: usize) -> Option<Self> {
        let words = words(line);
        let (outputs, rest) = words.split_at(words.iter().position(|word| *word == ":")?);
        let [_, rule, inputs @ ..] = rest else { return None };
        let lookup =
            |name: &str| own.get(name).or(here.variables.get(name)).cloned().unwrap_or_default();
        let paths = |words: &[&str]| {
            let needed = words.iter().take_while(|word| !matches!(**word, "||" | "|@"));
            let explicit = needed.clone().take_while(|word| **word != "|").count();
            let paths = needed.filter(|word| **word != "|").map(|word| expand(word, &lookup));
            (Vec::from_iter(paths), explicit)
        };
        let ((outputs, explicit_outputs), (inputs, explicit_inputs)) =
            (paths(outputs), paths(inputs));
        let is_phony = *rule == "phony";
        let rule = match here.rules.get(*rule) {
            None if is_phony || *rule == "dyndep" => Rc::default(),
            rule => rule?.clone(),
        };
        Some(Self {
            outputs,
            inputs,
            is_phony,
            explicit_outputs,
            explicit_inputs,
            own,
            rule,
            scope,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_scopes_and_kinds_of_input_are_read() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text| std::fs::write(folder.path().join(name), text).unwrap();
        write(
            "a",
            "f = -g\nrule cc\n  command = cc $f $\n    $in -o ${out}$$\nsubninja b\nbuild z: cc y\n",
        );
        write(
            "b",
            "# note $\nf = $f -O\nbuild x$:1 | x.d: cc a$ b.c | h || order |@ check\n  f = $f -c\n",
        );
        let manifest = Manifest::read(folder.path(), "a").unwrap();
        let commands =
            Vec::from_iter(manifest.edges.iter().map(|it| manifest.value(it, "command")));
        assert_eq!(commands, ["cc -g -O -c 'a b.c' -o x:1$", "cc -g y -o z$"]);
        assert_eq!(manifest.edges[0].inputs, ["a b.c", "h"]);
        write("b", "include b\n");
        assert!(Manifest::read(folder.path(), "a").is_none());
    }
}
