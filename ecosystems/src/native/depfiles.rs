//! Telling the files in which a build keeps its dependencies from others of such a name.

use std::path::Path;

use bstr::ByteSlice;
use rtrace_model::is_named;

/// The last two are Automake's.
pub const DEPFILES: &str = "*.d|*.Po|*.Plo";

/// Whether [`is_build_record`] could hold for a file of this name.
pub fn has_record_name(name: &[u8]) -> bool {
    is_named(name, DEPFILES) || name.starts_with(b"compiler_depend.")
}

/// Whether a build tool reads this file only to learn what is up to date. A folder such as `conf.d`,
/// a source in D and a makefile that sets variables are none.
pub fn is_build_record(path: &Path) -> bool {
    const LIMIT: u64 = 16 << 20;
    let Ok(found) = path.metadata() else {
        // The build may have removed it since, or it may be about to make it.
        let is_built = |extension| path.with_extension(extension).exists();
        return ["o", "lo", "obj", ""].into_iter().any(is_built)
            && !path.with_extension("").is_dir()
            || path.extension().is_some_and(|it| it != "d")
            || path.with_extension("").extension().is_some_and(|it| it == "o");
    };
    let is_rule = |line: &[u8]| {
        let line = line.split_str("#").next().unwrap_or_default();
        !line.contains_str(" =")
            && !line.contains_str("= ")
            && !line.contains(&b';')
            && !line.starts_with(b"\t")
    };
    let has_only_rules = || {
        std::fs::read(path).is_ok_and(|text| {
            text.lines().all(is_rule) && (text.is_empty() || text.contains(&b':'))
        })
    };
    found.is_file()
        && (path.extension().is_some_and(|it| it != "d")
            || found.len() <= LIMIT && has_only_rules())
}
