//! Reads any syntax into a piece, and cuts the bodies of functions out of it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rtrace_model::{Function, Import, Outline};
use tree_sitter::Node;

use super::draft::Draft;
use super::imports::{imported, is_import};
use super::inert::{is_docstring, is_literal};
use super::nodes::{chain, children, descendants, named_children};

#[derive(Clone, Copy, Default)]
pub struct Place {
    /// Its words use nothing.
    pub is_mute: bool,
    /// It lies in a function, and in no class within that.
    pub is_local: bool,
    /// It lies in a function, however deep.
    pub is_nested: bool,
    /// It lies in the body of a class, whose members it can name bare.
    pub is_in_class: bool,
}

pub const MUTE: Place =
    Place { is_mute: true, is_local: false, is_nested: false, is_in_class: false };

pub struct Walk<'a> {
    text: &'a str,
    pub outline: Outline,
    /// The names of the classes and functions around the node.
    pub within: Vec<&'a str>,
    /// The docstrings that a bare `__doc__` may stand for.
    pub docstrings: Vec<&'a str>,
    /// The names that any import in the file binds.
    imported: BTreeSet<&'a str>,
    brackets: usize,
}

fn is_called(node: Node) -> bool {
    node.parent().is_some_and(|it| it.kind() == "call" && it.child(0) == Some(node))
}

impl<'a> Walk<'a> {
    pub fn new(root: Node, text: &'a str) -> Self {
        let imports = descendants(root).filter(|it| is_import(*it));
        let imported = imports.flat_map(|it| imported(it, text)).map(|it| it.here).collect();
        let (outline, within, docstrings) = Default::default();
        Self { text, outline, within, docstrings, imported, brackets: 0 }
    }

    pub fn source(&self, node: Node) -> &'a str {
        &self.text[node.byte_range()]
    }

    pub fn visit(&mut self, node: Node, draft: &mut Draft, place: Place) -> Option<()> {
        let (mut inner, mut parts) = (place, children(node));
        draft.add(node.kind());
        draft.yields |= node.kind() == "yield";
        match node.kind() {
            "string" => return self.string(node, draft, place),
            _ if parts.is_empty() => return self.token(node, draft, place),
            "function_definition" => return self.whole_function(node, draft, place),
            "class_definition" => {
                self.within.push(self.source(node.child_by_field_name("name")?));
                (inner.is_local, inner.is_in_class) = (false, true);
            }
            "expression_statement" => inner.is_mute |= is_docstring(node),
            _ if is_import(node) => {
                self.import(node, draft, place);
                inner.is_mute = true;
            }
            "attribute" if !place.is_mute => inner.is_mute = self.attribute(node, draft, place),
            // Python neither works out nor keeps the annotation of a local.
            "assignment" if place.is_local => {
                let is_bare = node.child_by_field_name("right").is_none();
                parts.retain(|it| it.kind() != "type" && (is_bare || it.kind() != ":"));
            }
            "keyword_pattern" => draft.attribute(self.source(parts[0]), ""),
            "dotted_name" if !place.is_mute => {
                let names = Vec::from_iter(self.source(node).split('.'));
                self.names(&names, false, draft, place);
            }
            _ => {}
        }
        let label = ["attribute", "name"].map(|field| node.child_by_field_name(field));
        for part in parts {
            let is_label = matches!(node.kind(), "attribute" | "keyword_argument");
            let is_label = is_label && label.contains(&Some(part));
            self.visit(part, draft, Place { is_mute: inner.is_mute || is_label, ..inner })?;
        }
        self.within.truncate(self.within.len() - usize::from(node.kind() == "class_definition"));
        draft.add("end");
        Some(())
    }

    /// Returns whether it has noted all the names in it.
    fn attribute(&mut self, node: Node, draft: &mut Draft, place: Place) -> bool {
        let Some(names) = chain(node, self.text) else {
            let name = node.child_by_field_name("attribute");
            name.into_iter().for_each(|name| draft.attribute(self.source(name), ""));
            return false;
        };
        self.names(&names, is_called(node), draft, place);
        true
    }

    /// `a`, or `a.b.c`.
    fn names(&self, names: &[&str], is_called: bool, draft: &mut Draft, place: Place) {
        let is_imported = self.imported.contains(names[0]) || self.imported.contains("*");
        draft.variable(names[0]);
        if place.is_in_class {
            draft.attribute(names[0], "");
        }
        if matches!(names[0], "__doc__" | "globals" | "locals" | "vars") {
            self.docstrings.iter().for_each(|it| draft.add(it));
        }
        names
            .windows(2)
            .for_each(|it| draft.attribute(it[1], if is_imported { it[0] } else { "" }));
        // What is called is no module.
        draft
            .piece
            .values
            .extend(names.last().filter(|_| is_imported && !is_called).map(|it| it.to_string()));
    }

    fn token(&mut self, node: Node, draft: &mut Draft, place: Place) -> Option<()> {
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
                self.names(&[text], is_called(node), draft, place)
            }
            _ => {}
        }
        Some(())
    }

    fn string(&mut self, node: Node, draft: &mut Draft, place: Place) -> Option<()> {
        self.token(node, draft, place)?;
        if place.is_mute {
            return Some(());
        }
        let words = self.source(node).split(|it: char| !it.is_alphanumeric() && it != '_');
        draft.quoted.extend(words.map(String::from));
        let code = named_children(node).into_iter().filter(|_| !is_literal(node));
        code.filter(|it| it.kind() == "interpolation")
            .try_for_each(|it| self.visit(it, draft, place))
    }

    /// One that is no statement of the module or of a class. All that can be seen of it without a
    /// call belongs to the piece around it.
    fn whole_function(&mut self, node: Node, around: &mut Draft, place: Place) -> Option<()> {
        let (name, block) = (node.child_by_field_name("name")?, node.child_by_field_name("body")?);
        for part in children(node).into_iter().filter(|it| *it != block) {
            self.visit(part, around, Place { is_mute: part == name, ..place })?;
        }
        let (docstring, yields) = self.body(node, Draft::default())?;
        around.add(docstring);
        around.add(if yields { "generator" } else { "plain" });
        Some(())
    }

    /// Makes a piece of a function's body. Returns its docstring, and whether it is a generator.
    pub fn body(&mut self, function: Node, mut body: Draft) -> Option<(&'a str, bool)> {
        self.within.push(self.source(function.child_by_field_name("name")?));
        let name = self.unique_name();
        let mut statements = children(function.child_by_field_name("body")?);
        let has_docstring = statements.first().is_some_and(|it| is_docstring(*it));
        let docstring = if has_docstring { self.source(statements.remove(0)) } else { "" };
        let place = Place { is_local: true, is_nested: true, ..Place::default() };
        statements.into_iter().try_for_each(|it| self.visit(it, &mut body, place))?;
        self.within.pop();
        let whole = function.parent().filter(|it| it.kind() == "decorated_definition");
        let first = whole.unwrap_or(function).start_position().row;
        let lines = RangeInclusive::new(first as u32 + 1, function.end_position().row as u32 + 1);
        let yields = body.yields;
        let function = Function { lines: Some(lines), body: body.finish(), ..Function::default() };
        self.outline.functions.insert(name, function);
        Some((docstring, yields))
    }

    /// Overloads, setters and the branches of an `if` repeat a name.
    fn unique_name(&self) -> String {
        let name = self.within.join(".");
        let numbered = (2..).map(|number| format!("{name} ({number})"));
        let mut names = std::iter::once(name.clone()).chain(numbered);
        names.find(|name| !self.outline.functions.contains_key(name)).unwrap_or_default()
    }

    /// One that may or may not run, so the piece around it uses what it names.
    fn import(&mut self, statement: Node, draft: &mut Draft, place: Place) {
        for imported in imported(statement, self.text) {
            let import = imported.import();
            match imported.member {
                Some("*") => _ = draft.piece.values.insert(import.module.clone()),
                Some(member) => draft.attribute(member, &import.module),
                None => {}
            }
            draft.variable(imported.here);
            if !place.is_nested || import.here != import.theirs {
                self.outline.imports.insert(Import { may_fail: false, ..import });
            }
        }
    }
}
