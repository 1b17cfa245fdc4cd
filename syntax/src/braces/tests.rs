use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::Outline;

/// The pieces that differ once `old` is `new`.
fn changed(file: &str, text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "{old}");
    let outline = |text: &str| Outline::of(file.as_bytes(), text.as_bytes()).unwrap();
    let (before, after) = (outline(text), outline(&text.replacen(old, new, 1)));
    if before.top.digest != after.top.digest {
        return "top".into();
    }
    let differs = |name: &&String| before.function(name) != after.function(name);
    Vec::from_iter(before.functions.keys().filter(differs).cloned()).join(" ")
}

const CPP: &str = r#"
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
        assert_eq!(changed("a.cc", CPP, old, new), piece, "{old}");
    }
}

#[test]
fn a_field_of_java_is_top_level_and_an_import_is_no_word_of_it() {
    let java =
        "import a.Limits; class A { static int x = 1; A() { f(2); } void f(int y) { g(3); } }";
    for (old, piece) in [("1", "top"), ("2", "A"), ("3", "f"), ("Limits", "top")] {
        assert_eq!(changed("A.java", java, old, "z"), piece);
    }
    assert!(!Outline::of(b"A.java", java.as_bytes()).unwrap().top.words.contains("Limits"));
}

#[test]
fn rust_that_reaches_beyond_its_body_is_top_level() {
    let rust = "/// 1\nfn a() { 2; /* 3 */ } const fn b() { 4; } fn c() { impl T for U { const X: u8 = 5; } }";
    for (old, piece) in [("1", "top"), ("2", "a"), ("3", ""), ("4", "top"), ("5", "top")] {
        assert_eq!(changed("a.rs", rust, old, "0"), piece, "{old}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), ..Config::default() })]

    #[test]
    fn no_new_token_goes_unnoticed_however_badly_the_file_parses(
        cut in 0..CPP.len(),
        at in 0..CPP.len(),
        token in "[a-z{}();#<]",
    ) {
        let mut text = CPP.replace("/* note */", "          ");
        text.remove(cut);
        let mut edited = text.clone();
        edited.insert_str(at, &token);
        prop_assert_ne!(changed("a.cc", &text, &text, &edited), "");
    }
}
