//! What a process learns by reading the project's repository.
//!
//! The files in there differ between any two clones, so a read stands for the answer that it gives.

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_model::{AccessKind, GitAnswer, split_path};
use rtrace_tracer::Exec;

use super::run::Run;
use crate::files::{NodeId, Touch};
use crate::makers::ProcessId;
use crate::observation::Seen;

/// For each process that runs git.
#[derive(Default)]
pub struct GitQuestions(HashMap<ProcessId, Asks>);

impl GitQuestions {
    pub fn fork(&mut self, parent: ProcessId, child: ProcessId) {
        self.0.extend(self.0.get(&parent).map(|asks| (child, *asks)));
    }

    pub fn exec(&mut self, process: ProcessId, exec: &Exec) {
        self.forget(process);
        self.0.extend(Asks::of(exec).map(|asks| (process, asks)));
    }

    pub fn forget(&mut self, process: ProcessId) {
        self.0.remove(&process);
    }

    /// What stands for a read of the repository's file or folder, if that can tell anything.
    pub fn answer(&self, run: &mut Run, process: ProcessId, read: NodeId) -> Option<Touch> {
        let tree = &mut run.files.tree;
        let repository = tree.child(tree.root, GitAnswer::PATH);
        let answer = Asks::answer(self.0.get(&process).copied(), &tree[read].name);
        run.files.left_out.note_place(read, tree);
        Some(Touch::new(repository, AccessKind::Read, Seen::Git(answer?)))
    }
}

/// What git was started for. It reads `HEAD` and `config` whatever it is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Asks {
    /// Only where the repository is, or nothing about this one.
    Nothing,
    Only(GitAnswer),
    /// The tracked files if it reads the index, and this much of the history.
    UpTo(GitAnswer),
}

/// Before the subcommand, these take the next word.
const WITH_VALUE: &str = "-C -c --git-dir --work-tree --namespace --config-env --attr-source";
const PLACE_FLAGS: &str = "--show-toplevel --show-prefix --show-cdup --git-dir --absolute-git-dir \
    --git-common-dir --is-inside-work-tree --is-inside-git-dir --is-bare-repository -q --quiet \
    --show-superproject-working-tree --path-format=absolute --path-format=relative";
/// With only these, `ls-files` prints nothing that depends on a file's content.
const NAME_FLAGS: &str = "-z -c --cached -o --others -i --ignored --exclude-standard --full-name \
    --recurse-submodules --error-unmatch --directory --no-empty-directory --deduplicate -co -oc --";

fn is_in(flags: &str, word: &[u8]) -> bool {
    flags.split_whitespace().any(|flag| flag.as_bytes() == word)
}

/// With no revision named, these are about what is checked out.
const OF_HEAD: &str = "rev-parse diff diff-index diff-files status cat-file ls-tree \
    archive grep symbolic-ref update-index";
/// A word that holds one of these brings in branches or tags.
const SIGNS_OF_REFS: [&str; 11] = [
    "--all",
    "--branch",
    "--tags",
    "--remotes",
    "--glob",
    "--decorate",
    "--merged",
    "%d",
    "%D",
    "%(",
    "@{",
];

/// Whether the words name no revision but `HEAD`. A path may be taken for one, which is safe.
fn is_about_head(words: &[BString], harmless: &str) -> bool {
    words.iter().take_while(|word| *word != "--").all(|word| {
        let is_head = word.starts_with(b"HEAD") && !word.contains_str("..");
        let is_plain = word.starts_with(b"-") || is_head || word.iter().all(u8::is_ascii_digit);
        word == harmless || is_plain && !SIGNS_OF_REFS.iter().any(|sign| word.contains_str(sign))
    })
}

impl Asks {
    /// `None` if the program is not git.
    fn of(exec: &Exec) -> Option<Self> {
        let mut words =
            exec.arguments.get(1..).filter(|_| split_path(&exec.lookup.name).1 == b"git")?;
        while let Some(flag) = words.first().filter(|word| word.starts_with(b"-")) {
            words = words.get(if is_in(WITH_VALUE, flag) { 2 } else { 1 }..).unwrap_or_default();
        }
        let Some((command, rest)) = words.split_first() else { return Some(Self::Nothing) };
        let is_about_names = |word: &BString| !word.starts_with(b"-") || is_in(NAME_FLAGS, word);
        Some(match command.as_bytes() {
            b"version" | b"help" | b"init" | b"hash-object" => Self::Nothing,
            b"rev-parse" if rest.iter().all(|word| is_in(PLACE_FLAGS, word)) => Self::Nothing,
            b"ls-files" if rest.iter().all(is_about_names) => Self::Only(GitAnswer::Names),
            b"check-ignore" => Self::Only(GitAnswer::Names),
            b"ls-files" => Self::Only(GitAnswer::Files),
            b"config" | b"remote" | b"var" => Self::Only(GitAnswer::Settings),
            b"describe" | b"tag" | b"log" | b"rev-list" | b"show" | b"blame"
                if is_about_head(rest, "--tags") =>
            {
                Self::UpTo(GitAnswer::Tags)
            }
            command if is_in(OF_HEAD, command) && is_about_head(rest, "") => {
                Self::UpTo(GitAnswer::Commit)
            }
            _ => Self::UpTo(GitAnswer::History),
        })
    }

    /// For a read of the repository's file or folder of this name.
    fn answer(asks: Option<Self>, name: &[u8]) -> Option<GitAnswer> {
        match (asks, name) {
            (Some(Self::Nothing), _) | (_, b".git" | b"commondir" | b"gitdir") => None,
            (Some(Self::Only(answer)), _) => Some(answer),
            (Some(Self::UpTo(_)), b"config") => None,
            (None, b"config") => Some(GitAnswer::Settings),
            (_, b"index") => Some(GitAnswer::Files),
            (Some(Self::UpTo(answer)), _) => Some(answer),
            (None, _) => Some(GitAnswer::History),
        }
    }
}
