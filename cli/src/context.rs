//! What must be the same for a recording to speak for another run.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use rtrace_model::{Graph, Project, secrets};
use rtrace_selector::select::Question;

pub type Context = Vec<(String, BString)>;

const ENVIRONMENT: &str = "environment";

pub fn words(command: &[OsString]) -> Vec<BString> {
    command.iter().map(|word| word.as_bytes().into()).collect()
}

/// The words with `***` for each secret.
pub fn hidden(words: &[BString]) -> Vec<BString> {
    secrets::KnownSecrets::of(words).hide_command(words)
}

/// The command as one line, in which neither a secret nor the root's own place shows.
pub fn portable(project: &Project, words: &[BString]) -> BString {
    line(project, &hidden(words))
}

fn line(project: &Project, words: &[BString]) -> BString {
    let root = project.root.as_os_str().as_bytes();
    let quote = |word: &BString| {
        let word = if root.len() > 1 { word.replace(root, "$ROOT") } else { word.to_vec() };
        match word.is_empty()
            || word.iter().any(|byte| byte.is_ascii_whitespace() || *byte == b'\'')
        {
            true => [b"'", &*word.replace("'", r"'\''"), b"'"].concat(),
            false => word,
        }
    };
    bstr::join(" ", words.iter().map(quote)).into()
}

pub fn of_command(project: &Project, command: &[OsString]) -> Context {
    let stored = |path: &Path| project.shorten(path.as_os_str().as_bytes());
    let kept = rtrace_ecosystems::kept_words(&words(command));
    let mut context = vec![
        ("command".into(), portable(project, &kept.words)),
        (
            "program".into(),
            command.first().and_then(resolve).map(|path| stored(&path)).unwrap_or_default(),
        ),
        (
            "working folder".into(),
            std::env::current_dir().map(|here| stored(&here)).unwrap_or_default(),
        ),
    ];
    if hidden(&kept.words) != kept.words {
        let digest = secrets::Key::get().digest(&line(project, &kept.words));
        context.push((Question::SECRETS.into(), digest.to_hex()[..16].into()));
    }
    context
}

/// What a recording keeps of the project's environment.
pub fn environment(project: &Project) -> Option<(String, BString)> {
    let folder = project.environment.as_ref()?;
    Some((ENVIRONMENT.into(), project.shorten(folder.as_os_str().as_bytes())))
}

/// Holds the recordings against the environment that is in use now, if they all had another.
pub fn follow_environment(graph: &mut Graph, project: &Project) {
    let recorded = graph.tests.iter().map(|test| graph.recording(test).context_value(ENVIRONMENT));
    let recorded = Vec::from_iter(BTreeSet::from_iter(recorded));
    if let ([Some(then)], Some((_, now))) = (&recorded[..], environment(project))
        && **then != now
    {
        let then = then.to_vec();
        graph.move_folder(&then, &now);
    }
}

/// The program that an exec would find. Its own name is kept even if it is a link, since that
/// is what tells one virtual environment from another.
fn resolve(name: &OsString) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|f| f.is_file() && f.permissions().mode() & 0o111 != 0)
    };
    let found = match name.as_bytes().contains(&b'/') {
        true => std::path::absolute(name).ok()?,
        false => std::env::split_paths(&std::env::var_os("PATH")?)
            .map(|folder| folder.join(name))
            .find(is_program)?,
    };
    Some(std::path::absolute(&found).ok()?.parent()?.canonicalize().ok()?.join(found.file_name()?))
}
