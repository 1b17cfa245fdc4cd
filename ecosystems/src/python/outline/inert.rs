//! Expressions that have no effect and cannot fail, given what the module has bound so far.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use super::nodes::{chain, is_among, named_children, unwrapped};

const TYPES: &str =
    "bool bytearray bytes complex dict float frozenset int list object set str tuple
    type";
const GENERIC_TYPES: &str = "dict frozenset list set tuple type";
const BASES: &str = "object Exception ArithmeticError AttributeError KeyError LookupError OSError
    RuntimeError TypeError ValueError Warning DeprecationWarning UserWarning";
const DECORATORS: &str = "classmethod property staticmethod contextlib.contextmanager
    functools.cached_property typing.final typing.overload pytest.fixture";
/// What a runner looks for in a module or a class, in lower case.
const RUNNERS_NAMES: [&str; 6] =
    ["pytest", "collect_ignore", "load_tests", "setup", "teardown", "asyncsetup"];

#[derive(Default)]
pub struct Bindings<'a> {
    pub text: &'a str,
    /// The names that the top level is sure to have bound by now.
    pub bound: BTreeSet<&'a str>,
    /// The whole names of those that were imported, as `functools.partial`.
    pub origins: BTreeMap<&'a str, String>,
    /// The classes from which to derive another runs no code.
    pub plain_classes: BTreeSet<&'a str>,
}

impl<'a> Bindings<'a> {
    fn source(&self, node: Node) -> &'a str {
        &self.text[node.byte_range()]
    }

    fn is_builtin(&self, node: Node, list: &str) -> bool {
        is_among(list, self.source(node)) && !self.bound.contains(self.source(node))
    }

    /// What `a.b` stands for, by way of the imports.
    pub fn whole_name(&self, node: Node) -> Option<String> {
        let names = chain(node, self.text)?;
        let first = match self.origins.get(names[0]) {
            Some(origin) => origin,
            None => Some(names[0]).filter(|it| !self.bound.contains(it))?,
        };
        // A name that nothing has bound is a built-in one, or a mistake.
        (names.len() == 1 || self.origins.contains_key(names[0]))
            .then(|| [&[first], &names[1..]].concat().join("."))
    }

    pub fn is_value(&self, node: Node) -> bool {
        is_literal(node)
            || node.kind() == "identifier"
                && (self.bound.contains(self.source(node)) || self.is_builtin(node, TYPES))
    }

    pub fn is_type(&self, node: Node) -> bool {
        let parts = named_children(node);
        match node.kind() {
            "type" | "type_parameter" => parts.into_iter().all(|it| self.is_type(it)),
            "generic_type" | "subscript" => {
                self.is_builtin(parts[0], GENERIC_TYPES)
                    && parts[1..].iter().all(|it| self.is_type(*it))
            }
            _ => self.is_value(node),
        }
    }

    pub fn is_base(&self, node: Node) -> bool {
        self.plain_classes.contains(self.source(node)) || self.is_builtin(node, BASES)
    }

    /// `name` is that of the function, and `is_property` whether the class has such a property.
    pub fn is_decorator(&self, decorator: Node, name: &str, is_property: bool) -> bool {
        let Some(&node) = named_children(decorator).first() else { return false };
        if let Some(arguments) = node.child_by_field_name("arguments") {
            let function = node.child_by_field_name("function").and_then(|it| self.whole_name(it));
            let is_scope =
                |it: &Node| self.source(*it).starts_with("scope=") && is_scope(self.source(*it));
            return function.is_some_and(|it| it == "pytest.fixture")
                && named_children(arguments).iter().all(is_scope);
        }
        match chain(node, self.text).as_deref() {
            Some([owner, "setter" | "deleter"]) if *owner == name => is_property,
            _ => self.whole_name(node).is_some_and(|it| is_among(DECORATORS, &it)),
        }
    }

    /// `if TYPE_CHECKING:`, with no other branch.
    pub fn is_for_type_checkers(&self, statement: Node) -> bool {
        let condition = statement.child_by_field_name("condition");
        statement.kind() == "if_statement"
            && statement.child_by_field_name("alternative").is_none()
            && condition
                .and_then(|it| self.whole_name(it))
                .is_some_and(|it| it == "typing.TYPE_CHECKING")
    }
}

fn is_scope(argument: &str) -> bool {
    let value = argument.trim_start_matches("scope=").trim_matches(['"', '\'']);
    is_among("function class module package session", value)
}

const ABOUT_A_PACKAGE: &str = "__all__ __author__ __commit_id__ __copyright__ __date__ __email__
    __license__ __title__ __url__";

/// Whether only code that spells this name, or reflects, can use what it is bound to.
pub fn is_ordinary(name: &str, is_method: bool) -> bool {
    let lower = name.to_ascii_lowercase();
    let is_special = name.starts_with("__") && name.ends_with("__");
    let is_allowed = match is_method {
        // These act as a class is made.
        true => !is_among("__init_subclass__ __class_getitem__ __slots__ __qualname__", name),
        false => name.contains("version") || is_among(ABOUT_A_PACKAGE, name),
    };
    (!is_special || is_allowed) && !RUNNERS_NAMES.iter().any(|it| lower.starts_with(it))
}

pub fn is_docstring(statement: Node) -> bool {
    let node = unwrapped(statement);
    matches!(node.kind(), "string" | "concatenated_string") && is_literal(node)
}

pub fn is_literal(node: Node) -> bool {
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        let parts = || named_children(node).into_iter();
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
