//! Which files are only for people to read.

use bstr::ByteSlice;

use crate::fingerprint::name_matches;
use crate::project::split_path;

const NOTICES: &[u8] = b"readme|license|licence|copying|authors|contributors|changelog|changes|news|notice|contributing";

/// For a stored path. Markup elsewhere than at the top or among the docs may be a program's data.
pub fn is_prose(path: &[u8]) -> bool {
    let path = path.to_ascii_lowercase();
    let (folder, name) = split_path(&path);
    let (stem, extension) = name.rsplit_once_str(".").unwrap_or((name, b""));
    let is_markup = name_matches(extension, Some(b"md|markdown|rst|adoc"));
    let is_notice = name_matches(stem.split_str("-").next().unwrap_or(stem), Some(NOTICES));
    let is_docs = folder == b"." || folder.split_str("/").any(|it| matches!(it, b"doc" | b"docs"));
    let is_plain =
        matches!(extension, b"" | b"txt") && (is_docs || matches!(stem, b"readme" | b"license"));
    is_markup && is_docs || is_notice && (is_markup || is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_for_people_is_prose() {
        for path in
            ["README.md", "docs/api/index.rst", "LICENSE-MIT", "server/Readme.txt", "NOTES.md"]
        {
            assert!(is_prose(path.as_bytes()), "{path}");
        }
        for path in [
            "requirements.txt",
            "docs/conf.py",
            "site/pages/home.md",
            "app/changes.txt",
            "news.py",
            "license.json",
        ] {
            assert!(!is_prose(path.as_bytes()), "{path}");
        }
    }
}
