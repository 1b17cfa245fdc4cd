use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rtrace_model::{Description, Digest};

use super::outline;

const MODULE: &str = r#""""Prices."""
import os.path
from rates import VAT as TAX
LIMIT = 10
TABLE = load("a\n")

def total(items, discount=0):
    """The sum."""
    def price(item):
        return item * 2
    if items:
        discount += 1
    return sum(map(price, items))

class Cart:
    @property
    def size(self):
        return [1,
                2]

    @size.setter
    def size(self, value):
        self.text = f"{value}"
"#;

fn digests(text: &str) -> Option<BTreeMap<String, Digest>> {
    let outline = outline(text)?;
    let declared = outline.declarations.iter().map(|(name, it)| (format!("={name}"), it.digest));
    let bodies = outline.functions.iter().map(|(name, it)| (name.clone(), it.body.digest));
    let described =
        outline.descriptions.iter().filter(|(key, _)| key.0 == Description::Documentation);
    let described = described.map(|((_, name), digest)| (format!("?{name}"), *digest));
    Some(
        declared
            .chain(bodies)
            .chain(described)
            .chain([("top".into(), outline.top.digest)])
            .collect(),
    )
}

#[test]
fn an_edit_changes_only_its_own_piece() {
    for (old, new, expected) in [
        ("item * 2", "item * 3", "total.price"),
        ("    return sum", "        return sum", "total"),
        ("[1,", "[3,", "Cart.size"),
        ("{value}", "{value!r}", "Cart.size (2)"),
        ("discount=0", "discount=1", "=total"),
        ("The sum.", "A sum.", "?total"),
        ("return sum", "yield sum", "=total total"),
        ("LIMIT = 10", "LIMIT = 11", "=LIMIT"),
        ("LIMIT = 10", "LIMIT = 10 // 0", "top"),
        ("discount=0", "discount=LIMIT", "=total"),
        ("discount=0", "discount=MISSING", "top"),
        ("a\\n", "b\\n", "top"),
        ("Prices.", "Costs.", "? ?*"),
        ("items, discount", "items: list[int], discount", ""),
        ("items, discount", "items: Missing, discount", "top"),
        ("@property", "@register", "top"),
        ("import os.path", "import os.path, json", ""),
        ("import os.path", "import os.path, plugin", "top"),
        ("self, value", "self, value, more", "=Cart.size"),
        ("\"\"\"Prices", "# coding: latin-1\n\"\"\"Prices", "top"),
        ("LIMIT = 10\n", "LIMIT = 10  # At most.\n\n\n# More.\n", ""),
        ("[1,", "[  # First.\n 1,", ""),
        ("    if items", "# Odd.\n\n    if items", ""),
    ] {
        let (before, after) =
            (digests(MODULE).unwrap(), digests(&MODULE.replace(old, new)).unwrap());
        // A declaration's digest also has what comes before it.
        let is_wanted = |name: &String| name == "top" || before["top"] == after["top"];
        let changed = before.keys().filter(|it| is_wanted(it) && before.get(*it) != after.get(*it));
        assert_eq!(changed.cloned().collect::<Vec<_>>().join(" "), expected, "{new}");
    }
}

#[test]
fn what_python_would_refuse_has_no_outline() {
    let deep = format!("x = {}1{}", "[".repeat(5000), "]".repeat(5000));
    let misplaced = ["return", "def f(): await g()", "def f(): break", "def f(): nonlocal x"];
    let lists = ["def f(a=1, b): pass", "def f(a, a): pass", "f(a=1, 2)", "f(a=1, a=2)"];
    let others = ["def f(:", "print 'a'", "# a\rx = 1", "# \0", "def f():\n", &deep];
    for text in misplaced.into_iter().chain(lists).chain(others).chain(["def f():\n  a\n   b"]) {
        assert!(outline(text).is_none(), "{text:.20}");
    }
}

#[test]
fn a_line_leads_to_the_innermost_function() {
    let outline = outline(MODULE).unwrap();
    let found = [5, 7, 9, 13, 16, 21].map(|line| outline.function_at(line).unwrap_or("none"));
    assert_eq!(found, ["none", "total", "total.price", "total", "Cart.size", "Cart.size (2)"]);
}

#[test]
fn a_module_is_a_value_only_where_it_is_handed_over() {
    let top = |line| outline(&format!("import a, f\n{line}")).unwrap().top;
    let values = |line| Vec::from_iter(top(line).values).join(" ");
    assert_eq!(values("a.b.c"), "c");
    assert_eq!(values("f(a.b)"), "b");
    assert_eq!(values("g(other.b)"), "");
    assert_eq!(values("import a.b\nfrom c import d"), "");
    assert!(top("sys.modules[name]").finds_modules);
    let imports = outline(MODULE).unwrap().imports;
    assert!(imports.iter().any(|it| [&it.module, &it.theirs, &it.here] == ["rates", "VAT", "TAX"]));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), cases: 1000, ..Config::default() })]

    #[test]
    fn no_edit_outside_a_comment_goes_unnoticed(at in 0..MODULE.len(), new in "[!$-~]") {
        let edited = format!("{}{new}{}", &MODULE[..at], &MODULE[at + 1..]);
        // A backslash before a line break joins lines, and may do nothing.
        prop_assume!(edited != MODULE && !edited.contains("\\\n"));
        let all = |text| Some((digests(text)?, outline(text)?.descriptions));
        prop_assert_ne!(all(&edited), all(MODULE));
    }
}
