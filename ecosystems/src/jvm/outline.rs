//! The methods and constructors of a Java source.

use rtrace_model::Form;

use crate::shared::braces::{Braces, Title};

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
};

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
