//! What the project's git repository holds, as digests that are equal in every clone.
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::fingerprint::hash_file;
use crate::parallel::{both, in_parallel};
use crate::project::Project;

/// Each tracked file, with a digest of its mode and content in the working tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot(BTreeMap<BString, [u8; 8]>);

fn short(parts: &[&[u8]]) -> [u8; 8] {
    *blake3::hash(&parts.concat()).as_bytes().first_chunk().expect("a hash is longer")
}

impl Snapshot {
    /// `None` in a plain folder.
    pub fn of(project: &Project) -> Option<Self> {
        if project.has_git() {
            return Self::from_git(project);
        }
        let entry = |path: &BString| {
            let place = project.locate(path);
            let digest = match place.read_link() {
                Ok(target) => short(&[b"link", target.as_os_str().as_bytes()]),
                Err(_) => hash_file(&place)
                    .map(|(hash, it)| short(&[&hash, &[it.mode() as u8 & 0o100]]))
                    .ok()?,
            };
            Some((path.clone(), digest))
        };
        let all = |paths: &[BString]| Vec::from_iter(paths.iter().filter_map(entry));
        Some(Self(in_parallel(&project.tracked()?.ok()?, all).into_iter().flatten().collect()))
    }

    fn from_git(project: &Project) -> Option<Self> {
        let staged = ["ls-files", "-z", "--stage", "--recurse-submodules"];
        let unstaged = ["diff", "--raw", "-z", "--no-renames", "--relative"];
        let (staged, unstaged) = both(|| project.git(&staged, b""), || project.git(&unstaged, b""));
        let (staged, unstaged) = (staged.ok()?, unstaged.ok()?);
        let entry = |line: &[u8]| {
            let (details, path) = line.split_once_str("\t")?;
            Some((project.stored(path), short(&[details.rsplit_once_str(" ")?.0])))
        };
        let mut files = BTreeMap::from_iter(staged.split_str("\0").filter_map(entry));
        let mut edited = Vec::new();
        for [details, path] in Vec::from_iter(unstaged.split_str("\0")).as_chunks().0 {
            match details.split_str(" ").nth(1)? {
                b"000000" => drop(files.remove(&project.stored(path))),
                mode if mode.starts_with(b"100") && !path.contains(&b'\n') => {
                    edited.push((mode, *path))
                }
                _ => {
                    let diff = ["diff", "--submodule=diff", "--binary", "--no-ext-diff", "--"];
                    let diff = diff.map(OsStr::new).into_iter().chain([OsStr::from_bytes(path)]);
                    let diff = project.git(&Vec::from_iter(diff), b"").ok()?;
                    files.insert(project.stored(path), short(&[&diff]));
                }
            }
        }
        // As git would name them, so that to commit an edit is no further change.
        let paths = edited.iter().map(|(_, path)| project.root.join(OsStr::from_bytes(path)));
        let paths = bstr::join("\n", paths.map(|path| path.as_os_str().as_bytes().to_vec()));
        let blobs =
            (!edited.is_empty()).then(|| project.git(&["hash-object", "--stdin-paths"], &paths));
        for ((mode, path), blob) in
            edited.iter().zip(blobs.transpose().ok()?.unwrap_or_default().lines())
        {
            files.insert(project.stored(path), short(&[mode, b" ", blob]));
        }
        Some(Self(files))
    }

    pub fn digest(&self) -> BString {
        let mut digest = blake3::Hasher::new();
        self.0.iter().for_each(|(path, file)| _ = digest.update(path).update(b"\0").update(file));
        digest.finalize().to_hex()[..32].into()
    }

    /// The files that were added, removed or changed between the two.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a BString> {
        let changed = self.0.iter().filter(|(path, file)| other.0.get(*path) != Some(file));
        let added = other.0.keys().filter(|path| !self.0.contains_key(*path));
        changed.map(|(path, _)| path).chain(added)
    }
}

impl Project {
    /// The `.git` of the project. For a worktree or submodule, also the folders that it points at.
    pub fn git_folders(&self) -> Vec<PathBuf> {
        let pointed_at = |file: &Path, start: &str| {
            let text = std::fs::read(file).ok()?;
            let target = OsStr::from_bytes(text.strip_prefix(start.as_bytes())?.trim_ascii());
            file.parent()?.join(target).canonicalize().ok()
        };
        let own = self.root.ancestors().map(|folder| folder.join(".git")).find(|it| it.exists());
        let real =
            own.as_ref().and_then(|own| pointed_at(own, "gitdir:").or(own.canonicalize().ok()));
        let common = real.as_ref().and_then(|real| pointed_at(&real.join("commondir"), ""));
        [own, real, common].into_iter().flatten().collect()
    }
}
