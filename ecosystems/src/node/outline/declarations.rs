//! Which statements at the top of a module only bind a name, and can neither fail nor do anything.

use oxc_ast::ast::*;

/// What a statement binds, if that is all it does.
pub fn declared<'a>(statement: &'a Statement) -> Option<&'a str> {
    let declaration = match statement {
        Statement::ExportDeclaration(it) => &it.declaration,
        _ => statement.as_declaration()?,
    };
    match declaration {
        Declaration::FunctionDeclaration(it) => Some(it.id.as_ref()?.name.as_str()),
        Declaration::ClassDeclaration(it) if is_inert_class(it) => {
            Some(it.id.as_ref()?.name.as_str())
        }
        Declaration::VariableDeclaration(it) if !it.kind.is_using() => match &it.declarations[..] {
            [only] if only.init.as_ref().is_none_or(is_inert) => {
                Some(only.id.get_binding_identifier()?.name.as_str())
            }
            _ => None,
        },
        _ => None,
    }
}

/// A name is not inert, since it may be unbound.
fn is_inert(expression: &Expression) -> bool {
    match expression.get_inner_expression() {
        Expression::FunctionExpression(_) | Expression::ArrowFunctionExpression(_) => true,
        Expression::ClassExpression(it) => is_inert_class(it),
        Expression::TemplateLiteral(it) => it.expressions.is_empty(),
        Expression::UnaryExpression(it) => matches!(it.argument, Expression::NumericLiteral(_)),
        Expression::ArrayExpression(it) => {
            it.elements.iter().all(|it| it.as_expression().is_some_and(is_inert))
        }
        Expression::ObjectExpression(it) => it
            .properties
            .iter()
            .all(|it| it.as_property().is_some_and(|it| !it.computed && is_inert(&it.value))),
        other => other.is_literal(),
    }
}

fn is_inert_class(class: &Class) -> bool {
    let is_inert_member = |member: &ClassElement| match member {
        ClassElement::MethodDefinition(it) => !it.computed && it.decorators.is_empty(),
        ClassElement::PropertyDefinition(it) => {
            let is_quiet = !it.r#static || it.value.as_ref().is_none_or(is_inert);
            !it.computed && it.decorators.is_empty() && is_quiet
        }
        other => matches!(other, ClassElement::TSIndexSignature(_)),
    };
    let decorates_a_parameter = |member: &ClassElement| match member {
        ClassElement::MethodDefinition(it) => {
            it.value.params.items.iter().any(|it| !it.decorators.is_empty())
        }
        _ => false,
    };
    class.heritage.is_none()
        && class.decorators.is_empty()
        && class.body.body.iter().all(|it| is_inert_member(it) && !decorates_a_parameter(it))
}
