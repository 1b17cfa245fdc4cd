//! The scripts that bats is made of, and their arguments.

use bstr::{BString, ByteSlice};
use rtrace_model::TestName;
use rtrace_tracer::Exec;

use crate::shared::paths::file_name;

/// The name of the bash script that is started, and its arguments. It may start through `env`.
pub fn script_of(exec: &Exec) -> Option<(&[u8], &[BString])> {
    let bash = exec.arguments.iter().take(2).position(|word| file_name(word) == b"bash")?;
    let (script, words) = exec.arguments[bash + 1..].split_first()?;
    Some((file_name(script), words))
}

/// The arguments of `bats-exec-test`.
pub struct Test<'a> {
    pub flags: &'a [BString],
    /// Absolute.
    pub file: &'a BString,
    pub function: &'a BString,
    pub number_in_suite: &'a BString,
}

impl<'a> Test<'a> {
    pub fn of(words: &'a [BString]) -> Option<Self> {
        let [flags @ .., file, function, number_in_suite, _in_file, _attempt] = words else {
            return None;
        };
        file.starts_with(b"/").then_some(Self { flags, file, function, number_in_suite })
    }

    /// `folder` is where bats was started.
    pub fn name(&self, folder: &[u8]) -> TestName {
        let file = self.file.to_path_lossy();
        let file = pathdiff::diff_paths(&file, folder.to_path_lossy()).unwrap_or(file.into());
        let id = [file.as_os_str().as_encoded_bytes(), b"::", self.function].concat();
        TestName { id: id.into(), ..TestName::default() }
    }
}
