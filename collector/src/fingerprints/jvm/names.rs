//! The names in a Java source file.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Names {
    pub package: Vec<BString>,
    /// The top-level types that it declares.
    pub types: Vec<BString>,
    /// Every word outside comments and literals.
    pub words: BTreeSet<BString>,
}

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The compiler replaces `\u0041` before all else, even in a comment.
fn unescape(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    while let Some((before, after)) = text.split_once_str("\\") {
        plain.extend(before);
        let marks = after.iter().take_while(|byte| **byte == b'u').count();
        let digits = after.get(marks..marks + 4).filter(|_| marks > 0);
        let code = digits.and_then(|digits| u32::from_str_radix(digits.to_str().ok()?, 16).ok());
        let used = match code.and_then(char::from_u32) {
            Some(letter) => {
                plain.extend(letter.encode_utf8(&mut [0; 4]).as_bytes());
                marks + 4
            }
            None => {
                let kept = usize::from(after.starts_with(b"\\"));
                plain.extend(&b"\\\\"[..=kept]);
                kept
            }
        };
        text = &after[used..];
    }
    [plain.as_slice(), text].concat()
}

/// The length of the comment, literal, word or sign that the text starts with.
fn token_length(text: &[u8]) -> usize {
    let quoted = |quote: &[u8]| {
        let mut at = quote.len();
        while at < text.len() && !text[at..].starts_with(quote) {
            at += if text[at] == b'\\' { 2 } else { 1 };
        }
        at + quote.len()
    };
    let length = match text {
        [b'/', b'/', ..] => text.find_byteset("\r\n").unwrap_or(text.len()),
        [b'/', b'*', rest @ ..] => rest.find("*/").map_or(text.len(), |end| end + 4),
        [b'"', b'"', b'"', ..] => quoted(b"\"\"\""),
        [b'"' | b'\'', ..] => quoted(&text[..1]),
        _ => text.iter().take_while(|byte| is_letter(byte)).count(),
    };
    length.clamp(1, text.len())
}

impl Names {
    pub fn of(source: &[u8]) -> Self {
        let text = unescape(source);
        let mut rest = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text);
        let (mut names, mut depth, mut in_package) = (Self::default(), 0, false);
        let mut earlier: [&[u8]; 2] = [b"", b""];
        while !rest.is_empty() {
            let token;
            (token, rest) = rest.split_at(token_length(rest));
            match token {
                [b'/', b'/' | b'*', ..] | [b' ' | b'\t' | b'\n' | b'\r' | b'\x0c'] => continue,
                b"{" | b"(" => depth += 1,
                b"}" | b")" => depth -= 1,
                b";" => in_package = false,
                b"package" => in_package = true,
                [first, ..] if is_letter(first) => {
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
