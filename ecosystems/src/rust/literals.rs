//! The files that Rust code names in its strings. A build script or a macro may read one and not
//! tell cargo.

use std::path::{Path, PathBuf};

use rtrace_collector::{Checkout, Inputs};

use crate::shared::globs::{Glob, is_pattern};
use crate::shared::paths::{has_name, join, text_of};

/// These read no file as they expand.
const PLAIN: &[u8] = b"assert*|debug_assert*|print*|eprint*|format*|write*|panic|vec|matches|todo|\
unreachable|unimplemented|cfg*|env|option_env|doc|path|serde|arg|command|error|should_panic|json";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The code runs during the build.
    AllStrings,
    /// The arguments of macros and attributes.
    Macros,
    /// Only a source that `include_str!` or `include_bytes!` takes as data.
    Includes,
}

/// Each string, with the name of the macro or attribute that it seems to be given to.
fn strings(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let lines = text.match_indices('\n').map(|(at, _)| at + 1);
    let starts =
        [0].into_iter().chain(lines).filter(|at| !text[*at..].trim_start().starts_with("//"));
    starts.flat_map(move |start| {
        let line = text[start..].lines().next().unwrap_or_default();
        let quotes = Vec::from_iter(line.match_indices('"').map(|(at, _)| start + at));
        // Any two quotes in a row may be a pair, since escapes are not followed.
        let pairs = Vec::from_iter(quotes.windows(2).map(|pair| (pair[0], pair[1])));
        pairs.into_iter().map(|(from, to)| (&text[from + 1..to], taker(&text[..from])))
    })
}

fn taker(before: &str) -> Option<&str> {
    let is_break = |sign: char| !sign.is_alphanumeric() && sign != '_';
    let statement = before.rsplit([';', ']', '}', ')']).next()?;
    let attribute = statement.split_once("#[").and_then(|(_, rest)| rest.split(is_break).next());
    attribute
        .or_else(|| statement.rsplit_once('!')?.0.rsplit(is_break).next())
        .filter(|it| !it.is_empty())
}

pub fn add(
    checkout: &Checkout,
    package: &Path,
    sources: &[PathBuf],
    reach: Reach,
    inputs: &mut Inputs,
) {
    for source in sources.iter().filter(|it| has_name(it, b"*.rs")) {
        let (text, beside) =
            (text_of(source).unwrap_or_default(), source.parent().unwrap_or(package));
        // sqlx's macro has a default.
        let implied = text.contains("migrate!()").then_some(("migrations", Some("migrate")));
        for (string, taker) in strings(&text).chain(implied) {
            let is_read = match (reach, taker) {
                (_, Some("include_str" | "include_bytes")) => string.ends_with(".rs"),
                (Reach::AllStrings, _) => true,
                (Reach::Macros, Some(name)) => !has_name(name.as_ref(), PLAIN) && name != "include",
                _ => false,
            };
            let name = string.trim_start_matches("$CARGO_MANIFEST_DIR").trim_start_matches("{}");
            let name = name.trim_start_matches('/').replace("{}", "*");
            if !is_read || !name.contains(char::is_alphanumeric) || name.contains([' ', '\\', ':'])
            {
                continue;
            }
            // A bare word would match a folder of the root by chance.
            let top = name.contains('/').then(|| checkout.root());
            for folder in [package, beside].into_iter().chain(top) {
                let found = match is_pattern(&name) && name.contains('/') {
                    true => {
                        Glob { folder, pattern: &name, is_deep: false }.expand(checkout, inputs)
                    }
                    false => vec![join(folder, &name)],
                };
                let is_data = |path: &PathBuf| !package.starts_with(path) && checkout.owns(path);
                for path in found.into_iter().filter(is_data) {
                    inputs.suspects.extend(checkout.files_below(&path).cloned());
                    inputs.list_tree(checkout, &path);
                }
            }
        }
    }
}
