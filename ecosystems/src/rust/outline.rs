//! Which bodies of Rust matter only where they run.

use rtrace_model::Form;

use crate::shared::braces::{Braces, Head, Title};

pub const RUST: Braces = Braces {
    files: "*.rs",
    form: Form::MachineCode,
    is_declaration: |_| false,
    grammar: |_| Some(tree_sitter_rust::LANGUAGE.into()),
    title,
};

fn title(head: &Head) -> Option<Title> {
    let node = Some(head.node).filter(|node| node.kind() == "function_item")?;
    let name = node.child_by_field_name("name")?;
    let before = head.file.get(node.start_byte()..name.start_byte())?;
    // `impl Trait` hides a type that callers depend on.
    if before.contains("const") || head.text.contains("-> impl") {
        return None;
    }
    let owner = node.parent().and_then(|list| list.parent());
    let is_of_trait = owner
        .is_some_and(|it| it.kind() == "trait_item" || it.child_by_field_name("trait").is_some());
    Some(Title { text: head.source(name).into(), is_implicit: is_of_trait })
}

#[cfg(test)]
mod tests {
    use super::RUST;

    #[test]
    fn rust_that_reaches_beyond_its_body_is_top_level() {
        let rust = "/// 1\nfn a() { 2; /* 3 */ } const fn b() { 4; } fn c() { impl T for U { const X: u8 = 5; } }";
        for (old, piece) in [("1", "top"), ("2", "a"), ("3", ""), ("4", "top"), ("5", "top")] {
            assert_eq!(RUST.changed(rust, old, "0"), piece, "{old}");
        }
    }
}
