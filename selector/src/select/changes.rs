//! What "the change" is: the working tree, some named paths, or a range of commits.

use std::collections::BTreeMap;

use bstr::{BStr, BString, ByteSlice};
use rtrace_model::{AllConventions, Project};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--diff needs a git repository, and {0} is in none. Use --changed, or neither")]
    NoGit(String),
    #[error("git does not know the revision {0:?}. Check its spelling, or fetch it")]
    UnknownRevision(String),
    #[error(
        "this shallow clone lacks {0}. Run `git fetch --unshallow`, or leave out --diff: plain `select` needs no history"
    )]
    Shallow(String),
    #[error("git failed: {0}. Plain `select` does not need it")]
    Git(#[from] std::io::Error),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    /// It exists afterwards.
    Present,
    Removed,
    /// It was there before too, as something else.
    Retyped,
}

#[derive(Debug)]
pub struct Changes {
    /// The paths that are taken to have changed, whatever they hold.
    pub(super) named: BTreeMap<BString, Edit>,
    /// Other paths where the working tree differs from the base of the range, with the blob there.
    pub(super) drifted: BTreeMap<BString, (Edit, Option<String>)>,
    /// The commits between which the named paths changed.
    commits: Vec<String>,
    compares_tree: bool,
}

impl Changes {
    pub fn working_tree() -> Self {
        Self {
            named: BTreeMap::new(),
            drifted: BTreeMap::new(),
            commits: Vec::new(),
            compares_tree: true,
        }
    }

    /// What if these stored paths changed?
    pub fn paths(project: &Project, paths: impl IntoIterator<Item = BString>) -> Self {
        let edit = |path: BString| {
            let exists = project.locate(&path).symlink_metadata().is_ok();
            (path, if exists { Edit::Present } else { Edit::Removed })
        };
        Self {
            named: paths.into_iter().map(edit).collect(),
            compares_tree: false,
            ..Self::working_tree()
        }
    }

    /// `A..B`, `A...B` from their merge base, or one commit. That means its own changes and all
    /// since, because people write it for either.
    pub fn diff(project: &Project, range: &str) -> Result<Self, Error> {
        if !project.has_git() {
            return Err(Error::NoGit(project.root.display().to_string()));
        }
        let line = |arguments: &[&str]| {
            let text = project.git(arguments, b"").ok()?.trim_ascii().to_str_lossy().into_owned();
            Some(text).filter(|text| !text.is_empty())
        };
        let is_shallow = || {
            line(&["rev-parse", "--is-shallow-repository"]).is_some_and(|answer| answer == "true")
        };
        let find = |name: &str| {
            let name = if name.is_empty() { "HEAD" } else { name };
            line(&[
                "rev-parse",
                "-q",
                "--verify",
                "--end-of-options",
                &format!("{name}^{{commit}}"),
            ])
        };
        let commit = |name: &str| {
            find(name).ok_or_else(|| {
                if is_shallow() {
                    Error::Shallow(name.into())
                } else {
                    Error::UnknownRevision(name.into())
                }
            })
        };
        let (base, end) = match (range.split_once("..."), range.split_once("..")) {
            (Some((one, other)), _) => {
                let end = commit(other)?;
                let lacking = format!("the merge base of {range}");
                let error = || {
                    if is_shallow() {
                        Error::Shallow(lacking)
                    } else {
                        Error::UnknownRevision(range.into())
                    }
                };
                (line(&["merge-base", &commit(one)?, &end]).ok_or_else(error)?, Some(end))
            }
            (None, Some((one, other))) => (commit(one)?, Some(commit(other)?)),
            (None, None) => {
                let only = commit(range)?;
                match find(&format!("{only}^")) {
                    None if is_shallow() => {
                        return Err(Error::Shallow(format!("the parent of {range}")));
                    }
                    None => (only, None),
                    Some(parent) => {
                        let mut changes = Self::between(project, &parent, None)?;
                        changes.named.extend(Self::between(project, &parent, Some(&only))?.named);
                        changes.commits.push(only);
                        return Ok(changes);
                    }
                }
            }
        };
        Self::between(project, &base, end.as_deref())
    }

    /// With no `end`, up to the working tree.
    fn between(project: &Project, base: &str, end: Option<&str>) -> Result<Self, Error> {
        let raw = |end: Option<&str>| -> Result<BTreeMap<_, _>, Error> {
            let flags = [
                "diff",
                "--raw",
                "-z",
                "--no-renames",
                "--no-abbrev",
                "--relative",
                "--ignore-submodules=none",
                base,
            ];
            let output = project
                .git(&flags.into_iter().chain(end).chain(["--"]).collect::<Vec<_>>(), b"")?;
            let fields: Vec<&[u8]> = output.split_str(b"\0").collect();
            let change = |[details, path]: &[&[u8]; 2]| {
                let details: Vec<&[u8]> = details.split_str(" ").collect();
                let edit = match details.last().copied() {
                    Some(b"D") => Edit::Removed,
                    Some(b"T") => Edit::Retyped,
                    _ => Edit::Present,
                };
                let was_file = details.first().is_some_and(|mode| mode.starts_with(b":100"));
                let blob =
                    details.get(2).filter(|_| was_file).map(|blob| blob.to_str_lossy().into());
                (project.stored(path), (edit, blob))
            };
            Ok(fields.as_chunks().0.iter().map(change).collect())
        };
        let named: BTreeMap<_, _> =
            raw(end)?.into_iter().map(|(path, (edit, _))| (path, edit)).collect();
        let mut drifted = if end.is_some() { raw(None)? } else { BTreeMap::new() };
        drifted.retain(|path, _| !named.contains_key(path));
        let commits = [base].into_iter().chain(end).map(String::from).collect();
        Ok(Self { named, drifted, commits, compares_tree: true })
    }

    /// Each text of a source file that a recording must agree with. `None` if it could be any.
    pub(super) fn versions(
        &self,
        project: &Project,
        conventions: AllConventions,
        path: &BStr,
    ) -> Option<Vec<Vec<u8>>> {
        let blob = |name: &str| project.git(&["cat-file", "blob", name], b"").ok();
        let now = || conventions.read_source(&project.locate(path));
        match (self.named.get(path), self.drifted.get(path)) {
            _ if !self.compares_tree => None,
            (None, None) => Some(vec![now()?]),
            (None, Some((_, at_base))) => Some(vec![blob(at_base.as_ref()?)?]),
            (Some(_), _) => {
                let path = path.to_str().ok()?;
                let committed =
                    self.commits.iter().map(|commit| blob(&format!("{commit}:./{path}")));
                committed.chain([now()]).collect()
            }
        }
    }

    pub fn files(self) -> Vec<BString> {
        self.named.into_keys().collect()
    }

    pub(super) fn compares_tree(&self) -> bool {
        self.compares_tree
    }
}
