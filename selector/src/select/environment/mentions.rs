//! Whether a file could read an environment variable.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use aho_corasick::AhoCorasick;
use bstr::{BStr, ByteSlice};
use regex::bytes::{Regex, RegexBuilder};
use rtrace_model::AllConventions;

/// Files are searched a piece at a time. No name is longer than the overlap.
const PIECE: usize = 8 << 20;
const OVERLAP: usize = 1024;
/// A larger archive, or an entry that unpacks to more, counts as naming every variable.
const ARCHIVE_LIMIT: u64 = 512 << 20;

/// What stands around a name in a file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Text,
    /// A linker may store one string as the end of another.
    Ended,
    /// Strings follow each other with nothing between them.
    Packed,
}

pub struct Search {
    /// For each name, whether it is one of a job's own. Only the project's text is searched for those.
    is_of_job: Vec<bool>,
    exact: AhoCorasick,
    /// For each name, the other ways in which a project's code may spell it.
    spellings: Vec<Option<Regex>>,
    /// For code that reads a variable whose name it does not spell out, or all of them.
    any_variable: Option<Regex>,
    conventions: AllConventions,
}

fn regex(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).unicode(false).build().ok()
}

/// A library may make `SHOP_DB_URL` of `shop.db-url` or `shopDbUrl`, or of the prefix `SHOP`.
fn spellings(name: &[u8], is_of_job: bool) -> String {
    let words = Vec::from_iter(name.split_str("_").map(|word| regex::escape(&word.to_str_lossy())));
    let mut all =
        Vec::from_iter((!is_of_job).then(|| format!(r"(?i:\b{}\b)", words.join("[_.-]?"))));
    for at in 1..words.len() {
        let (start, end) = (words[..at].join("_"), words[at..].join("_"));
        all.push(format!(r#"\b{start}_([${{%]|["']\s*[+.])"#));
        // Scripts pass a job's variables on by prefix, and the end of one is as common as `_ID`.
        if !is_of_job {
            all.push(format!(r#"\b{start}_["'*]|\^{start}_|["'s]_{end}["']|\}}_{end}\b"#));
            all.push(format!(r#"(?i:(prefix|env).{{0,40}}["']{start}_?["'])"#));
        }
    }
    all.join("|")
}

impl Search {
    pub fn new(names: &[(&BStr, bool)], conventions: AllConventions) -> Self {
        let computed =
            conventions.each().map(|it| it.computed_variables).filter(|it| !it.is_empty());
        let is_of_job = Vec::from_iter(names.iter().map(|(_, is_of_job)| *is_of_job));
        let spelled = |(name, is_of_job): &(&BStr, bool)| {
            Some(spellings(name, *is_of_job)).filter(|it| !it.is_empty()).and_then(|it| regex(&it))
        };
        Self {
            exact: AhoCorasick::new(names.iter().map(|(name, _)| name))
                .expect("an environment is small"),
            spellings: names.iter().map(spelled).collect(),
            any_variable: is_of_job.contains(&false).then(|| {
                regex(&format!("(?mx){}", Vec::from_iter(computed).join("|")))
                    .expect("the pattern is valid")
            }),
            is_of_job,
            conventions,
        }
    }

    /// The positions of the names that the file could read. `is_own` says that it is the project's.
    pub fn in_file(&self, path: &Path, is_own: bool, is_program: bool) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let is_searched = match path.metadata() {
            Ok(file) => !file.is_file() || self.read(path, is_own, &mut found).is_some(),
            // An origin leads to the project's sources, but not to those of the packages in a program.
            Err(_) => !is_program,
        };
        found.extend(self.ordinary().filter(|_| !is_searched));
        found
    }

    pub fn in_script(&self, text: &[u8]) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        self.in_bytes(text, Form::Text, true, &mut found);
        found
    }

    fn ordinary(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.is_of_job.len()).filter(|name| !self.is_of_job[*name])
    }

    fn read(&self, path: &Path, is_own: bool, found: &mut BTreeSet<usize>) -> Option<()> {
        let file =
            std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        let mut bytes = Vec::new();
        (&file).take(PIECE as u64).read_to_end(&mut bytes).ok()?;
        if bytes.starts_with(b"PK\x03\x04") && self.any_variable.is_some() {
            (&file).take(ARCHIVE_LIMIT).read_to_end(&mut bytes).ok()?;
            return self.in_archive(&bytes, found);
        }
        let is_text = !bytes[..bytes.len().min(8000)].contains(&0);
        let form = if is_text { Form::Text } else { Form::Packed };
        // In most of the machine's programs, each string ends with NUL.
        let (mut as_ended, mut has_ends) =
            (BTreeSet::new(), !is_own && bytes.starts_with(b"\x7fELF"));
        while is_own || self.any_variable.is_some() {
            self.in_bytes(&bytes, form, is_own, found);
            let mut signs = self.conventions.each().flat_map(|it| it.signs_of_packed_strings);
            has_ends &= !signs.any(|sign| bytes.contains_str(sign));
            if has_ends {
                self.in_bytes(&bytes, Form::Ended, is_own, &mut as_ended);
            }
            if bytes.len() < PIECE {
                break;
            }
            bytes.drain(..bytes.len() - OVERLAP);
            (&file).take((PIECE - OVERLAP) as u64).read_to_end(&mut bytes).ok()?;
        }
        if has_ends {
            *found = as_ended;
        }
        Some(())
    }

    fn in_archive(&self, bytes: &[u8], found: &mut BTreeSet<usize>) -> Option<()> {
        let archive = rawzip::ZipArchive::from_slice(bytes).ok()?;
        let (mut entries, mut unpacked) = (archive.entries(), Vec::new());
        while let Some(entry) = entries.next_entry().ok()? {
            let packed = archive.get_entry(entry.wayfinder()).ok()?;
            unpacked.clear();
            let reader: &mut dyn Read = match entry.compression_method() {
                method if method == rawzip::CompressionMethod::STORE => &mut packed.data(),
                _ => &mut flate2::bufread::DeflateDecoder::new(packed.data()),
            };
            reader
                .take(ARCHIVE_LIMIT)
                .read_to_end(&mut unpacked)
                .ok()
                .filter(|size| (*size as u64) < ARCHIVE_LIMIT)?;
            self.in_bytes(&unpacked, Form::Packed, false, found);
        }
        Some(())
    }

    fn in_bytes(&self, bytes: &[u8], form: Form, is_own: bool, found: &mut BTreeSet<usize>) {
        let is_text = form == Form::Text;
        let is_in_name = |at: Option<usize>| {
            at.and_then(|at| bytes.get(at))
                .is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        };
        for hit in self.exact.find_overlapping_iter(bytes) {
            let name = hit.pattern().as_usize();
            let is_whole = match form {
                Form::Text => {
                    !is_in_name(hit.start().checked_sub(1)) && !is_in_name(Some(hit.end()))
                }
                Form::Ended => !is_in_name(Some(hit.end())),
                Form::Packed => true,
            };
            let is_distinct = is_text || bytes[hit.range()].contains(&b'_');
            if is_whole && (is_own && is_distinct || !self.is_of_job[name]) {
                found.insert(name);
            }
        }
        if is_text && is_own {
            let is_spelled =
                |name: &usize| self.spellings[*name].as_ref().is_some_and(|it| it.is_match(bytes));
            found.extend((0..self.spellings.len()).filter(is_spelled));
            if self.any_variable.as_ref().is_some_and(|any| any.is_match(bytes)) {
                found.extend(self.ordinary());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reads(name: &str, is_of_job: bool, text: &str) -> bool {
        !Search::new(&[(name.into(), is_of_job)], rtrace_ecosystems::conventions())
            .in_script(text.as_bytes())
            .is_empty()
    }

    #[test]
    fn a_name_counts_however_the_code_comes_by_it() {
        for text in [
            r#"test "$SHOP_DB_URL" = x"#,
            r#"format!("SHOP_{}", key)"#,
            r#"url=$(printenv "${app}_DB_URL")"#,
            "env | grep ^SHOP_",
            "shop.db-url: none",
            "settings.shopDbUrl",
            r#"Environment::with_prefix("SHOP")"#,
            "char *value = getenv(name);",
            r#"os.Getenv("A" + key)"#,
            "for key in os.environ:",
            "process.env[key]",
            "for (key, _) in std::env::vars() {}",
            "echo ${!name}",
            "awk 'BEGIN { for (k in ENVIRON) print k }'",
            "env | sort > now",
        ] {
            assert!(reads("SHOP_DB_URL", false, text), "{text}");
        }
    }

    #[test]
    fn other_names_do_not_count() {
        for text in [
            "$SHOP_DB_URLS $OLD_SHOP_DB_URL $SHOP_CURRENCY",
            r#"name = "shop""#,
            r#"getenv("HOME"); os.environ["TZ"]; process.env['A']"#,
            "#!/usr/bin/env bash\nenv A=1 ./check",
            "def check(env):\n    return run(env)",
        ] {
            assert!(!reads("SHOP_DB_URL", false, text), "{text}");
        }
    }

    #[test]
    fn a_variable_of_the_job_counts_only_where_it_is_named() {
        assert!(reads("GITHUB_RUN_ID", true, "report-$GITHUB_RUN_ID.xml"));
        assert!(!reads("GITHUB_RUN_ID", true, "getenv(name); github.run_id; passenv = GITHUB_*"));
    }
}
