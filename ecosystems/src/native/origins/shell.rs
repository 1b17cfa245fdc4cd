//! The words of a build's command lines, and what is known of the programs that they run.

use std::path::Path;

use crate::shared::paths::{has_name, text_of};
use crate::shared::programs::bare_name;

const COMPILERS: &str =
    "cc c++ gcc g++ clang clang++ icx icpx gfortran as ld ld.lld ld.gold ld.bfd";
const LAUNCHERS: &[u8] = b"ccache|sccache|distcc|icecc";
const BINARY_TOOLS: &str = "ar ranlib strip objcopy";
const HOUSEKEEPING: &[u8] = b":|true|rm|mkdir|touch|echo|printf|chmod|ln|cd";
const CMAKE_HOUSEKEEPING: &[u8] = b"rm|remove|remove_directory|make_directory|touch|echo|true|\
create_symlink|cmake_symlink_*|cmake_echo_color|cmake_transform_depfile|cmake_ninja_*";
/// These describe the machine, not the project.
const QUERIES: &[u8] = b"uname|nproc|getconf|pwd|which|command|id|whoami|hostname|lsb_release|\
pkg-config|pkgconf|*-config|echo|dirname|basename|realpath|expr|tr";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    /// Or a linker.
    Compiler,
    /// It takes compiled code from the files that it is given.
    Binary,
    /// It copies the files and folders that it is given.
    Copier,
    /// It reads nothing that could end up in an output.
    Housekeeping,
    Unknown,
}

/// The simple commands of a line. A substitution counts as a command of its own.
pub fn commands(line: &str) -> Vec<Vec<String>> {
    let (mut all, mut word) = (vec![Vec::new()], None::<String>);
    let (mut signs, mut quote) = (line.chars().chain(['\n']).peekable(), None);
    while let Some(sign) = signs.next() {
        let opens = sign == '`' || sign == '$' && signs.peek() == Some(&'(');
        match (quote, sign) {
            (Some(end), _) if sign == end => quote = None,
            (None | Some('"'), '\\') => word.get_or_insert_default().extend(signs.next()),
            (Some('"'), _) if opens => all.push(vec!["eval".into()]),
            (Some(_), _) => word.get_or_insert_default().push(sign),
            (None, '"' | '\'') => {
                quote = Some(sign);
                word.get_or_insert_default();
            }
            (None, _) if opens || " \t\r\n;&|()<>".contains(sign) => {
                all.last_mut().into_iter().for_each(|words| words.extend(word.take()));
                all.extend((!" \t\r<>".contains(sign)).then(Vec::new));
            }
            (None, _) => word.get_or_insert_default().push(sign),
        }
    }
    all.retain(|words| !words.is_empty());
    all
}

fn is_one_of(program: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == bare_name(program))
}

/// A program of the project's own is unknown, whatever its name.
pub fn tool(words: &[String], is_own: &dyn Fn(&str) -> bool) -> Tool {
    let [program, rest @ ..] = words else { return Tool::Housekeeping };
    let is = |word: &str, names| has_name(Path::new(word), names);
    let arguments = Vec::from_iter(rest.iter().map(String::as_str));
    match arguments[..] {
        _ if program.contains('/') && is_own(program) => Tool::Unknown,
        _ if is(program, LAUNCHERS) => tool(rest, is_own),
        _ if is_one_of(program, COMPILERS) => Tool::Compiler,
        _ if is_one_of(program, BINARY_TOOLS) => Tool::Binary,
        _ if is(program, b"cp|cat|install") => Tool::Copier,
        _ if is(program, HOUSEKEEPING) => Tool::Housekeeping,
        ["-E", step, ..] if is(program, b"cmake") && is(step, b"copy*|cat") => Tool::Copier,
        ["-E", step, ..] if is(program, b"cmake") && is(step, CMAKE_HOUSEKEEPING) => {
            Tool::Housekeeping
        }
        [.., "-P", script] | ["-P", script, "--"]
            if is(program, b"cmake") && lists_cases(script) =>
        {
            Tool::Housekeeping
        }
        ["--internal", "symbolextractor", ..] if is(program, b"meson") => Tool::Housekeeping,
        _ => Tool::Unknown,
    }
}

/// GoogleTest, Catch2 and doctest list a program's cases once it is linked. Newer CMake does so
/// through a script that includes theirs.
fn lists_cases(script: &str) -> bool {
    const LISTERS: &[u8] = b"GoogleTestAddTests.cmake|CatchAddTests.cmake|doctestAddTests.cmake";
    let included = || {
        Some(text_of(script.as_ref())?.strip_prefix("include(\"")?.split_once('"')?.0.to_owned())
    };
    has_name(script.as_ref(), LISTERS)
        || included().is_some_and(|it| has_name(it.as_ref(), LISTERS))
}

/// Whether the command's output cannot depend on a file of the project.
pub fn is_query(words: &[String]) -> bool {
    let asks = |word: &String| word.starts_with('-');
    words.first().is_none_or(|program| {
        !program.starts_with('.') && has_name(Path::new(program), QUERIES)
            || (is_one_of(program, COMPILERS) || is_one_of(program, "cut sort uniq head tail"))
                && words[1..].iter().all(asks)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_cut_at_operators_and_substitutions() {
        let cut = |line| Vec::from_iter(commands(line).iter().map(|words| words.join(",")));
        assert_eq!(
            cut(r#": && cc 'a b' c\ d "-DX=\"y\"">o;ar"#),
            [":", "cc,a b,c d,-DX=\"y\",o", "ar"]
        );
        assert_eq!(cut("cc $(cat flags) x.c"), ["cc", "cat,flags", "x.c"]);
    }
}
