//! What a test can learn by asking git, as digests that are equal in every clone.

use crate::project::Project;

/// A fact about the path `.git` has the name of one as the part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum GitAnswer {
    Names,
    /// The content of the tracked files, staged and not.
    Files,
    /// What is checked out.
    Commit,
    /// That, its history and the tags.
    Tags,
    /// That, and every branch.
    History,
    Settings,
}

impl GitAnswer {
    pub const PATH: &[u8] = b".git";

    pub fn name(self) -> &'static str {
        [
            "tracked names",
            "tracked files",
            "commit",
            "commit or tags",
            "branches or tags",
            "settings",
        ][self as usize]
    }

    pub fn named(name: &[u8]) -> Option<Self> {
        let all =
            [Self::Names, Self::Files, Self::Commit, Self::Tags, Self::History, Self::Settings];
        all.into_iter().find(|answer| answer.name().as_bytes() == name)
    }

    pub fn digest(self, project: &Project) -> Option<[u8; 32]> {
        let commands: &[&str] = match self {
            Self::Names => &["ls-files -z --recurse-submodules :/"],
            Self::Files => &[
                "ls-files -z --stage --recurse-submodules :/",
                "diff --binary --full-index --no-color --no-ext-diff --no-textconv --submodule=diff",
            ],
            Self::Commit => &[],
            Self::Tags => &["for-each-ref refs/tags", "rev-parse --is-shallow-repository"],
            Self::History => &["for-each-ref", "rev-parse --is-shallow-repository"],
            Self::Settings => &["config --local --list"],
        };
        let mut digest = blake3::Hasher::new();
        let commit = ["rev-parse -q --verify HEAD", "symbolic-ref -q HEAD"];
        let has_commit = matches!(self, Self::Commit | Self::Tags | Self::History);
        for command in commands.iter().chain(commit.iter().filter(|_| has_commit)) {
            let said = project.git(&Vec::from_iter(command.split(' ')), b"").ok()?;
            // A remote's URL may hold a password.
            let said =
                if self == Self::Settings { crate::secrets::seal(&said).into() } else { said };
            digest.update(blake3::hash(&said).as_bytes());
        }
        Some(digest.finalize().into())
    }
}
