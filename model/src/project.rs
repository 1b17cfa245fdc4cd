//! The project on this machine: where stored paths lead, and its git repository.
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::{BString, ByteSlice};

use crate::control::Control;
use crate::parallel::both;

#[derive(Debug, Clone)]
pub struct Project {
    /// With no symlink in it.
    pub root: PathBuf,
    pub home: Option<PathBuf>,
    /// The environment of installed packages that is in use, if it lies outside the root.
    pub environment: Option<PathBuf>,
}

impl Project {
    pub fn at(root: &Path) -> io::Result<Self> {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let home = home.filter(|home| home.parent().is_some());
        Ok(Self { home, ..Self::bare(root.canonicalize()?) })
    }

    /// One that knows of no place but its root.
    pub fn bare(root: PathBuf) -> Self {
        Self { root, home: None, environment: None }
    }

    /// The top of the checkout, or else the working folder.
    pub fn discover() -> io::Result<Self> {
        let here = std::env::current_dir()?;
        Self::at(here.ancestors().find(|folder| Control::at(folder).is_some()).unwrap_or(&here))
    }

    /// The stored form of an absolute path that has no `.`, `..` or doubled slash.
    pub fn shorten(&self, absolute: &[u8]) -> BString {
        let below = |folder: &Path| {
            let folder = folder.as_os_str().as_bytes();
            match absolute.strip_prefix(folder.strip_suffix(b"/").unwrap_or(folder))? {
                [] => Some([].as_slice()),
                [b'/', rest @ ..] => Some(rest),
                _ => None,
            }
        };
        match (below(&self.root), self.home.as_deref().and_then(below)) {
            (Some([]), _) => ".".into(),
            // A folder of the project that is named like the home folder.
            (Some(rest @ ([b'~'] | [b'~', b'/', ..])), _) => [b"./", rest].concat().into(),
            (Some(rest), _) => rest.into(),
            (None, Some([])) => "~".into(),
            (None, Some(rest)) => [b"~/", rest].concat().into(),
            (None, None) if absolute.is_empty() => "/".into(),
            (None, None) => absolute.into(),
        }
    }

    /// Where a stored path is on this machine.
    pub fn locate(&self, stored: &[u8]) -> PathBuf {
        let home = self.home.as_deref().unwrap_or(Path::new("/"));
        match stored {
            b"." => self.root.clone(),
            b"~" => home.into(),
            [b'~', b'/', rest @ ..] => home.join(OsStr::from_bytes(rest)),
            [b'.', b'/', rest @ ..] | rest => self.root.join(OsStr::from_bytes(rest)),
        }
    }

    /// The stored form of a path relative to the root, as git prints it.
    pub fn stored(&self, relative: &[u8]) -> BString {
        match relative {
            [b'~'] | [b'~', b'/', ..] => [b"./", relative].concat().into(),
            _ => relative.into(),
        }
    }

    pub fn is_inside(stored: &[u8]) -> bool {
        !matches!(stored, [b'/', ..] | [b'~'] | [b'~', b'/', ..])
    }

    /// Runs git in the root, without taking its locks. The error holds what git said.
    pub fn git<S: AsRef<OsStr>>(&self, arguments: &[S], input: &[u8]) -> io::Result<Vec<u8>> {
        let mut git = Command::new("git");
        // A static binary would have to fork to start a program in another folder, which is slow.
        git.arg("-C").arg(&self.root).args(arguments).env("GIT_OPTIONAL_LOCKS", "0");
        self.output(git, input)
    }

    pub(crate) fn output(&self, mut command: Command, input: &[u8]) -> io::Result<Vec<u8>> {
        // Ctrl-C is for the tests.
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let stdin = child.stdin.take().filter(|_| !input.is_empty());
        let output = match stdin {
            Some(mut stdin) => both(move || stdin.write_all(input), || child.wait_with_output()).1,
            None => child.wait_with_output(),
        }?;
        // Status 1 with nothing said is git's way of answering "none".
        if output.status.success() || (output.status.code() == Some(1) && output.stderr.is_empty())
        {
            return Ok(output.stdout);
        }
        Err(io::Error::other(output.stderr.trim_ascii().to_str_lossy()))
    }

    /// Runs a git command that prints paths with `-z`, and gives their stored forms.
    pub fn git_paths<S: AsRef<OsStr>>(
        &self,
        arguments: &[S],
        input: &[u8],
    ) -> io::Result<Vec<BString>> {
        let output = self.git(arguments, input)?;
        let paths = output.split_str(b"\0").filter(|path| !path.is_empty());
        Ok(paths.map(|path| self.stored(path)).collect())
    }
}

/// The folder and the name of a stored path.
pub fn split_path(stored: &[u8]) -> (&[u8], &[u8]) {
    match stored.iter().rposition(|byte| *byte == b'/').map(|at| (&stored[..at], &stored[at + 1..]))
    {
        Some(([], name)) => (b"/", name),
        Some(parts) => parts,
        None => (b".", stored),
    }
}

/// The stored path of a name in a stored folder.
pub fn join_path(folder: &[u8], name: &[u8]) -> BString {
    match folder {
        b"." if name != b"~" => name.into(),
        b"/" => [b"/", name].concat().into(),
        _ => [folder, b"/", name].concat().into(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), ..Config::default() })]

        #[test]
        fn a_stored_path_leads_back_to_the_file(
            names in prop::collection::vec(
                prop::sample::select(vec![&b"home"[..], b"u", b"p", b"pp", b"~", b"a\n b", b"\xff"]), 1..6),
        ) {
            let project = Project { home: Some("/home".into()), ..Project::bare("/home/u".into()) };
            let absolute: Vec<u8> = names.iter().flat_map(|name| [b"/", *name].concat()).collect();
            let stored = project.shorten(&absolute);
            let located = project.locate(&stored);
            prop_assert_eq!(located.as_os_str().as_bytes(), &absolute[..]);
            prop_assert_eq!(Project::is_inside(&stored), located.starts_with("/home/u"));
        }
    }
}
