//! The outlines of C, C++, Java and Rust: the bodies of the outermost functions, and all the rest.
//!
//! Macros often keep a file from parsing. Every token is in some digest all the same, and one that
//! is not surely in a body counts for the top level.

#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use tree_sitter::{Node, Parser};

use crate::{Function, Outline, Piece, digest};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    /// Also C.
    Cpp,
    Java,
    Rust,
}

/// With one of these, a body can change what other code means or does, without being run.
const REACHES_OUT: &[&str] = &[
    "__asm__",
    "__attribute__",
    "asm",
    "export_name",
    "link_section",
    "macro_export",
    "no_mangle",
];
const RUNS_IN_THE_COMPILER: &[&str] = &["consteval", "constexpr"];
const KEEPS_STATE: &[&str] =
    &["call_once", "get_or_init", "pthread_once", "static", "thread_local"];
/// C++ calls these for loops and bindings.
const CALLED_UNNAMED: &[&str] = &["begin", "end", "get"];

pub fn outline(language: Language, text: &str) -> Option<Outline> {
    let grammar = match language {
        // The debug information of such a file has other numbers for its lines.
        Language::Cpp if text.contains("#line") => return None,
        Language::Cpp => tree_sitter_cpp::LANGUAGE,
        Language::Java => tree_sitter_java::LANGUAGE,
        Language::Rust => tree_sitter_rust::LANGUAGE,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    let tree = parser.parse(text, None)?;
    let (file, mut outline) = (File { language, text }, Outline::default());
    let mut namesakes: HashMap<String, u32> = HashMap::new();
    let top = file.piece(tree.root_node(), &mut |node, parent| {
        outline.aliases.extend(file.alias(node));
        let Some((title, function)) = parent.and_then(|parent| file.function(parent, node)) else {
            return false;
        };
        let count = namesakes.entry(title.clone()).or_default();
        *count += 1;
        let title = if *count == 1 { title } else { format!("{title}#{count}") };
        outline.functions.insert(title, function);
        true
    });
    Some(Outline { top, ..outline })
}

fn words_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|sign: char| !sign.is_alphanumeric() && !matches!(sign, '_' | '$'));
    words.filter(|word| !word.is_empty())
}

struct File<'a> {
    language: Language,
    text: &'a str,
}

impl File<'_> {
    fn source(&self, node: Node) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// The digest and the words of a node, less the nodes that `takes` takes. That also gets the parent.
    fn piece<'t>(
        &self,
        root: Node<'t>,
        takes: &mut dyn FnMut(Node<'t>, Option<Node<'t>>) -> bool,
    ) -> Piece {
        let (mut hasher, mut words) = (blake3::Hasher::new(), BTreeSet::new());
        let (mut pending, mut done) = (vec![(root, None)], root.start_byte());
        while let Some((node, parent)) = pending.pop() {
            let is_taken = takes(node, parent);
            if !is_taken && !self.is_token(node) {
                let first = pending.len();
                pending.extend(node.children(&mut node.walk()).map(|child| (child, Some(node))));
                pending[first..].reverse();
                continue;
            }
            // Some grammars leave text between their tokens.
            hasher.update(self.text.get(done..node.start_byte()).unwrap_or("").trim().as_bytes());
            done = node.end_byte();
            let token = if is_taken { "{\0}" } else { self.source(node) };
            if !self.is_remark(node) {
                hasher.update(token.as_bytes()).update(b"\0");
                // Whatever uses an imported type names it again.
                if node.kind() != "import_declaration" {
                    words.extend(words_in(token));
                }
            }
        }
        hasher.update(self.text.get(done..root.end_byte()).unwrap_or("").trim().as_bytes());
        let words = words.into_iter().map(String::from).collect();
        Piece { digest: digest(&hasher), words, ..Piece::default() }
    }

    /// Spaces matter within these.
    fn is_token(&self, node: Node) -> bool {
        let kind = node.kind();
        node.child_count() == 0
            || kind.ends_with("comment")
            || kind.ends_with("_literal")
            || matches!(kind, "preproc_def" | "preproc_function_def" | "preproc_call")
            || kind == "import_declaration" && !self.source(node).contains("static")
    }

    /// Rust's macros read doc comments, and Java decodes escapes even in comments.
    fn is_remark(&self, node: Node) -> bool {
        node.kind().ends_with("comment")
            && node.child_by_field_name("doc").is_none()
            && !self.source(node).contains("\\u")
    }

    /// A macro or a global, with the words that to name it may stand for.
    fn alias(&self, node: Node) -> Option<(String, BTreeSet<String>)> {
        let name = match node.kind() {
            "preproc_def"
            | "preproc_function_def"
            | "macro_definition"
            | "const_item"
            | "static_item" => node.child_by_field_name("name"),
            "use_as_clause" => node.child_by_field_name("alias"),
            "init_declarator" => node.child_by_field_name("declarator"),
            _ => None,
        };
        let name = words_in(self.source(name?)).find(|word| *word != "const")?;
        Some((name.into(), words_in(self.source(node)).map(String::from).collect()))
    }

    /// If `body` is that of a function, and matters only where it runs: a title, and the function.
    fn function(&self, node: Node, body: Node) -> Option<(String, Function)> {
        let is_body = matches!(body.kind(), "block" | "compound_statement" | "constructor_body");
        if !is_body || node.child_by_field_name("body") != Some(body) {
            return None;
        }
        let head = self.text.get(node.start_byte()..body.start_byte())?;
        let says = |word| words_in(head).any(|it| it == word);
        let (title, is_implicit) = match (self.language, node.kind()) {
            (Language::Java, "method_declaration" | "constructor_declaration") => {
                (self.source(node.child_by_field_name("name")?).into(), false)
            }
            (Language::Rust, "function_item") => {
                let name = node.child_by_field_name("name")?;
                let before = self.text.get(node.start_byte()..name.start_byte())?;
                // `impl Trait` hides a type that callers depend on.
                if before.contains("const") || head.contains("-> impl") {
                    return None;
                }
                let owner = node.parent().and_then(|list| list.parent());
                let of_trait = owner.is_some_and(|it| {
                    it.kind() == "trait_item" || it.child_by_field_name("trait").is_some()
                });
                (self.source(name).into(), of_trait)
            }
            (Language::Cpp, "function_definition") => {
                let deduces_type = says("auto") && !head.contains("->");
                if deduces_type || RUNS_IN_THE_COMPILER.iter().copied().any(says) {
                    return None;
                }
                let title = self.declared_name(node, body)?;
                let is_implicit = says("operator")
                    || node.child_by_field_name("type").is_none() && !title.contains('(')
                    || CALLED_UNNAMED.contains(&title.rsplit(':').next()?);
                (title, is_implicit)
            }
            _ => return None,
        };
        let piece = self.body(body)?;
        let start = if title.contains('(') { body } else { node }.start_position();
        let function = Function {
            columns: (start.column as u32, node.end_position().column as u32),
            lines: Some(start.row as u32 + 1..=node.end_position().row as u32 + 1),
            called_as: words_in(title.split(['<', '(']).next()?).last()?.into(),
            is_implicit,
            keeps_state: KEEPS_STATE.iter().any(|word| piece.words.contains(*word)),
            body: piece,
        };
        Some((title, function))
    }

    fn body(&self, body: Node) -> Option<Piece> {
        let (mut depth, mut is_closed) = (0, true);
        let piece = self.piece(body, &mut |node, _| {
            match node.kind() {
                "{" if !node.is_missing() => depth += 1,
                "}" if !node.is_missing() => depth -= 1,
                "impl_item"
                | "preproc_call"
                | "preproc_def"
                | "preproc_function_def"
                | "preproc_include" => is_closed = false,
                _ => {}
            }
            // A body that the parser let run on may hold what follows it.
            is_closed &= depth > 0 || node == body || node.end_byte() == body.end_byte();
            false
        });
        let reaches_out = REACHES_OUT.iter().any(|word| piece.words.contains(*word));
        (is_closed && depth == 0 && !reaches_out).then_some(piece)
    }

    /// `None` for a class that a macro in its head has made to look like a function.
    fn declared_name(&self, node: Node, body: Node) -> Option<String> {
        let mut declarator = node.child_by_field_name("declarator")?;
        while declarator.kind() != "function_declarator" {
            declarator = match declarator.kind() == "reference_declarator" {
                true => declarator.named_child(0)?,
                false => declarator.child_by_field_name("declarator")?,
            };
        }
        let head = self.text.get(node.start_byte()..body.start_byte())?.trim_end();
        let is_type =
            words_in(head).any(|word| matches!(word, "class" | "struct" | "union" | "namespace"));
        if is_type && !head.ends_with(')') {
            return None;
        }
        // After a macro that gives the type, as in `API(int) f(void)`, the name is the first other one.
        let text = self.source(declarator);
        let name = self.source(declarator.child_by_field_name("declarator")?);
        let is_macro = |word: &str| !word.contains(|sign: char| sign.is_lowercase());
        let called = text.split('(').rev().skip(1).filter_map(|before| words_in(before).last());
        let title = match is_macro(name) {
            true => called.filter(|word| !is_macro(word)).last().unwrap_or(text),
            false => name,
        };
        Some(Vec::from_iter(title.split_whitespace()).join(" "))
    }
}
