//! The kinds of version control, and where they keep their records.

use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Git,
    Mercurial,
    Subversion,
}

/// The folders in which they and rtrace keep their own records.
const FOLDERS: [(&str, Control); 3] =
    [(".git", Control::Git), (".hg", Control::Mercurial), (".svn", Control::Subversion)];

/// Whether this is the name of a folder in which version control or rtrace keeps its records.
pub fn is_records_folder(name: &[u8]) -> bool {
    name == b".rtrace" || FOLDERS.iter().any(|(folder, _)| folder.as_bytes() == name)
}

impl Control {
    /// The one whose checkout has its top here.
    pub fn at(folder: &Path) -> Option<Self> {
        FOLDERS.iter().find(|(name, _)| folder.join(name).exists()).map(|(_, control)| *control)
    }

    pub fn name(self) -> &'static str {
        ["git", "hg", "svn"][self as usize]
    }
}
