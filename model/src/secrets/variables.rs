//! The environment of a recording, as digests.

use std::collections::BTreeMap;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use bstr::{BString, ByteSlice};

use super::key::Key;
use super::shapes::{is_one_of, is_random, is_secret_name, is_trivial, last_word, passwords_in};
use crate::project::Project;
use crate::records::{Recording, Variable};

/// A variable whose name ends with one of these words holds a setting.
const SETTING_WORDS: &str = "passenv lang language all ctype collate messages numeric time term colorterm tz \
    path home dir root prefix shell user logname host port env mode level version flags opts options \
    module colors editor pager frontend toolchain arch os name type";
/// In a large project, only these files are searched for a value.
const SETTINGS_FILES: [&str; 9] = [
    "*.yml",
    "*.yaml",
    "*.toml",
    "*.ini",
    "*.env",
    "*.sh",
    "*Makefile",
    "*Dockerfile",
    "*Jenkinsfile",
];

/// How a variable compares with what a recording had.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VariableChange {
    Changed,
    NewlySet,
    Unset,
    /// It may be a secret, and was recorded under another key.
    Unverifiable,
}

/// This process's variables, less rtrace's own. Where the checkout lies does not show in them.
fn current(project: &Project) -> BTreeMap<BString, Vec<u8>> {
    let places = [
        (project.environment.as_ref(), "$ROOT/(environment)"),
        (Some(&project.root), "$ROOT"),
        (project.home.as_ref(), "$HOME"),
    ];
    let portable = |value: Vec<u8>| {
        places.iter().fold(value, |value, (place, name)| match place {
            Some(place) if place.parent().is_some() => {
                value.replace(place.as_os_str().as_bytes(), name)
            }
            _ => value,
        })
    };
    let all =
        std::env::vars_os().map(|(name, value)| (name.into_vec(), portable(value.into_vec())));
    all.filter(|(name, _)| !name.starts_with(b"RTRACE_"))
        .map(|(name, it)| (name.into(), it))
        .collect()
}

fn digest(salt: u64, name: &[u8], value: &[u8], is_secret: bool) -> [u8; 8] {
    let text = [&salt.to_le_bytes(), name, b"=", value].concat();
    let hash = if is_secret { Key::get().digest(&text) } else { blake3::hash(&text) };
    *hash.as_bytes().first_chunk().expect("a hash is longer")
}

/// Whether it is plainly no password. Whatever is in doubt is taken for one.
fn is_setting(name: &[u8], value: &[u8]) -> bool {
    let is_place =
        [b"/".as_slice(), b"./", b"$ROOT", b"$HOME"].iter().any(|it| value.starts_with(it));
    let is_plain = || {
        value.len() < 8 && value.iter().all(u8::is_ascii_alphabetic)
            || value.len() < 6
            || value.contains(&b'.')
                && value.iter().all(|it| it.is_ascii_digit() || b"v.-".contains(it))
            || value == b"localhost"
            || !is_random(value)
                && (value.starts_with(b"-")
                    || value.find_byteset(" ,=/").is_some()
                    || value.contains_str("::")
                    || value.rsplit_once_str(":").is_some_and(|(_, port)| {
                        port.len() < 6 && port.iter().all(u8::is_ascii_digit)
                    })
                    || is_one_of(SETTING_WORDS, &last_word(name)))
    };
    is_trivial(value)
        || passwords_in(value).is_empty()
            && (value.starts_with(b"$ROOT") || !is_secret_name(name) && (is_place || is_plain()))
}

/// The lines of the tracked files that hold one of these texts.
pub(super) fn lines_with<'a>(
    project: &Project,
    texts: impl Iterator<Item = &'a [u8]>,
    is_large: bool,
) -> Vec<u8> {
    let patterns =
        bstr::join("\n", texts.filter(|text| !text.is_empty() && !text.contains(&b'\n')));
    if patterns.is_empty() || !project.has_git() {
        return Vec::new();
    }
    // The texts go through a pipe, since other users can see a command's arguments.
    let search = ["grep", "--no-color", "-h", "-I", "-F", "-f", "-", "--"].into_iter();
    let arguments = Vec::from_iter(search.chain(SETTINGS_FILES.into_iter().filter(|_| is_large)));
    project.git(&arguments, &patterns).unwrap_or_default()
}

/// `salt` is the recording's ID.
pub fn record_variables(project: &Project, salt: u64, is_large: bool) -> Vec<Variable> {
    let all = current(project);
    let doubtful = all.iter().filter(|(name, value)| !is_setting(name, value));
    let lines = lines_with(project, doubtful.map(|(_, value)| value.as_slice()), is_large);
    // What the project itself spells out, as a CI script does, is no secret from its readers.
    let is_public = |name: &[u8], value: &[u8]| {
        let needs_name = is_secret_name(name);
        lines
            .lines()
            .any(|line| line.contains_str(value) && (!needs_name || line.contains_str(name)))
    };
    let variable = |(name, value): (BString, Vec<u8>)| {
        let is_secret = !is_setting(&name, &value) && !is_public(&name, &value);
        let digest = digest(salt, &name, &value, is_secret);
        Variable { name, digest, key: is_secret.then(|| Key::get().name()) }
    };
    all.into_iter().map(variable).collect()
}

/// The variables of this process that may not be as the recording had them.
pub fn compare_variables(
    project: &Project,
    recording: &Recording,
) -> BTreeMap<BString, VariableChange> {
    let (mut now, mut differing) = (current(project), BTreeMap::new());
    for Variable { name, digest: then, key } in &recording.variables {
        let standing = match now.remove(name) {
            None => VariableChange::Unset,
            Some(value) if digest(recording.id, name, &value, key.is_some()) == *then => continue,
            Some(_) if key.is_some_and(|key| key != Key::get().name()) => {
                VariableChange::Unverifiable
            }
            Some(_) => VariableChange::Changed,
        };
        differing.insert(name.clone(), standing);
    }
    differing.extend(now.into_keys().map(|name| (name, VariableChange::NewlySet)));
    differing
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_plainly_a_setting_does_without_the_key() {
        let is_setting = |entry: &str| {
            entry
                .split_once('=')
                .is_some_and(|(name, value)| is_setting(name.as_ref(), value.as_ref()))
        };
        for entry in [
            "PATH=/usr/bin:/bin",
            "LANG=en_US.UTF-8",
            "CURRENCY=EUR",
            "NODE_ENV=production",
            "PYENV_VERSION=3.11.7",
            "CFLAGS=-O2 -g",
            "RUST_LOG=warn,shop=debug",
            "INDEX=https://example.org/simple",
            "TOKENIZERS_PARALLELISM=false",
        ] {
            assert!(is_setting(entry), "{entry}");
        }
        for entry in [
            "DB_PASSWORD=abc",
            "GH_TOKEN=letters",
            "DATABASE_URL=postgres://shop:swordfish@db/shop",
            "MAVEN_OPTS=-Ddb.password=swordfish",
            "LOGIN=admin:swordfish",
            "ARGS=-uroot -pswordfish",
            "MAGIC=swordfish",
            "MAGIC=hunter2",
            "MAGIC=481516",
            "HOOK=https://example.org/T0A1B2C3D4/x",
        ] {
            assert!(!is_setting(entry), "{entry}");
        }
    }
}
