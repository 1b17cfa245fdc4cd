//! The methods and constructors of a Java source.

use rtrace_model::Form;
use tree_sitter::Node;

use crate::shared::braces::{Braces, Head, Title, words_in};

pub const JAVA: Braces = Braces {
    files: "*.java",
    form: Form::Bytecode,
    grammar: |_| Some(tree_sitter_java::LANGUAGE.into()),
    title: |head| {
        let is_method =
            matches!(head.node.kind(), "method_declaration" | "constructor_declaration");
        let name = head.node.child_by_field_name("name").filter(|_| is_method)?;
        Some(Title { text: head.source(name).into(), is_implicit: false })
    },
    is_declaration,
};

/// The runtime calls these with no call in the source.
const IMPLICIT: &str = "clone equals finalize hashCode toString readObject readObjectNoData readResolve \
                        writeObject writeReplace main suite";

/// A method that can override no other, and that no framework acts on.
fn is_declaration(head: &Head) -> bool {
    let Some(name) =
        head.node.child_by_field_name("name").filter(|_| head.node.kind() == "method_declaration")
    else {
        return false;
    };
    let owner =
        head.node.parent().and_then(|it| it.parent()).filter(|it| it.kind() == "class_declaration");
    let has_supertypes = |it: Node| {
        ["superclass", "interfaces"].iter().any(|field| it.child_by_field_name(field).is_some())
    };
    let is_bound = words_in(head.text).any(|it| it == "static" || it == "private");
    !head.text.replacen("@Test ", "", 1).replacen("@Test\n", "", 1).contains('@')
        && !IMPLICIT.split_whitespace().any(|it| it == head.source(name))
        && owner.is_some_and(|it| is_bound || !has_supertypes(it))
}

#[cfg(test)]
mod tests {
    use rtrace_model::Language;

    use super::JAVA;

    #[test]
    fn a_field_of_java_is_top_level_and_an_import_is_no_word_of_it() {
        let java =
            "import a.Limits; class A { static int x = 1; A() { f(2); } void f(int y) { g(3); } }";
        for (old, piece) in [("1", "top"), ("2", "A"), ("3", "f"), ("Limits", "top")] {
            assert_eq!(JAVA.changed(java, old, "z"), piece);
        }
        assert!(!JAVA.outline(java.as_bytes()).unwrap().top.words.contains("Limits"));
    }
}
