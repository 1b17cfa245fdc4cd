//! Edits that change the shape of code: its signatures, overrides, annotations, constants, macros and templates.

use std::sync::LazyLock;

use fastrand::Rng;
use regex::Regex;

/// What the edit does, a pattern, and what a match becomes. Most of them still compile.
type Rule = (&'static str, &'static str, &'static str);

const JAVA_CLASS: &str = r"(?m)^ *(?:\w+ )*class \w+[^{]*\{";
const JAVA: &[Rule] = &[
    ("box an int", r"final int (\w+[,)])", "final Integer $1"),
    ("box a char", r"final char (\w+[,)])", "final Character $1"),
    ("box a result", r"(public|private|static) boolean (\w+\()", "$1 Boolean $2"),
    ("widen a parameter", r"final String (\w+\)(?: throws \w+)? \{)", "final Object $1"),
    (
        "overload for a string",
        r"(?m)^( +(?:\w+ )+\w+\((?:[^()\n]*, )?)final (?:Object|CharSequence|String\.\.\.) (\w+[^()\n]*\)[\w, ]*) \{",
        "${1}final String $2 { throw new IllegalStateException(); }\n$0",
    ),
    (
        "overload for a subclass",
        r"(?m)^( +(?:\w+ )+\w+\((?:[^()\n]*, )?)final (Reader|Writer) (\w+[^()\n]*\)[\w, ]*) \{",
        "${1}final java.io.String$2 $3 { throw new IllegalStateException(); }\n$0",
    ),
    ("override toString", JAVA_CLASS, "$0 public String toString() { return null; }"),
    ("override equals", JAVA_CLASS, "$0 public boolean equals(Object it) { return it == null; }"),
    ("override hashCode", JAVA_CLASS, "$0 public int hashCode() { throw new Error(); }"),
    ("end an override", r"@Override\s+(public \w+ \w+)\(", "${1}NoMore("),
    ("drop an annotation", r"@(?:Before|After|Disabled)\w*(?:\(.*\))?", ""),
    ("make a test a set-up", r"@Test\b", "@org.junit.jupiter.api.BeforeEach"),
    ("repeat a test", r"@Test\b", "@org.junit.jupiter.api.RepeatedTest(0)"),
    ("deprecate a method", r"(?m)^    public \w+ \w+\(", "@Deprecated $0"),
    ("make a field transient", r"private final ([\w<>\[\], ]+;)", "private final transient $1"),
    (
        "make a field static",
        r"private ((?:int|long|boolean|char|String) \w+[ ;])",
        "private static $1",
    ),
    ("change a constant", r"static final (?:int|char|String) \w+ = ", "${0}1 + "),
    ("add to an enum", r"enum \w+ \{", "$0 ADDED,"),
];

const CPP: &[Rule] = &[
    ("make a method no longer virtual", r"\bvirtual ([^;{=_]+[;{])", "$1"),
    (
        "make a method virtual",
        r"(?m)^( +)((?:void|bool|int) \w+\([^()]*\)(?: const)?;)",
        "${1}virtual $2",
    ),
    (
        "end an override",
        r"(virtual [\w:*& ]+ \w+)(\([^()]*\)(?: const)?) _override(\s*\{)",
        "${1}NoMore$2$3",
    ),
    ("add a virtual method", r"(?m)^public:", "$0 virtual void added() {}"),
    ("add a field", r"(?m)^ ?private:", "$0 long added[3];"),
    ("change a macro's number", r"(?m)^# *define \w+ +(\d)", "${0}1"),
    ("change a macro's test", r"(?m)^(# *define (?:.*\\\n)*?.*?)if \(", "${1}if (!"),
    ("change a macro's comparison", r"(?m)^(# *define (?:.*\\\n)*?.*?) [!=]= ", "$1 < "),
    ("change a macro's text", r#"(?m)^(# *define \w+\((?:.*\\\n)*?[^"\n]*")"#, "${1}x"),
    (
        "change a template's result",
        r"(template ?<[^>]*>[^;{}]*\)(?: const)? \{[^}]*?)return ",
        "${1}return !",
    ),
    (
        "end a template early",
        r"(template ?<[^>]*>[^;{}]*\)(?: const)?(?: +:[^;{}]*)? \{)",
        "$1 if (sizeof(long) > 1) __builtin_trap();",
    ),
    (
        "make a function a template",
        r"(?m)^static (\w+ \w+\()int (\w+[^;{}]*\{)",
        "template <class T> static ${1}T $2",
    ),
    ("change an enum", r"\benum(?: \w+)?\s*\{", "$0 ADDED_FIRST,"),
    ("narrow a type", r"(?m)^( +)(?:size_t|int) (\w+_;)", "${1}char $2"),
    ("change a default argument", r"(bool \w+ ?= ?)(true|false)\)", "$1!$2)"),
    ("make a local static", r"(?m)^( +)((?:int|bool|size_t) \w+ = \w+;)", "${1}static $2"),
];

const TS_METHOD: &str = r"(?m)^(  (?:get )?\w+)((?:<[^()]*>)?\([^()]*\)[^{};=]*\{)$";
const TYPESCRIPT: &[Rule] = &[
    ("end a method early", TS_METHOD, "$0 return undefined;"),
    ("rename a method", TS_METHOD, "${1}NoMore$2"),
    ("make a method async", r"(?m)^  (_?\w+\([^()]*\)[^{};=]*\{)$", "  async $1"),
    ("end a callback early", r"(?m)\) => \{$", "$0 throw new Error();"),
    ("negate a callback", r"(?m)\) => (\w)", ") => !$1"),
    ("drop an export", r"(?m)^( *)export ((?:function|const|class) )", "$1$2"),
    ("shadow a global", r"(?m)^(?:export )?function ", "const Map = 0, Set = 0;\n$0"),
    ("shadow one global", r"(?m)^(?:export )?const ", "function Symbol() {}\n$0"),
    ("add a parameter", r"(?m)^((?:export )?function \w+\()", "${1}added: 0, "),
    ("change a pattern", r"(?m)^const \w+ =\s+/\^?", "${0}x"),
    ("change a type", r": string\b", ": number"),
    ("add to an enum", r"enum \w+ \{", "$0 ADDED,"),
    ("declare a name twice", r"(?m)^ +const (\w+) = ", "let $1; $0"),
];

const LANGUAGES: [(&[&str], &[Rule]); 3] =
    [(&[".java"], JAVA), (&[".ts"], TYPESCRIPT), (&[".cc", ".cpp", ".h", ".h.in"], CPP)];

pub struct Shape {
    pub name: &'static str,
    pub endings: &'static [&'static str],
    pattern: Regex,
    replacement: &'static str,
}

pub static SHAPES: LazyLock<Vec<Shape>> = LazyLock::new(|| {
    let of_language = |(endings, rules): (_, &[Rule])| {
        let shape = |&(name, pattern, replacement): &Rule| {
            let pattern = Regex::new(pattern).expect("the patterns are tested");
            Shape { name, endings, pattern, replacement }
        };
        Vec::from_iter(rules.iter().map(shape))
    };
    LANGUAGES.into_iter().flat_map(of_language).collect()
});

impl Shape {
    pub fn is_for(&self, path: &str) -> bool {
        self.endings.iter().any(|ending| path.ends_with(ending))
    }

    /// Gives where it has edited, and the new text.
    pub fn apply(&self, text: &str, random: &mut Rng) -> Option<(usize, String)> {
        let found = random.choice(Vec::from_iter(self.pattern.captures_iter(text)))?;
        let range = found.get_match().range();
        let mut edited = String::from(&text[..range.start]);
        found.expand(self.replacement, &mut edited);
        Some((range.start, edited + &text[range.end..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overload_stands_before_its_method() {
        let shape = SHAPES.iter().find(|it| it.name == "overload for a string").unwrap();
        let text = "{\n    public void print(final Object it) throws E {\n";
        let added = "    public void print(final String it) throws E { throw new IllegalStateException(); }";
        let expected = text.replacen('\n', &format!("\n{added}\n"), 1);
        assert_eq!(shape.apply(text, &mut Rng::with_seed(1)), Some((2, expected)));
    }
}
