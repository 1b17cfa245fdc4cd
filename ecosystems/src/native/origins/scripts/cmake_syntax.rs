//! Splits a CMake script into its calls.

use crate::shared::globs::UNKNOWN;

/// The text after a bracket argument such as `[=[ … ]=]`, if one starts here.
fn past_brackets(text: &str) -> Option<&str> {
    let inner = text.strip_prefix('[')?.trim_start_matches('=');
    let end = format!("]{}]", "=".repeat(text.len() - inner.len() - 1));
    Some(inner.strip_prefix('[')?.split_once(&end)?.1)
}

/// Each call's name, in lower case, and its words.
pub fn calls(text: &str) -> Vec<(String, Vec<String>)> {
    let (mut calls, mut rest, mut depth) = (Vec::<(String, Vec<String>)>::new(), text, 0);
    while let Some(sign) = rest.chars().next() {
        let after = &rest[sign.len_utf8()..];
        let mut is_escaped = false;
        let mut ends = |next: char| {
            let was_escaped = std::mem::replace(&mut is_escaped, false);
            is_escaped = !was_escaped && next == '\\';
            !was_escaped
                && if sign == '"' {
                    next == '"'
                } else {
                    next.is_whitespace() || "()".contains(next)
                }
        };
        let word;
        (word, rest) = match sign {
            '#' => {
                (None, past_brackets(after).unwrap_or(after.split_once('\n').unwrap_or_default().1))
            }
            '(' | ')' => {
                depth += if sign == '(' { 1 } else { -1 };
                (None, after)
            }
            '"' => {
                after.split_once(&mut ends).map_or((None, ""), |(word, rest)| (Some(word), rest))
            }
            _ if sign.is_whitespace() => (None, after),
            _ if let Some(rest) = past_brackets(rest) => (Some(UNKNOWN), rest),
            _ => {
                let (word, rest) = rest.split_at(rest.find(&mut ends).unwrap_or(rest.len()));
                (Some(word), rest)
            }
        };
        match (word, calls.last_mut()) {
            (Some(word), Some((_, words))) if depth > 0 => {
                words.extend(word.split(';').map(String::from))
            }
            (Some(word), _) => calls.push((word.to_lowercase(), Vec::new())),
            (None, _) => {}
        }
    }
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_quotes_and_brackets_are_read() {
        let text = "#[[ file(A)\n]] FILE (GLOB x # y\n \"a \\\" (b\" c;d [=[ ) ]=])\nif((A) OR B)";
        let found =
            calls(text).into_iter().map(|(name, words)| format!("{name}:{}", words.join(",")));
        assert_eq!(Vec::from_iter(found), ["file:GLOB,x,a \\\" (b,c,d,\u{1}", "if:A,OR,B"]);
    }
}
