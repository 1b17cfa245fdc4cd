//! Reads a list of changed paths as git prints it, or as people paste it.

use bstr::{BString, ByteSlice};

/// One entry of a list.
pub struct Entry {
    /// As it stands, which is what it means if a file has that name.
    pub text: BString,
    /// The paths that it names if it is a line of git's, or has spaces or backslashes to spare.
    pub paths: Vec<BString>,
}

/// The entries have NUL, LF or CRLF between them.
pub fn parse_path_list(list: &[u8]) -> Vec<Entry> {
    let (encoding, start) = encoding_rs::Encoding::for_bom(list).unwrap_or((encoding_rs::UTF_8, 0));
    let decoded = (encoding != encoding_rs::UTF_8).then(|| encoding.decode(list).0);
    let list = decoded.as_ref().map_or(&list[start..], |text| text.as_bytes());
    let separator = if list.contains(&0) { "\0" } else { "\n" };
    let lines = list.split_str(separator).map(|line| match separator {
        "\n" => line.strip_suffix(b"\r").unwrap_or(line),
        _ => line,
    });
    let entry = |line: &[u8]| Entry { text: unquote(line), paths: paths_in(line.trim_ascii()) };
    lines.filter(|line| !line.trim_ascii().is_empty()).map(entry).collect()
}

fn is_status(word: &[u8]) -> bool {
    let letters = word.trim_end_with(|it| it.is_ascii_digit());
    (1..=2).contains(&letters.len()) && letters.iter().all(|it| b"MADRCTU?!".contains(it))
}

fn paths_in(line: &[u8]) -> Vec<BString> {
    let fields = Vec::from_iter(line.split_str("\t"));
    let is_count = |field: &[u8]| field == b"-" || field.iter().all(u8::is_ascii_digit);
    let (first, rest) = line.split_once_str(" ").unwrap_or((line, b""));
    let labelled = [
        "modified:",
        "new file:",
        "deleted:",
        "renamed:",
        "copied:",
        "typechange:",
        "both modified:",
    ];
    let named: Vec<&[u8]> = match fields[..] {
        // --name-status, --raw and --numstat.
        [status, _, ..] if is_status(status) || status.starts_with(b":") => fields[1..].into(),
        [added, removed, path] if is_count(added) && is_count(removed) => vec![path],
        // With -z, a status stands alone.
        _ if is_status(line) => Vec::new(),
        // git status, in its short form and its long one, and a list with bullets.
        _ if is_status(first) || matches!(first, b"-" | b"*") => vec![rest],
        _ => match labelled.iter().find_map(|label| line.strip_prefix(label.as_bytes())) {
            Some(rest) => vec![rest],
            // --stat.
            None => vec![line.rsplit_once_str(" | ").map_or(line, |(path, _)| path)],
        },
    };
    let both_names = named.into_iter().flat_map(|text| renamed(text.trim_ascii()));
    let plain = |path: Vec<u8>| match path.as_slice() {
        [b'"', ..] => unquote(&path),
        [b'\'', inner @ .., b'\''] | [b'`', inner @ .., b'`'] => inner.into(),
        _ => path.replace("\\", "/").into(),
    };
    both_names.map(plain).collect()
}

/// Both names of `a -> b`, `a => b` or `src/{a => b}/c`.
fn renamed(text: &[u8]) -> Vec<Vec<u8>> {
    let Some((old, new)) = text.split_once_str(" -> ").or(text.split_once_str(" => ")) else {
        return vec![text.into()];
    };
    let ((start, old), (new, end)) = match (old.rsplit_once_str("{"), new.split_once_str("}")) {
        (Some(before), Some(after)) => (before, after),
        _ => ((b"".as_slice(), old), (new, b"".as_slice())),
    };
    [old, new].map(|name| [start, name, end].concat().replace("//", "/")).into()
}

/// Git puts an unusual path in quotes, with C's escapes.
fn unquote(line: &[u8]) -> BString {
    let [b'"', inner @ .., b'"'] = line else { return line.into() };
    let (mut path, mut rest) = (Vec::new(), inner);
    while !rest.is_empty() {
        let (byte, after) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after)
            }
            [b'\\', letter, after @ ..] => {
                (b"abtnvfr".find_byte(*letter).map_or(*letter, |at| 7 + at as u8), after)
            }
            _ => (rest[0], &rest[1..]),
        };
        path.push(byte);
        rest = after;
    }
    path.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(list: impl AsRef<[u8]>) -> Vec<BString> {
        parse_path_list(list.as_ref()).into_iter().flat_map(|entry| entry.paths).collect()
    }

    #[test]
    fn a_list_reads_the_same_however_it_was_made_and_saved() {
        for list in [
            "d/a b\né\n",
            "\u{feff}d/a b\r\n\r\né\r",
            "d/a b\0é\0",
            "\"d/a b\"\n  \n\"\\303\\251\"",
            "  d\\a b \n- `é`",
            "M\td/a b\nD\t\"\\303\\251\"\n",
            "R100\td/a b\té\n",
            "R087\0d/a b\0é\0",
            " M \"d/a b\"\n?? é\n",
            "R  \"d/a b\" -> é\n",
            "\tmodified:   d/a b\n\tnew file:   é\n",
            "3\t1\td/a b\n-\t-\té\n",
            " d/a b | 3 ++-\n é | Bin 1 -> 2 bytes\n",
            ":100644 100644 bcd1234 0123456 M\td/a b\né",
        ] {
            assert_eq!(paths(list), ["d/a b", "é"], "{list:?}");
        }
        let utf16 = "\u{feff}d/a b\r\né\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        assert_eq!(paths(Vec::from_iter(utf16)), ["d/a b", "é"]);
        assert_eq!(paths("1\t1\tsrc/{a => }/c"), ["src/a/c", "src/c"]);
        assert_eq!(paths(br#""a\n\"\\""#), ["a\n\"\\"]);
    }
}
