//! What the parser accepts and Python does not. Such a mistake breaks the import, wherever it lies.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::nodes::{named_children, unwrapped};

/// The walks recurse, so a deeper tree is judged as a whole.
const DEPTH_LIMIT: usize = 200;

#[derive(Clone, Copy, Default)]
struct Around {
    depth: usize,
    functions: usize,
    in_function: bool,
    in_async: bool,
    in_loop: bool,
}

pub fn is_refused(root: Node, text: &str) -> bool {
    refuses(root, text, Around::default())
}

fn refuses(node: Node, text: &str, around: Around) -> bool {
    let parts = named_children(node);
    let is_async = node.child(0).is_some_and(|first| first.kind() == "async");
    let is_wrong = match node.kind() {
        _ if around.depth > DEPTH_LIMIT => true,
        "print_statement" | "exec_statement" => true,
        "module" | "block" => !is_even(node, &parts, text),
        "return_statement" | "yield" => !around.in_function,
        "await" => !around.in_async,
        "for_statement" | "with_statement" => is_async && !around.in_async,
        "break_statement" | "continue_statement" => !around.in_loop,
        "nonlocal_statement" => !is_bound_further_out(node, text, around),
        "wildcard_import" => around.functions > 0,
        "parameters" | "lambda_parameters" => !are_good_parameters(&parts, text),
        "argument_list" => !are_good_arguments(&parts, text),
        "try_statement" => parts.len() < 2,
        "delete_statement" => parts.iter().any(|it| it.kind() == "call"),
        _ => false,
    };
    is_wrong
        || parts.into_iter().any(|part| {
            let mut inner = Around { depth: around.depth + 1, ..around };
            match node.kind() {
                _ if node.child_by_field_name("body") != Some(part) => {}
                "function_definition" | "lambda" => {
                    (inner.in_function, inner.in_async, inner.in_loop) = (true, is_async, false);
                    inner.functions += 1;
                }
                "class_definition" => {
                    (inner.in_function, inner.in_async, inner.in_loop) = Default::default()
                }
                "for_statement" | "while_statement" => inner.in_loop = true,
                _ => {}
            }
            inner.in_async |= node.kind() == "generator_expression";
            refuses(part, text, inner)
        })
}

/// Whether a block has statements, and all that start a line are indented alike.
fn is_even(block: Node, statements: &[Node], text: &str) -> bool {
    let indentation = |statement: &Node| {
        let before = text[..statement.start_byte()].rsplit('\n').next().unwrap_or_default();
        let before = before.trim_start_matches(['\u{feff}', '\x0c']);
        before.trim_ascii().is_empty().then_some(before)
    };
    let all = BTreeSet::from_iter(statements.iter().filter_map(indentation));
    match block.kind() {
        "module" => all.iter().all(|it| it.is_empty()),
        _ => !statements.is_empty() && all.len() < 2,
    }
}

/// It asks only that the outermost function spells each name outside the innermost.
fn is_bound_further_out(statement: Node, text: &str, around: Around) -> bool {
    let outwards = std::iter::successors(statement.parent(), Node::parent);
    let functions = Vec::from_iter(outwards.filter(|it| it.kind() == "function_definition"));
    let (Some(inner), Some(outer)) = (functions.first(), functions.last()) else { return false };
    let rest = [outer.start_byte()..inner.start_byte(), inner.end_byte()..outer.end_byte()];
    let is_spelled =
        |name: Node| rest.iter().any(|it| text[it.clone()].contains(&text[name.byte_range()]));
    !around.in_function || named_children(statement).into_iter().all(is_spelled)
}

/// Python refuses a repeated parameter, and one with no default after one that has a default.
fn are_good_parameters(parameters: &[Node], text: &str) -> bool {
    let (mut names, mut has_default, mut by_keyword) = (BTreeSet::new(), false, false);
    let mut has_ended = false;
    let is_good = parameters.iter().all(|parameter| {
        let source = &text[parameter.byte_range()];
        let name = source.split([':', '=']).next().unwrap_or(source).trim_matches(['*', ' ']);
        let is_optional = parameter.child_by_field_name("value").is_some();
        let is_misplaced = std::mem::replace(&mut has_ended, source.starts_with("**"))
            || by_keyword
                && (source == "/" || source.starts_with('*') && !source.starts_with("**"));
        by_keyword |= source.starts_with('*');
        has_default |= is_optional;
        names.insert(name)
            && !is_misplaced
            && (is_optional || !has_default || by_keyword || source == "/")
    });
    is_good && parameters.last().is_none_or(|last| last.kind() != "keyword_separator")
}

fn are_good_arguments(arguments: &[Node], text: &str) -> bool {
    let (mut names, mut by_keyword) = (BTreeSet::new(), false);
    arguments.iter().all(|argument| match unwrapped(*argument).kind() {
        "keyword_argument" | "dictionary_splat" => {
            by_keyword = true;
            argument
                .child_by_field_name("name")
                .is_none_or(|it| names.insert(&text[it.byte_range()]))
        }
        kind => kind == "list_splat" || !by_keyword,
    })
}
