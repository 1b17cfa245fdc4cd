//! The outline of a Python module.

mod inert;
mod nodes;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use bstr::ByteSlice;
use rtrace_model::{Form, Function, Language, Outline, Piece, short_digest, split_path};
use tree_sitter::{Node, Parser};

use self::nodes::{children, unwrapped};

const REFLECTION: &[&str] = &[
    "__globals__",
    "__import__",
    "eval",
    "exec",
    "f_globals",
    "getmodule",
    "globals",
    "import_module",
    "locals",
    "modules",
    "vars",
];

/// The walk recurses, so a deeper tree is judged as a whole.
const DEPTH_LIMIT: usize = 200;

pub struct Python;

impl Language for Python {
    fn files(&self) -> &'static str {
        "*.py"
    }

    fn form(&self) -> Form {
        Form::Script
    }

    fn outline(&self, bytes: &[u8]) -> Option<Outline> {
        outline(str::from_utf8(bytes).ok()?)
    }

    fn reflection(&self) -> &'static [&'static str] {
        REFLECTION
    }

    /// The last name of the module, and those of the packages that may be around it.
    fn module_names(&self, path: &[u8]) -> Vec<String> {
        let (folder, file) = split_path(path);
        let stem = file.split_str(".").next().filter(|stem| !stem.starts_with(b"__"));
        let names = folder.split_str("/").filter(|name| *name != b".").chain(stem);
        names.map(|name| name.to_str_lossy().into()).collect()
    }
}

fn outline(text: &str) -> Option<Outline> {
    // Python ends a comment at a lone CR and refuses a NUL. The parser does neither.
    if text.contains('\0') || text.split('\r').skip(1).any(|rest| !rest.starts_with('\n')) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    let tree = parser.parse(text, None).filter(|tree| !tree.root_node().has_error())?;
    let mut walk = Walk { text, ..Walk::default() };
    let mut top = Draft::default();
    for line in text.lines().take(2).filter(|line| line.contains("coding")) {
        top.add(line);
    }
    let (mut postpones_annotations, mut statements) = (false, 0_u32);
    for statement in children(tree.root_node()) {
        postpones_annotations |= statement.kind() == "future_import_statement"
            && walk.source(statement).contains("annotations");
        match inert::declared_name(statement, text, postpones_annotations) {
            Some(name) if !walk.outline.declarations.contains_key(name) => {
                // Its place matters to the statements that use it as the module loads.
                let mut declaration = Draft::default();
                declaration.hasher.update(&statements.to_le_bytes());
                walk.visit(statement, &mut declaration, Place::default())?;
                walk.outline.declarations.insert(name.into(), declaration.finish());
            }
            _ => {
                statements += 1;
                walk.visit(statement, &mut top, Place::default())?;
            }
        }
    }
    Some(Outline { top: top.finish(), ..walk.outline })
}

fn is_docstring(statement: Node) -> bool {
    let node = unwrapped(statement);
    matches!(node.kind(), "string" | "concatenated_string") && inert::is_literal(node)
}

#[derive(Default)]
struct Draft {
    hasher: blake3::Hasher,
    piece: Piece,
    yields: bool,
}

impl Draft {
    fn add(&mut self, text: &str) {
        self.hasher.update(text.as_bytes()).update(b"\0");
    }

    fn mention(&mut self, word: &str, is_value: bool) {
        self.piece.words.insert(word.into());
        self.piece.values.extend(is_value.then(|| word.into()));
    }

    fn finish(self) -> Piece {
        Piece { digest: short_digest(&self.hasher), ..self.piece }
    }
}

#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// The node is only the way to a named member, as `a.b` is in `a.b.c`.
    leads_on: bool,
    /// Its words use nothing.
    is_mute: bool,
    /// The first line of the decorators around it.
    decorated_from: Option<usize>,
}

#[derive(Default)]
struct Walk<'a> {
    text: &'a str,
    outline: Outline,
    /// The names of the classes and functions around the node.
    within: Vec<&'a str>,
    brackets: usize,
}

impl<'a> Walk<'a> {
    fn source(&self, node: Node) -> &'a str {
        &self.text[node.byte_range()]
    }

    fn visit(&mut self, node: Node, draft: &mut Draft, place: Place) -> Option<()> {
        // The parser accepts Python 2's statements.
        if place.depth > DEPTH_LIMIT || matches!(node.kind(), "print_statement" | "exec_statement")
        {
            return None;
        }
        let mut inner =
            Place { depth: place.depth + 1, is_mute: place.is_mute, ..Place::default() };
        draft.add(node.kind());
        draft.yields |= node.kind() == "yield";
        match node.kind() {
            "string" => {
                self.string(node, draft, place);
                return Some(());
            }
            _ if node.child_count() == 0 => {
                self.token(node, draft, place);
                return Some(());
            }
            "function_definition" => return self.function(node, draft, place),
            "class_definition" => self.within.push(self.source(node.child_by_field_name("name")?)),
            "decorated_definition" => inner.decorated_from = Some(node.start_position().row),
            "expression_statement" => inner.is_mute |= is_docstring(node),
            "import_statement" | "import_from_statement" => {
                self.import(node, draft);
                inner.is_mute = true;
            }
            "assignment" => inner.is_mute |= self.exports(node),
            _ => {}
        }
        let member = node.child_by_field_name("attribute").map(|member| self.source(member));
        for (index, child) in children(node).into_iter().enumerate() {
            // `m.__dict__` hands over all of `m`.
            let leads_on = member.is_some_and(|member| match index {
                0 => !member.starts_with("__") || matches!(member, "__file__" | "__version__"),
                _ => place.leads_on,
            });
            self.visit(child, draft, Place { leads_on, ..inner })?;
        }
        self.within.truncate(self.within.len() - usize::from(node.kind() == "class_definition"));
        draft.add("end");
        Some(())
    }

    fn token(&mut self, node: Node, draft: &mut Draft, place: Place) {
        let (text, before) = (self.source(node), &self.text[..node.start_byte()]);
        // The parser forgives indentation that Python refuses.
        let line = before.trim_end_matches([' ', '\t']);
        if self.brackets == 0 && (line.is_empty() || line.ends_with('\n')) {
            draft.add(&before[line.len()..]);
        }
        draft.add(text);
        match text {
            "(" | "[" | "{" => self.brackets += 1,
            ")" | "]" | "}" => self.brackets = self.brackets.saturating_sub(1),
            _ if node.kind() == "identifier" && !place.is_mute => {
                draft.mention(text, !place.leads_on);
                draft.piece.reflects |= REFLECTION.contains(&text);
            }
            _ => {}
        }
    }

    fn string(&mut self, node: Node, draft: &mut Draft, place: Place) {
        self.token(node, draft, place);
        if place.is_mute {
            return;
        }
        let (text, is_code) = (self.source(node), !inert::is_literal(node));
        for word in text.split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
            draft.mention(word, true);
            draft.piece.reflects |= is_code && REFLECTION.contains(&word);
        }
    }

    /// The header, the docstring and being a generator can be seen without a call, so they belong
    /// to the piece around the function.
    fn function(&mut self, node: Node, around: &mut Draft, place: Place) -> Option<()> {
        let inner = Place { depth: place.depth + 1, ..Place::default() };
        let (name, block) = (node.child_by_field_name("name")?, node.child_by_field_name("body")?);
        for child in children(node).into_iter().filter(|child| *child != block) {
            self.visit(child, around, Place { is_mute: child == name, ..inner })?;
        }
        self.within.push(self.source(name));
        let name = self.unique_name();
        let mut body = Draft::default();
        // The parser accepts an empty body.
        let statements = Some(children(block)).filter(|statements| !statements.is_empty())?;
        for (index, statement) in statements.into_iter().enumerate() {
            let is_seen_outside = index == 0 && is_docstring(statement);
            self.visit(statement, if is_seen_outside { around } else { &mut body }, inner)?;
        }
        self.within.pop();
        around.add(if body.yields { "generator" } else { "plain" });
        let first = place.decorated_from.unwrap_or(node.start_position().row);
        let lines = RangeInclusive::new(first as u32 + 1, node.end_position().row as u32 + 1);
        self.outline.functions.insert(
            name,
            Function { lines: Some(lines), body: body.finish(), ..Function::default() },
        );
        Some(())
    }

    /// Overloads, setters and the branches of an `if` repeat a name.
    fn unique_name(&self) -> String {
        let name = self.within.join(".");
        let numbered = (2..).map(|number| format!("{name} ({number})"));
        let mut names = std::iter::once(name.clone()).chain(numbered);
        names.find(|name| !self.outline.functions.contains_key(name)).unwrap_or_default()
    }

    fn import(&mut self, statement: Node, draft: &mut Draft) {
        let text = self.text;
        let last = |node: Node| text[node.byte_range()].rsplit('.').next().unwrap_or("").trim();
        let module = statement.child_by_field_name("module_name");
        if children(statement).iter().any(|child| child.kind() == "wildcard_import") {
            draft.mention(module.map_or("", last), true);
        }
        for name in statement.children_by_field_name("name", &mut statement.walk()) {
            let alias = name.child_by_field_name("alias");
            let theirs = last(name.child_by_field_name("name").unwrap_or(name));
            if !self.within.is_empty() {
                draft.mention(theirs, alias.is_some());
            } else if module.is_some() || alias.is_some() {
                self.outline.imports.insert((theirs.into(), alias.map_or(theirs, last).into()));
            }
            draft.piece.reflects |= alias.is_some() && REFLECTION.contains(&theirs);
        }
    }

    /// Whether this assigns a plain list to `__all__`. That needs its names as an import does.
    fn exports(&mut self, assignment: Node) -> bool {
        let side = |name| assignment.child_by_field_name(name);
        let is_all = side("left").is_some_and(|left| self.source(left) == "__all__");
        let Some(list) = side("right").filter(|list| is_all && inert::is_literal(*list)) else {
            return false;
        };
        let words =
            self.source(list).split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        self.outline.imports.extend(words.map(|word| (word.into(), word.into())));
        true
    }
}
