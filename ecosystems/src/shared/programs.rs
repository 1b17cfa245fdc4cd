//! Telling which program is started.

use bstr::ByteSlice;
use rtrace_model::is_named;
use rtrace_tracer::Exec;

use super::paths::file_name;

/// A program's name less its target and version, as `gcc` in `x86_64-linux-gnu-gcc-12`.
pub fn bare_name(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    let name = name.trim_end_matches(|sign: char| sign.is_ascii_digit() || "-.".contains(sign));
    name.rsplit('-').next().unwrap_or(name)
}

/// The [`bare_name`] of the program that is started.
pub fn tool_name(exec: &Exec) -> &str {
    bare_name(file_name(&exec.lookup.name).to_str().unwrap_or_default())
}

/// Whether the program, its script or the module after its `-m` has one of these names.
pub fn runs_one_of(exec: &Exec, names: &str) -> bool {
    let flags = exec.arguments.iter().skip(1).take_while(|it| it.len() == 2 && it[0] == b'-');
    let has_module = flags.clone().last().is_some_and(|flag| flag == "-m");
    let count = if has_module { flags.count() + 2 } else { 2 };
    exec.arguments.iter().take(count).any(|word| is_named(file_name(word), names))
}

/// Whether the program has one of these names, or is `java` with such a class or archive.
pub fn starts_one_of(exec: &Exec, names: &str) -> bool {
    let words = exec.arguments.iter().map(|word| file_name(word));
    let is_java = words.clone().next() == Some(b"java");
    words.take(if is_java { usize::MAX } else { 1 }).any(|word| is_named(word, names))
}
