//! What a secret looks like: by its name, by its place in a URL or a command, or by its own shape.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

/// A name that holds one of these is a secret's.
const SECRET_PARTS: [&str; 6] =
    ["password", "passwd", "passphrase", "secret", "credential", "apikey"];
/// So is one that ends with one of these words.
const SECRET_WORDS: &str =
    "pwd pw token key auth authorization cookie salt pin pat creds signature sig";

fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}

/// The lower-case last word of a name such as `DB_PASS`, `db.pass` or `dbPass`.
pub fn last_word(name: &[u8]) -> Vec<u8> {
    let name = name.trim_end_with(|it| !it.is_ascii_alphabetic());
    let starts_word = |at: &usize| {
        !name[at - 1].is_ascii_alphabetic()
            || name[at - 1].is_ascii_lowercase() && name[*at].is_ascii_uppercase()
    };
    name[(1..name.len()).rfind(starts_word).unwrap_or(0)..].to_ascii_lowercase()
}

pub fn is_one_of(words: &str, word: &[u8]) -> bool {
    words.split_whitespace().any(|known| known.as_bytes() == word)
}

pub fn is_secret_name(name: &[u8]) -> bool {
    let lower = name.to_ascii_lowercase();
    name != b"PWD"
        && (SECRET_PARTS.iter().any(|part| lower.contains_str(part))
            || lower.ends_with(b"token")
            || lower.ends_with(b"pass")
                && !lower.ends_with(b"bypass")
                && !lower.ends_with(b"compass")
            || is_one_of(SECRET_WORDS, &last_word(name)))
}

/// Whether it is no secret under any name: a switch, a reference to a variable, or a file.
pub fn is_trivial(value: &[u8]) -> bool {
    let is_file = || {
        let path = std::path::Path::new(std::ffi::OsStr::from_bytes(value));
        value.contains(&b'/')
            && (path.exists()
                || path.parent().is_some_and(|it| it.is_dir() && it.parent().is_some()))
    };
    let is_reference = matches!(value, [b'$', b'{' | b'(', ..])
        || matches!(value, [b'$', name @ ..] if name.iter().all(|it| it.is_ascii_uppercase() || *it == b'_'));
    value.len() < 3
        || is_one_of("true false yes off none null auto ***", &value.to_ascii_lowercase())
        || is_reference
        || is_file()
}

/// Letters and digits, mixed as no name or version mixes them.
pub fn is_random(text: &[u8]) -> bool {
    let is_mixed = |piece: &[u8]| {
        let turns =
            piece.windows(2).filter(|it| it[0].is_ascii_digit() && it[1].is_ascii_alphabetic());
        piece.len() >= 8 && turns.count() >= 2
    };
    let kinds: [fn(&u8) -> bool; 4] =
        [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit, |it| {
            b"!@#%^".contains(it)
        }];
    text.split(|it| !it.is_ascii_alphanumeric()).any(is_mixed)
        || text.len() >= 8
            && kinds.iter().all(|is_kind| text.iter().any(is_kind))
            && text.find_byteset(":.").is_none()
}

/// The secrets that their place in the text gives away.
pub fn passwords_in(text: &[u8]) -> Vec<Range<usize>> {
    static PLACED: LazyLock<[Regex; 8]> = LazyLock::new(|| {
        [
            r"://[^/\s:\x00]*:([^\s\x00]+)@",
            r"://([^/\s:@\x00]{16,})@",
            r"(?:^|[\s=\x00])[\w.-]+:([^\s/\x00][^\s\x00]*)@[\w(\[]",
            r"(?:^|[\s=\x00])\w+/([^\s/@\x00]+)@[\w.-]+[:/]",
            r"(?:^|\s)-u\S*\s+(?:\S+\s+)*?-p([^\s\x00]+)",
            r"(?:Bearer|Basic) ([^\s'\x22\x00]+)",
            r"[\s\x00](?:-u|--user)[\s=\x00][^\s:\x00]+:([^\s\x00]+)",
            r"(?:mysql|mariadb)[^;&|]*?[\s\x00]-p([^\s\x00]+)",
        ]
        .map(regex)
    });
    let mut found = Vec::new();
    // Most texts need no pattern to be compiled.
    if text.contains(&b'@')
        || ["Bearer ", "Basic ", "-u", "mysql", "mariadb"].iter().any(|it| text.contains_str(it))
    {
        let all = PLACED.iter().flat_map(|pattern| pattern.captures_iter(text));
        found.extend(all.filter_map(|it| Some(it.get(1)?.range())));
    }
    found.extend(named_values(text));
    found.extend(after_p(text));
    found.retain(|secret| !is_trivial(&text[secret.clone()]));
    found
}

/// `-p` is as often a port, plugin or package, so it takes letters with a digit or a sign to count.
fn after_p(text: &[u8]) -> Vec<Range<usize>> {
    let flags = text.find_iter("-p").filter(|at| *at > 0 && b"\0 ".contains(&text[at - 1]));
    let values = flags.filter(|_| !text.contains_str("cargo")).map(|at| {
        let from = at + 2 + usize::from(matches!(text.get(at + 2), Some(0 | b' ')));
        from..text[from..].find_byteset("\0 ").map_or(text.len(), |end| from + end)
    });
    let is_password = |value: &[u8]| {
        value.len() >= 6
            && value.find_byteset(":_-./,=").is_none()
            && value.iter().any(u8::is_ascii_alphabetic)
            && !value.iter().all(u8::is_ascii_alphabetic)
    };
    values.filter(|value| is_password(&text[value.clone()])).collect()
}

/// The values of `NAME=VALUE`, `"NAME": "VALUE"` and `--NAME VALUE`, where the name is a secret's.
fn named_values(text: &[u8]) -> Vec<Range<usize>> {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let (mut found, mut start) = (Vec::new(), 0);
    for name in text.chunk_by(|a, b| is_in_name(a) == is_in_name(b)) {
        // After `sh -c`, one word is a whole script.
        let before = text[..start].strip_suffix(b"\0").and_then(|it| it.rsplit_str("\0").next());
        let is_whole_word = start == 0 || before.is_some_and(|it| !matches!(it, [b'-', .., b'c']));
        start += name.len();
        if !is_in_name(&name[0]) || !is_secret_name(name) {
            continue;
        }
        let sign = match text[start..] {
            [b'"', b':', b' ', ..] => 3,
            [b'"', b':', ..] | [b':', b' ', ..] => 2,
            [b'=', ..] => 1,
            [0 | b' ', next, ..] if name[0] == b'-' && next != b'-' => 1,
            // As in `--password -x1y` and `--set db.password x1y`.
            [0, b'-', letter, _, _, ..] if name.ends_with(b"-password") && letter != b'-' => 1,
            [0, ..] if name.ends_with(b".password") => 1,
            _ => continue,
        };
        let rest = &text[start + sign..];
        let (skipped, ends): (usize, &[u8]) = match rest {
            [b'\'', ..] => (1, b"'\0"),
            [b'"', ..] => (1, b"\"\0"),
            _ if rest.starts_with(b"Bearer ") || rest.starts_with(b"Basic ") => continue,
            _ if is_whole_word => (0, b"\0"),
            _ => (0, b"\0 \t\n;&'\""),
        };
        let from = start + sign + skipped;
        found.push(from..text[from..].find_byteset(ends).map_or(text.len(), |at| from + at));
    }
    found
}

/// All secrets in a command, in order and apart. These include the words that merely look random.
pub fn secrets_in(text: &[u8]) -> Vec<Range<usize>> {
    let (mut found, mut start) = (passwords_in(text), 0);
    for word in text.split(|byte| b"\0 \t\n=&;'\"".contains(byte)) {
        let is_path = || word.contains(&b'/') || word.to_path().is_ok_and(|path| path.exists());
        let is_found = || found.iter().any(|it| it.start < start + word.len() && start < it.end);
        if start > 0 && is_random(word) && !is_path() && !is_found() {
            found.push(start..start + word.len());
        }
        start += word.len() + 1;
    }
    found.sort_by_key(|secret| secret.start);
    found.dedup_by(|next, last| {
        let overlaps = next.start <= last.end;
        last.end = if overlaps { last.end.max(next.end) } else { last.end };
        overlaps
    });
    found
}
