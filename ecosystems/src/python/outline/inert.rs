//! Statements that only bind a name: to run one has no other effect, and cannot fail.

use tree_sitter::Node;

use super::nodes::{children, unwrapped};

const BUILTIN_TYPES: &[&str] =
    &["bool", "bytes", "dict", "float", "int", "list", "object", "set", "str", "tuple"];

/// The name of a constant, or of a function with no decorator and only constants as defaults.
pub fn declared_name<'a>(
    statement: Node,
    text: &'a str,
    postpones_annotations: bool,
) -> Option<&'a str> {
    let node = unwrapped(statement);
    let is_harmless_type = |node: Node, field| {
        node.child_by_field_name(field).is_none_or(|annotation| {
            postpones_annotations
                || BUILTIN_TYPES.contains(&&text[annotation.byte_range()])
                || children(annotation).into_iter().all(is_literal)
        })
    };
    let name = match node.kind() {
        "assignment" => {
            let is_inert =
                is_literal(node.child_by_field_name("right")?) && is_harmless_type(node, "type");
            node.child_by_field_name("left").filter(|left| is_inert && left.kind() == "identifier")
        }
        "function_definition" => {
            let is_harmless = |parameter: Node| {
                parameter.child_by_field_name("value").is_none_or(is_literal)
                    && is_harmless_type(parameter, "type")
            };
            let parameters = children(node.child_by_field_name("parameters")?);
            let is_inert = is_well_ordered(&parameters, text)
                && parameters.into_iter().all(is_harmless)
                && is_harmless_type(node, "return_type");
            node.child_by_field_name("name").filter(|_| is_inert)
        }
        _ => None,
    };
    // The interpreter itself uses names such as `__getattr__` and `__path__`.
    Some(&text[name?.byte_range()]).filter(|name| !name.starts_with("__"))
}

/// Python refuses a repeated parameter, and one with no default after one that has a default.
fn is_well_ordered(parameters: &[Node], text: &str) -> bool {
    let (mut names, mut has_default, mut by_keyword) = (Vec::new(), false, false);
    parameters.iter().filter(|parameter| parameter.is_named()).all(|parameter| {
        let source = &text[parameter.byte_range()];
        let name = source.split([':', '=']).next().unwrap_or(source).trim_matches(['*', ' ']);
        let is_optional = parameter.child_by_field_name("value").is_some();
        by_keyword |= source.starts_with('*');
        has_default |= is_optional;
        let is_new = !names.contains(&name);
        names.push(name);
        is_new && (is_optional || !has_default || by_keyword || source == "/")
    })
}

pub fn is_literal(node: Node) -> bool {
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        let parts = || children(node).into_iter().filter(Node::is_named);
        let is_number = |node: Node| matches!(node.kind(), "integer" | "float");
        // A list cannot be a key.
        let is_key = |node: Node| is_number(node) || node.kind() == "string";
        let is_fine = match node.kind() {
            "integer" | "float" | "true" | "false" | "none" | "ellipsis" => true,
            "list" | "tuple" | "dictionary" | "parenthesized_expression" => true,
            "string" | "concatenated_string" | "string_start" | "string_end" => true,
            "string_content" => continue,
            "unary_operator" => {
                node.child(0).is_some_and(|sign| sign.kind() == "-") && parts().all(is_number)
            }
            "set" => parts().all(is_key),
            "pair" => parts().next().is_some_and(is_key),
            _ => false,
        };
        if !is_fine {
            return false;
        }
        pending.extend(parts());
    }
    true
}
