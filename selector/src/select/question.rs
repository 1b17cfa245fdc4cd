//! What a selection is asked.

use bstr::{BStr, BString, ByteSlice};
use rtrace_model::{AllConventions, Project};

use super::changes::Changes;
use crate::config::Config;

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub project: &'a Project,
    pub conventions: AllConventions,
    pub config: &'a Config,
    pub changes: &'a Changes,
    /// The values that a recording's context must have.
    pub context: &'a [(String, BString)],
    /// Go by what differs between machines too: this process's variables, and the age of programs.
    pub environment: bool,
    /// The build is fresh, so compiled code with no origin is judged by its bytes alone.
    pub built: bool,
    pub cautious: bool,
    pub ignore_outside: bool,
    /// Name each changed path that reaches a test, not only the nearest.
    pub all_reasons: bool,
}

impl Question<'_> {
    /// The key in a context of the digest of the command's secrets.
    pub const SECRETS: &'static str = "secrets";

    /// Each text of a source file that a recording must agree with. `None` if it could be any.
    pub(super) fn versions(&self, path: &BStr) -> Option<Vec<Vec<u8>>> {
        self.changes.versions(self.project, self.conventions, path)
    }

    pub(super) fn ignores(&self, path: &[u8]) -> bool {
        self.ignore_outside && !Project::is_inside(path)
            || self.config.ignore.matches(path.as_bytes())
    }
}
