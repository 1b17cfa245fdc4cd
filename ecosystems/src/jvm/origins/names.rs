//! The names in a Java source file.
//!
//! This needs only tokens. A parser would be several times slower, on every source in every run,
//! and would have to guess at syntax that is newer than its grammar.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use bstr::{BString, ByteSlice};
use logos::Logos;
use regex::bytes::{Captures, Regex};

/// An escaped backslash starts no Unicode escape.
const UNICODE_ESCAPE: &str = r"\\\\|\\u+([[:xdigit:]]{4})";

/// Any other byte is a sign, and a token of its own.
#[derive(Logos, PartialEq)]
#[logos(utf8 = false)]
#[logos(skip br"[ \t\r\n\x0c]+")]
#[logos(skip(br"//[^\r\n]*", allow_greedy = true))]
#[logos(skip br"/\*([^*]|\*+[^*/])*\**/?")]
enum Token {
    #[regex(br#""""("{0,2}([^"\\]|\\(?s:.)))*"{0,3}"#)]
    #[regex(br#""([^"\\]|\\(?s:.))*"?"#)]
    #[regex(br"'([^'\\]|\\(?s:.))*'?")]
    Literal,
    #[regex(br"[\w$\x80-\xff]+")]
    Word,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Names {
    pub package: Vec<BString>,
    /// The top-level types that it declares.
    pub types: Vec<BString>,
    /// Every word outside comments and literals.
    pub words: BTreeSet<BString>,
}

/// The compiler replaces `\u0041` before all else, even in a comment.
fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| Regex::new(UNICODE_ESCAPE).expect("valid"));
    ESCAPES.replace_all(text, |escape: &Captures| {
        let code = escape.get(1).map(|digits| digits.as_bytes().to_str_lossy());
        let letter = code.and_then(|code| char::from_u32(u32::from_str_radix(&code, 16).ok()?));
        letter.map_or_else(|| escape[0].to_vec(), |letter| letter.to_string().into())
    })
}

impl Names {
    pub fn of(source: &[u8]) -> Self {
        let text = unescape(source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source));
        let (mut names, mut depth, mut in_package) = (Self::default(), 0, false);
        let mut earlier: [&[u8]; 2] = [b"", b""];
        for (kind, span) in Token::lexer(&text).spanned() {
            let token = &text[span];
            match token {
                b"{" | b"(" => depth += 1,
                b"}" | b")" => depth -= 1,
                b";" => in_package = false,
                b"package" => in_package = true,
                _ if kind == Ok(Token::Word) => {
                    let declares =
                        matches!(earlier[1], b"class" | b"interface" | b"enum" | b"record");
                    if in_package {
                        names.package.push(token.into());
                    } else if declares && depth == 0 && earlier[0] != b"." {
                        names.types.push(token.into());
                    }
                    if !names.words.contains(token.as_bstr()) {
                        names.words.insert(token.into());
                    }
                }
                _ => {}
            }
            earlier = [earlier[1], token];
        }
        names
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// Comments and literals that hold a brace, a quote or the start of a comment.
    const DISGUISES: [&str; 8] = [
        "// \" { Hidden\n",
        "/* ' { // Hidden */",
        "/*/ Hidden */",
        r#""{ /* \" Hidden \\""#,
        r"'\''",
        "'\"'",
        "\"\"\"\n { \" \\\"\"\" Hidden \"\"\"",
        r#""\\u0022 Hidden""#,
    ];

    #[test]
    fn a_source_need_not_be_utf8() {
        let names = Names::of(b"/* \xe9 A */ class Caf\xe9 { \"\xff B\" '\xe9' } // \xe9 C");
        assert_eq!(names.types, [b"Caf\xe9".as_slice()]);
        assert_eq!(names.words.len(), 2);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() })]

        #[test]
        fn comments_and_literals_hide_their_own_words_and_no_others(
            noise in prop::collection::vec(prop::sample::select(&DISGUISES[..]), 0..6),
        ) {
            let noise = noise.join(" ");
            let source = format!(
                "\u{feff}package a . b; import x.record.Y; @Run(Z.class) class One {{ {noise} \
                 class Inner {{}} // \\u000a Lim\\uu0069ts \n }} record Two() {{}} @interface Drei {{}}"
            );
            let names = Names::of(source.as_bytes());
            prop_assert_eq!(names.package, ["a", "b"]);
            prop_assert_eq!(names.types, ["One", "Two", "Drei"]);
            let has = |word: &str| names.words.contains(word.as_bytes().as_bstr());
            prop_assert_eq!(["Y", "Z", "Limits", "Hidden"].map(has), [true, true, true, false]);
        }

        #[test]
        fn any_text_has_only_its_own_words(text in r#"[ab"'/*\n{}\\ ]{0,40}"#) {
            let names = Names::of(text.as_bytes());
            prop_assert!(names.words.iter().all(|word| text.as_bytes().contains_str(word)));
        }
    }
}
