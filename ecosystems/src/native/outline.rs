//! Which bodies of C and C++ matter only where they run.

use rtrace_model::Form;

use crate::shared::braces::{Braces, Head, Title, words_in};

const RUNS_IN_THE_COMPILER: &[&str] = &["consteval", "constexpr"];
/// C++ calls these for loops and bindings.
const CALLED_UNNAMED: &[&str] = &["begin", "end", "get"];

pub const CPP: Braces = Braces {
    files: "*.c|*.cc|*.cpp|*.cxx|*.h|*.hh|*.hpp|*.hxx|*.inl|*.ipp",
    form: Form::MachineCode,
    is_declaration: |_| false,
    // The debug information of a file with `#line` has other numbers for its lines.
    grammar: |text| (!text.contains("#line")).then(|| tree_sitter_cpp::LANGUAGE.into()),
    title,
};

fn title(head: &Head) -> Option<Title> {
    let says = |word| words_in(head.text).any(|it| it == word);
    let deduces_type = says("auto") && !head.text.contains("->");
    if head.node.kind() != "function_definition"
        || deduces_type
        || RUNS_IN_THE_COMPILER.iter().copied().any(says)
    {
        return None;
    }
    let text = declared_name(head)?;
    let is_implicit = says("operator")
        || head.node.child_by_field_name("type").is_none() && !text.contains('(')
        || CALLED_UNNAMED.contains(&text.rsplit(':').next()?);
    Some(Title { text, is_implicit })
}

/// `None` for a class that a macro in its head has made to look like a function.
fn declared_name(head: &Head) -> Option<String> {
    let mut declarator = head.node.child_by_field_name("declarator")?;
    while declarator.kind() != "function_declarator" {
        declarator = match declarator.kind() == "reference_declarator" {
            true => declarator.named_child(0)?,
            false => declarator.child_by_field_name("declarator")?,
        };
    }
    let is_type =
        words_in(head.text).any(|word| matches!(word, "class" | "struct" | "union" | "namespace"));
    if is_type && !head.text.trim_end().ends_with(')') {
        return None;
    }
    // After a macro that gives the type, as in `API(int) f(void)`, the name is the first other one.
    let text = head.source(declarator);
    let name = head.source(declarator.child_by_field_name("declarator")?);
    let is_macro = |word: &str| !word.contains(|sign: char| sign.is_lowercase());
    let called = text.split('(').rev().skip(1).filter_map(|before| words_in(before).last());
    let title = match is_macro(name) {
        true => called.filter(|word| !is_macro(word)).last().unwrap_or(text),
        false => name,
    };
    Some(Vec::from_iter(title.split_whitespace()).join(" "))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::CPP;

    const SOURCE: &str = r#"
#define LIMIT 10
API(int) exported(void) { return 11; }
static int *plain(int a) { /* note */ return &table[12]; }
int plain(double) { puts("a b"); }
template <class T> T Box<T>::value() const { return 13; }
constexpr int folded() { return 14; }
auto deduced() { return 15; }
void defines() {
#define LATER 16
}
class API Widget { int field = 17; };
struct ALIGNED(8) Packed { int field = 18; };
TEST(Shop, Adds) { check(19); }
"#;

    #[test]
    fn only_a_body_that_matters_where_it_runs_is_a_piece_of_cpp() {
        for (old, new, piece) in [
            ("10", "0", "top"),
            ("11", "0", "exported"),
            ("12", "0", "plain"),
            ("a b", "a  b", "plain#2"),
            ("13", "0", "Box<T>::value"),
            ("14", "0", "top"),
            ("15", "0", "top"),
            ("16", "0", "top"),
            ("17", "0", "top"),
            ("18", "0", "top"),
            ("19", "0", "TEST(Shop, Adds)"),
            ("int a", "long a", "top"),
            ("/* note */", "\n\n", ""),
        ] {
            assert_eq!(CPP.changed(SOURCE, old, new), piece, "{old}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), ..Config::default() })]

        #[test]
        fn no_new_token_goes_unnoticed_however_badly_the_file_parses(
            cut in 0..SOURCE.len(),
            at in 0..SOURCE.len(),
            token in "[a-z{}();#<]",
        ) {
            let mut text = SOURCE.replace("/* note */", "          ");
            text.remove(cut);
            let mut edited = text.clone();
            edited.insert_str(at, &token);
            prop_assert_ne!(CPP.changed(&text, &text, &edited), "");
        }
    }
}
