//! The parts of TypeScript that are gone when it runs.

use oxc_ast::AstKind;
use oxc_ast::ast::{Declaration, Expression};
use oxc_span::{GetSpan, Span};

const MODIFIERS: [&str; 6] = ["abstract", "override", "private", "protected", "public", "readonly"];

pub enum Erased {
    Whole,
    /// It only wraps the expression with this span.
    Around(Span),
    Parts(Vec<Span>),
}

fn is_type(declaration: &Declaration) -> bool {
    match declaration {
        Declaration::FunctionDeclaration(it) => it.body.is_none(),
        Declaration::TSTypeAliasDeclaration(_) | Declaration::TSInterfaceDeclaration(_) => true,
        _ => declaration.declare(),
    }
}

fn modifiers(text: &str, start: u32, end: u32) -> Vec<Span> {
    let head = &text[start as usize..end as usize];
    let span = |word: &&str| Some(Span::sized(start + head.find(word)? as u32, word.len() as u32));
    MODIFIERS.iter().filter_map(span).collect()
}

/// The `?` or `!` after a name.
fn sign(text: &str, is_there: bool, after: u32) -> Option<Span> {
    let at = is_there.then(|| text[after as usize..].find(['?', '!']))??;
    Some(Span::sized(after + at as u32, 1))
}

pub fn erased(node: AstKind, text: &str) -> Erased {
    let whole_if = |is_type: bool| if is_type { Erased::Whole } else { Erased::Parts(Vec::new()) };
    let around = |inner: &Expression| Erased::Around(inner.span());
    let member = |span: Span, key: Span, is_marked: bool| {
        let mut parts = modifiers(text, span.start, key.start);
        parts.extend(sign(text, is_marked, key.end));
        Erased::Parts(parts)
    };
    match node {
        AstKind::TSTypeAnnotation(_)
        | AstKind::TSTypeParameterDeclaration(_)
        | AstKind::TSTypeParameterInstantiation(_)
        | AstKind::TSTypeAliasDeclaration(_)
        | AstKind::TSInterfaceDeclaration(_)
        | AstKind::TSIndexSignature(_)
        | AstKind::TSThisParameter(_)
        | AstKind::TSClassImplements(_)
        | AstKind::TSGlobalDeclaration(_)
        | AstKind::TSExternalModuleDeclaration(_) => Erased::Whole,
        AstKind::TSAsExpression(it) => around(&it.expression),
        AstKind::TSSatisfiesExpression(it) => around(&it.expression),
        AstKind::TSTypeAssertion(it) => around(&it.expression),
        AstKind::TSNonNullExpression(it) => around(&it.expression),
        AstKind::TSInstantiationExpression(it) => around(&it.expression),
        AstKind::ImportDeclaration(it) => whole_if(it.import_kind.is_type()),
        AstKind::ImportSpecifier(it) => whole_if(it.import_kind.is_type()),
        AstKind::ExportSpecifier(it) => whole_if(it.export_kind.is_type()),
        AstKind::ExportNamedDeclaration(it) => whole_if(it.export_kind.is_type()),
        AstKind::ExportFromDeclaration(it) => whole_if(it.export_kind.is_type()),
        AstKind::ExportAllDeclaration(it) => whole_if(it.export_kind.is_type()),
        AstKind::ExportDeclaration(it) => whole_if(is_type(&it.declaration)),
        AstKind::Function(it) => whole_if(it.body.is_none()),
        AstKind::VariableDeclaration(it) => whole_if(it.declare),
        AstKind::TSNamespaceDeclaration(it) => whole_if(it.declare),
        AstKind::Class(it) if it.declare => Erased::Whole,
        AstKind::Class(it) => {
            let keyword = |first: Span| {
                let at = text[..first.start as usize].trim_end().strip_suffix("implements")?.len();
                Some(Span::new(at as u32, first.start))
            };
            Erased::Parts(Vec::from_iter(it.implements.first().and_then(|it| keyword(it.span))))
        }
        AstKind::MethodDefinition(it) if it.value.body.is_none() => Erased::Whole,
        AstKind::MethodDefinition(it) => member(it.span, it.key.span(), it.optional),
        AstKind::PropertyDefinition(it) if it.declare || it.r#type.is_abstract() => Erased::Whole,
        AstKind::PropertyDefinition(it) => {
            member(it.span, it.key.span(), it.optional || it.definite)
        }
        AstKind::FormalParameter(it) => {
            Erased::Parts(Vec::from_iter(sign(text, it.optional, it.pattern.span().end)))
        }
        _ => whole_if(false),
    }
}
