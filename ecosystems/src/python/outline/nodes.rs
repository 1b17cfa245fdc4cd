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
