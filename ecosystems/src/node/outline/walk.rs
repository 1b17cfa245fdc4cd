//! Gives each node of a source to its piece: the top level, a declaration or a function's body.

use std::collections::BTreeSet;

use hashbrown::HashSet;
use oxc_ast::AstKind;
use oxc_ast::ast::*;
use oxc_ast_visit::Visit;
use oxc_semantic::Scoping;
use oxc_span::{GetSpan, Span};
use rtrace_model::{Import, Outline, Piece, is_named};

use super::comments::pragmas;
use super::declarations::declared;
use super::pieces::{Pieces, Place, TOP, import};
use super::types::{Erased, erased};

/// Among the words of a piece: it reads a stack trace, which shows where the lines of any source lie.
pub const READS_LINES: &str = "stack";

/// Calls that hand over a whole module.
const LOADERS: &str =
    "require*|importActual|importMock|createMockFromModule|genMockFromModule|glob";
/// Calls that a compiler acts on, whether or not they run.
const COMPILED: &str = "mock|unmock|hoisted|glob|context";
const NAME_LIMIT: usize = 200;

struct Open<'a> {
    node: AstKind<'a>,
    piece: usize,
    is_erased: bool,
    /// It is gone when the code runs, but for the expression with this span.
    wraps: Option<Span>,
}

struct Walk<'a, 's> {
    text: &'a str,
    scoping: &'s Scoping,
    pieces: Pieces<'a>,
    open: Vec<Open<'a>>,
    /// Decorators may be handed the types as values.
    keeps_types: bool,
    has_decorators: bool,
    is_typescript: bool,
    namespaces: HashSet<&'a str>,
    /// What counts for the whole file, wherever it stands.
    features: BTreeSet<String>,
    /// How many statements that do something have come so far.
    statements: usize,
    declared: Option<&'a str>,
}

pub fn outline(program: &Program, scoping: &Scoping, is_module: bool) -> Outline {
    let mut walk = Walk::of(program, scoping, false);
    if walk.has_decorators {
        walk = Walk::of(program, scoping, true);
    }
    for comment in &program.comments {
        walk.pieces.erase(comment.span);
        pragmas(comment.span.source_text(walk.text)).for_each(|it| walk.pieces.say(TOP, it));
    }
    walk.features.insert(format!("{is_module} {}", program.source_type.is_module()));
    walk.features.iter().for_each(|it| walk.pieces.say(TOP, it));
    walk.pieces.finish()
}

impl<'a> Visit<'a> for Walk<'a, '_> {
    fn visit_statement(&mut self, statement: &Statement<'a>) {
        if self.open.len() == 1 {
            self.declared = declared(self.alloc(statement));
        }
        oxc_ast_visit::walk::walk_statement(self, statement);
    }

    fn enter_node(&mut self, node: AstKind<'a>) {
        let mut open = self.place(node);
        if !open.is_erased && open.wraps.is_none() {
            open.is_erased = self.take_bindings(node, open.piece);
        }
        if !open.is_erased && open.wraps.is_none() {
            self.pieces.drafts[open.piece].nodes.push(node.ty() as u8);
            self.spell(node, open.piece);
            self.note_names(node, open.piece);
            self.note_feature(node);
        }
        self.open.push(open);
    }

    fn leave_node(&mut self, _: AstKind<'a>) {
        if let Some(Open { piece, is_erased: false, wraps: None, .. }) = self.open.pop() {
            self.pieces.drafts[piece].nodes.push(u8::MAX);
        }
    }
}

impl<'a, 's> Walk<'a, 's> {
    fn of(program: &Program<'a>, scoping: &'s Scoping, keeps_types: bool) -> Self {
        let imports = program.body.iter().filter_map(|it| match it {
            Statement::ImportDeclaration(it) => it.specifiers.as_ref(),
            _ => None,
        });
        let namespaces = imports.flatten().filter_map(|it| match it {
            ImportDeclarationSpecifier::ImportNamespaceSpecifier(it) => {
                Some(it.local.name.as_str())
            }
            _ => None,
        });
        let mut walk = Self {
            text: program.source_text,
            scoping,
            pieces: Pieces::new(program.source_text),
            open: Vec::new(),
            keeps_types,
            has_decorators: false,
            is_typescript: program.source_type.is_typescript(),
            namespaces: namespaces.collect(),
            features: BTreeSet::new(),
            statements: 0,
            declared: None,
        };
        walk.visit_program(program);
        walk
    }

    /// The nodes around the one that is being entered, the nearest first.
    fn around(&self) -> impl Iterator<Item = AstKind<'a>> {
        self.open.iter().rev().filter(|it| it.wraps.is_none()).map(|it| it.node)
    }

    fn place(&mut self, node: AstKind<'a>) -> Open<'a> {
        let (span, mut open) =
            (node.span(), Open { node, piece: TOP, is_erased: false, wraps: None });
        let Some(parent) = self.open.last() else { return open };
        open.piece = parent.piece;
        open.is_erased = parent.is_erased || parent.wraps.is_some_and(|inner| inner != span);
        if open.is_erased {
            return open;
        }
        let erases = (self.is_typescript && !self.keeps_types).then(|| erased(node, self.text));
        let parts = match erases.unwrap_or(Erased::Parts(Vec::new())) {
            Erased::Whole => {
                self.pieces.erase(span);
                return Open { is_erased: true, ..open };
            }
            Erased::Around(inner) => {
                open.wraps = Some(inner);
                vec![Span::new(span.start, inner.start), Span::new(inner.end, span.end)]
            }
            Erased::Parts(parts) => parts,
        };
        if is_body(node, parent.node) {
            let name = self.name_of_function();
            open.piece = self.pieces.add(name, Place::Body(span), span);
        } else if self.open.len() == 1 {
            open.piece = self.place_statement(node);
        }
        parts.into_iter().for_each(|part| self.pieces.erase(part));
        open
    }

    fn place_statement(&mut self, node: AstKind) -> usize {
        let Some(name) = self.declared.take() else {
            self.statements += usize::from(!matches!(node, AstKind::ExportNamedDeclaration(_)));
            return TOP;
        };
        let piece = self.pieces.add(name.into(), Place::Declaration, node.span());
        // A constant cannot be used by the statements before it.
        self.pieces.say(piece, &self.statements.to_string());
        piece
    }

    fn name_of_function(&self) -> String {
        let key = |key: &PropertyKey| key.name().map(String::from);
        let names = self.around().filter_map(|node| match node {
            AstKind::Function(it) => it.name().map(|it| it.to_string()),
            AstKind::Class(it) => it.name().map(|it| it.to_string()),
            AstKind::VariableDeclarator(it) => it.id.get_identifier_name().map(|it| it.to_string()),
            AstKind::MethodDefinition(it) => key(&it.key),
            AstKind::PropertyDefinition(it) => key(&it.key),
            AstKind::ObjectProperty(it) => key(&it.key),
            AstKind::AssignmentExpression(it) => it.left.get_identifier_name().map(String::from),
            AstKind::CallExpression(it) => Some(match it.arguments.first() {
                Some(Argument::StringLiteral(title)) => format!("{:?}", title.value.as_str()),
                _ => it.callee_name()?.into(),
            }),
            _ => None,
        });
        let mut names = Vec::from_iter(names.take(8));
        names.dedup();
        names.reverse();
        let name = names.join(".").replace(" (", " [");
        if name.is_empty() { "(anonymous)".into() } else { name.chars().take(NAME_LIMIT).collect() }
    }

    /// An import or export loads its module at the top level. Each of its names is a declaration.
    /// Returns whether that is all there is to the node.
    fn take_bindings(&mut self, node: AstKind<'a>, piece: usize) -> bool {
        let source = match self.open.last().map(|it| it.node) {
            Some(AstKind::ImportDeclaration(it)) => it.source.value.as_str(),
            Some(AstKind::ExportFromDeclaration(it)) => it.source.value.as_str(),
            _ => "",
        };
        let (theirs, here) = match node {
            AstKind::ImportSpecifier(it) => (it.imported.name().as_str(), it.local.name.as_str()),
            AstKind::ImportDefaultSpecifier(it) => ("default", it.local.name.as_str()),
            AstKind::ImportNamespaceSpecifier(it) => ("(all)", it.local.name.as_str()),
            AstKind::ExportSpecifier(it) => (it.local.name().as_str(), it.exported.name().as_str()),
            _ => return false,
        };
        let is_local = source.is_empty();
        // A name that is a string may hold the dot that stands between a class and its member.
        if here.contains('.') || piece != TOP || is_local && self.namespaces.contains(theirs) {
            self.pieces.drafts[piece].piece.evaluates = true;
            return false;
        }
        let declaration = self.pieces.add(here.into(), Place::Declaration, node.span());
        self.pieces.say(declaration, &format!("{} {source}", node.ty() as u8));
        self.pieces.imports.push(import(
            if is_local { Import::OWN } else { Import::ANY },
            theirs,
            here,
        ));
        true
    }

    /// Adds what the text without its layout does not show.
    fn spell(&mut self, node: AstKind<'a>, piece: usize) {
        let said = match node {
            AstKind::StringLiteral(it) if !it.lone_surrogates && !self.is_in_jsx_attribute() => {
                it.value.as_str()
            }
            AstKind::StringLiteral(_)
            | AstKind::Directive(_)
            | AstKind::Hashbang(_)
            | AstKind::TemplateElement(_)
            | AstKind::RegExpLiteral(_)
            | AstKind::JSXText(_) => node.span().source_text(self.text),
            AstKind::ForStatement(it) => {
                let parts = [it.init.is_some(), it.test.is_some(), it.update.is_some()];
                return self.pieces.drafts[piece].nodes.extend(parts.map(u8::from));
            }
            // TypeScript drops an import of which no value is used, and then its module is not loaded.
            AstKind::ImportDeclaration(it) if self.is_typescript => {
                let symbols = it.specifiers.iter().flatten().map(|it| it.local().symbol_id());
                let mut uses = symbols.flat_map(|it| self.scoping.get_resolved_references(it));
                let is_used = uses.any(|it| it.is_value() && !it.flags().is_value_as_type());
                return self.pieces.drafts[piece].nodes.push(is_used.into());
            }
            AstKind::IdentifierReference(_)
            | AstKind::IdentifierName(_)
            | AstKind::BindingIdentifier(_)
            | AstKind::NumericLiteral(_) => {
                return self.pieces.drafts[piece].nodes.extend(node.span().size().to_le_bytes());
            }
            _ => return,
        };
        self.pieces.say(piece, said);
        self.pieces.erase(node.span());
    }

    fn is_in_jsx_attribute(&self) -> bool {
        matches!(self.around().next(), Some(AstKind::JSXAttribute(_)))
    }

    fn note_names(&mut self, node: AstKind<'a>, piece: usize) {
        let parent = self.around().next();
        let hands_over_module = match node {
            AstKind::IdentifierReference(it) => self.namespaces.contains(it.name.as_str()),
            AstKind::CallExpression(it) => {
                it.callee_name().is_some_and(|it| is_named(it.as_bytes(), LOADERS))
            }
            _ => false,
        };
        let piece = &mut self.pieces.drafts[piece].piece;
        if hands_over_module {
            take_from_module(piece, parent);
        }
        match node {
            AstKind::IdentifierReference(it) => {
                piece.variables.insert(it.name.to_string());
                piece.evaluates |= it.name == "eval";
            }
            AstKind::ImportExpression(_) | AstKind::TSImportEqualsDeclaration(_) => {
                piece.evaluates = true
            }
            AstKind::ExportAllDeclaration(it) => piece.evaluates |= it.exported.is_some(),
            // A factory is handed a way to load the original.
            AstKind::CallExpression(it) if matches!(it.callee_name(), Some("mock" | "doMock")) => {
                piece.evaluates |= it.arguments.get(1).is_some_and(|factory| {
                    !matches!(factory, Argument::ArrowFunctionExpression(it) if it.params.is_empty())
                })
            }
            // The settings say which name it calls.
            AstKind::JSXElement(_) | AstKind::JSXFragment(_) => piece.sees_own_names = true,
            AstKind::IdentifierName(it) if reads_lines(&it.name, parent) => {
                piece.words.insert(READS_LINES.into());
            }
            _ => {}
        }
    }

    /// Syntax that a compiler or an older Node may refuse, and what a compiler acts on.
    fn note_feature(&mut self, node: AstKind<'a>) {
        let is_named_in_text = match node {
            AstKind::ImportExpression(_) => true,
            AstKind::CallExpression(it) => {
                it.callee_name().is_some_and(|name| is_named(name.as_bytes(), COMPILED))
                    && it.callee.is_member_expression()
            }
            // Node finds a CommonJS module's exports in its text.
            AstKind::StaticMemberExpression(it) => {
                it.object.span().source_text(self.text).ends_with("exports")
            }
            AstKind::RegExpLiteral(it) => {
                it.regex.flags.intersects(RegExpFlags::V | RegExpFlags::D)
                    || ["(?i", "(?m", "(?s", "(?-"]
                        .iter()
                        .any(|sign| it.regex.pattern.text.contains(sign))
            }
            _ => false,
        };
        let is_rare = match node {
            AstKind::VariableDeclaration(it) => it.kind.is_using(),
            AstKind::FormalParameter(it) => it.accessibility.is_some() || it.readonly,
            AstKind::Decorator(_) => {
                self.has_decorators = true;
                true
            }
            AstKind::JSXElement(_)
            | AstKind::JSXFragment(_)
            | AstKind::JSXNamespacedName(_)
            | AstKind::ImportMeta(_)
            | AstKind::AccessorProperty(_)
            | AstKind::StaticBlock(_)
            | AstKind::PrivateIdentifier(_)
            | AstKind::TSEnumDeclaration(_)
            | AstKind::TSNamespaceDeclaration(_) => true,
            _ => false,
        };
        if is_named_in_text && self.open.last().is_some_and(|it| it.piece != TOP) {
            self.features.insert(node.span().source_text(self.text).into());
        } else if is_rare {
            self.features.insert(format!("{:?}", node.ty()));
        }
    }
}

/// A body that only holds functions has no code of its own, which could show that it ran.
fn is_body(node: AstKind, parent: AstKind) -> bool {
    let only_declares = |it: &Statement| {
        matches!(it, Statement::FunctionDeclaration(_) | Statement::ClassDeclaration(_))
    };
    match (node, parent) {
        (AstKind::FunctionBody(it), _) => {
            it.statements.is_empty() || !it.statements.iter().all(only_declares)
        }
        (_, AstKind::ArrowFunctionExpression(arrow)) => {
            arrow.body.as_expression().is_some_and(|body| {
                let inner = body.get_inner_expression();
                let is_definition =
                    inner.is_function() || matches!(inner, Expression::ClassExpression(_));
                body.span() == node.span() && !is_definition
            })
        }
        _ => false,
    }
}

/// Notes which names are taken from a module, or that it could be any.
fn take_from_module(piece: &mut Piece, taker: Option<AstKind>) {
    let names = match taker {
        Some(AstKind::ExpressionStatement(_)) => Some(Vec::new()),
        Some(AstKind::StaticMemberExpression(it)) => Some(vec![it.property.name.to_string()]),
        Some(AstKind::JSXMemberExpression(it)) => Some(vec![it.property.name.to_string()]),
        Some(AstKind::VariableDeclarator(it)) => match &it.id {
            BindingPattern::ObjectPattern(it) if it.rest.is_none() => {
                it.properties.iter().map(|it| it.key.static_name().map(String::from)).collect()
            }
            _ => None,
        },
        _ => None,
    };
    piece.evaluates |= names.is_none();
    piece.attributes.extend(names.into_iter().flatten().map(|it| (it, Import::ANY.into())));
}

fn reads_lines(name: &str, parent: Option<AstKind>) -> bool {
    match parent {
        _ if matches!(name, "prepareStackTrace" | "getCallSites") => true,
        Some(AstKind::StaticMemberExpression(it)) => {
            name == "stack" && !matches!(it.object, Expression::ThisExpression(_))
        }
        Some(AstKind::BindingProperty(_)) => name == "stack",
        _ => false,
    }
}
