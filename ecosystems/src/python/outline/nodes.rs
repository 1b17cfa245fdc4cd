//! Small helpers for the syntax tree.

use tree_sitter::Node;

/// Less comments and line continuations.
pub fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// The one expression of a statement, or else the node itself.
pub fn unwrapped(node: Node) -> Node {
    match (node.kind(), &children(node)[..]) {
        ("expression_statement", [only]) => *only,
        _ => node,
    }
}

pub fn named_children(node: Node) -> Vec<Node> {
    children(node).into_iter().filter(Node::is_named).collect()
}

/// The node and all below it.
pub fn descendants(node: Node) -> impl Iterator<Item = Node> {
    let mut pending = vec![node];
    std::iter::from_fn(move || {
        let next = pending.pop()?;
        pending.extend(named_children(next).into_iter().rev());
        Some(next)
    })
}

/// The names of `a.b.c`, if the node is no more than that.
pub fn chain<'a>(mut node: Node, text: &'a str) -> Option<Vec<&'a str>> {
    let mut names = Vec::new();
    while node.kind() == "attribute" {
        names.push(&text[node.child_by_field_name("attribute")?.byte_range()]);
        node = node.child_by_field_name("object")?;
    }
    names.push(&text[node.byte_range()]);
    names.reverse();
    (node.kind() == "identifier").then_some(names)
}

pub fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}
