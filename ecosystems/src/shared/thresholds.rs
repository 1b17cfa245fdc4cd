//! Coverage thresholds of native code, which no plugin can lift for the tests that were left out.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;

const TOOLS: [&str; 5] = ["llvm-cov", "tarpaulin", "gcovr", "lcov", "genhtml"];
const FLAGS: [&str; 2] = ["--fail-under", "--fail-uncovered"];
const SCRIPT_BYTES: u64 = 1 << 16;

/// The tool that has one on rtrace's own command line, or in a script that is named there.
pub fn tool() -> Option<&'static str> {
    let mut text = Vec::new();
    for word in std::env::args_os().skip(1) {
        let mut script = Vec::new();
        if std::fs::metadata(&word).is_ok_and(|file| file.is_file()) {
            let file = std::fs::File::open(&word);
            let _ = file.and_then(|file| file.take(SCRIPT_BYTES).read_to_end(&mut script));
        }
        if script.starts_with(b"#!") || word.as_bytes().ends_with(b".sh") {
            text.extend(script);
        }
        text.extend([word.as_bytes(), b" "].concat());
    }
    let has_threshold = FLAGS.iter().any(|flag| text.contains_str(flag));
    TOOLS.into_iter().find(|tool| has_threshold && text.contains_str(tool))
}
