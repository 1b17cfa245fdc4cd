//! The outlines of languages with braces: the bodies of the outermost functions, and all the rest.
//!
//! Macros often keep a file from parsing. Every token is in some digest all the same, and one that
//! is not surely in a body counts for the top level.

use std::collections::{BTreeSet, HashMap};

use rtrace_model::{Form, Function, Language, Outline, Piece, short_digest};
use tree_sitter::{Node, Parser};

pub struct Braces {
    pub files: &'static str,
    pub form: Form,
    /// `None` for a text that can only be judged as a whole.
    pub grammar: fn(&str) -> Option<tree_sitter::Language>,
    /// `None` unless this is the head of a function whose body matters only where it runs.
    pub title: fn(&Head) -> Option<Title>,
    /// Whether only code that spells this function's name can notice that it is there.
    pub is_declaration: fn(&Head) -> bool,
}

/// What stands before a body.
pub struct Head<'a> {
    /// The whole definition.
    pub node: Node<'a>,
    pub text: &'a str,
    pub file: &'a str,
}

impl Head<'_> {
    pub fn source(&self, node: Node) -> &str {
        self.file.get(node.byte_range()).unwrap_or_default()
    }
}

pub struct Title {
    pub text: String,
    /// See [`Function::is_implicit`].
    pub is_implicit: bool,
}

impl Language for Braces {
    fn files(&self) -> &'static str {
        self.files
    }

    fn form(&self) -> Form {
        self.form
    }

    fn outline(&self, bytes: &[u8]) -> Option<Outline> {
        outline(self, str::from_utf8(bytes).ok()?)
    }

    fn without_comments(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let (text, mut parser) = (str::from_utf8(bytes).ok()?, Parser::new());
        parser.set_language(&(self.grammar)(text)?).ok()?;
        let (tree, file) = (parser.parse(text, None)?, File { language: self, text });
        let (mut kept, mut done) = (Vec::new(), 0);
        file.piece(tree.root_node(), &mut |node, _| {
            if file.is_remark(node) {
                let lines = Vec::from_iter(file.source(node).split('\n'));
                let ends_line = bytes.get(node.end_byte()).is_none_or(|it| b"\r\n".contains(it));
                let width = lines.last().filter(|_| !ends_line).map_or(0, |it| it.len());
                kept.extend(&bytes[done..node.start_byte()]);
                kept.extend(format!("{}{:width$}", "\n".repeat(lines.len() - 1), "").bytes());
                done = node.end_byte();
            }
            Taken::No
        });
        Some([&kept, &bytes[done..]].concat())
    }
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

fn outline(language: &Braces, text: &str) -> Option<Outline> {
    let mut parser = Parser::new();
    parser.set_language(&(language.grammar)(text)?).ok()?;
    let tree = parser.parse(text, None)?;
    let (file, mut outline) = (File { language, text }, Outline::default());
    let mut namesakes: HashMap<String, u32> = HashMap::new();
    let mut of_heads = BTreeSet::new();
    let mut top = file.piece(tree.root_node(), &mut |node, parent| {
        outline.aliases.extend(file.alias(node));
        let declared = file.declaration(node);
        let taken = if declared.is_some() { Taken::Whole } else { Taken::Body };
        let function = match &declared {
            Some((_, body)) => file.function(node, *body),
            None => parent.and_then(|parent| file.function(parent, node)),
        };
        let Some((title, function)) = function else { return Taken::No };
        if let Some((mut head, _)) = declared {
            let all = outline.declarations.entry(function.called_as.clone()).or_default();
            all.digest =
                short_digest(blake3::Hasher::new().update(&all.digest).update(&head.digest));
            head.words.remove(&function.called_as);
            of_heads.append(&mut head.words);
        }
        let count = namesakes.entry(title.clone()).or_default();
        *count += 1;
        let title = if *count == 1 { title } else { format!("{title}#{count}") };
        outline.functions.insert(title, function);
        taken
    });
    top.words.append(&mut of_heads);
    Some(Outline { top, ..outline })
}

pub fn words_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|sign: char| !sign.is_alphanumeric() && !matches!(sign, '_' | '$'));
    words.filter(|word| !word.is_empty())
}

/// What becomes of a node that has a piece of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Taken {
    No,
    /// It leaves a mark in the piece around it.
    Body,
    Whole,
}

struct File<'a> {
    language: &'a Braces,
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
        takes: &mut dyn FnMut(Node<'t>, Option<Node<'t>>) -> Taken,
    ) -> Piece {
        let (mut hasher, mut words) = (blake3::Hasher::new(), BTreeSet::new());
        let (mut pending, mut done) = (vec![(root, None)], root.start_byte());
        while let Some((node, parent)) = pending.pop() {
            let taken = takes(node, parent);
            let is_taken = taken != Taken::No;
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
            if !self.is_remark(node) && taken != Taken::Whole {
                hasher.update(token.as_bytes()).update(b"\0");
                // Whatever uses an imported type names it again.
                if node.kind() != "import_declaration" {
                    words.extend(words_in(token));
                }
            }
        }
        hasher.update(self.text.get(done..root.end_byte()).unwrap_or("").trim().as_bytes());
        let words = words.into_iter().map(String::from).collect();
        Piece { digest: short_digest(&hasher), words, ..Piece::default() }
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

    /// For a function that is a declaration: the piece of its head, and its body.
    fn declaration<'t>(&self, node: Node<'t>) -> Option<(Piece, Node<'t>)> {
        let body = node.child_by_field_name("body")?;
        let text = self.text.get(node.start_byte()..body.start_byte())?;
        (self.language.is_declaration)(&Head { node, text, file: self.text }).then_some(())?;
        Some((
            self.piece(node, &mut |it, _| if it == body { Taken::Body } else { Taken::No }),
            body,
        ))
    }

    /// If `body` is that of a function, and matters only where it runs: a title, and the function.
    fn function(&self, node: Node, body: Node) -> Option<(String, Function)> {
        let is_body = matches!(body.kind(), "block" | "compound_statement" | "constructor_body");
        if !is_body || node.child_by_field_name("body") != Some(body) {
            return None;
        }
        let head = Head {
            node,
            text: self.text.get(node.start_byte()..body.start_byte())?,
            file: self.text,
        };
        let Title { text: title, is_implicit } = (self.language.title)(&head)?;
        let piece = self.body(body)?;
        let start = if title.contains('(') { body } else { node }.start_position();
        let function = Function {
            columns: (start.column as u32, node.end_position().column as u32),
            lines: Some(start.row as u32 + 1..=node.end_position().row as u32 + 1),
            called_as: words_in(title.split(['<', '(']).next()?).last()?.into(),
            is_implicit,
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
            Taken::No
        });
        let reaches_out = REACHES_OUT.iter().any(|word| piece.words.contains(*word));
        (is_closed && depth == 0 && !reaches_out).then_some(piece)
    }
}

#[cfg(test)]
impl Braces {
    /// The pieces that differ once `old` is `new`.
    pub fn changed(&self, text: &str, old: &str, new: &str) -> String {
        assert!(text.contains(old), "{old}");
        let outline = |text: &str| self.outline(text.as_bytes()).unwrap();
        let (before, after) = (outline(text), outline(&text.replacen(old, new, 1)));
        if before.top.digest != after.top.digest {
            return "top".into();
        }
        let differs = |name: &&String| before.function(name) != after.function(name);
        Vec::from_iter(before.functions.keys().filter(differs).cloned()).join(" ")
    }
}
