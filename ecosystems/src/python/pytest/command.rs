//! pytest's command line. It is argparse with no abbreviations, and any plugin may add flags.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};

use crate::shared::command::KeptWords;
use crate::shared::command::StartingPoint;
use crate::shared::command::flags::Takes::{Matching, Maybe, Nothing, One};
use crate::shared::command::flags::Treatment::{Filters, Reports, Stays};
use crate::shared::command::flags::{NUMBER, Part, Style, Syntax, strip};

pub const NAMES: &str = "pytest|py.test|pytest-3";
pub const SIGNS: &[&str] = &["from pytest import", "from _pytest.config import", "('pytest=="];

pub const SYNTAX: Syntax = Syntax {
    style: Style::Letters,
    is_greedy: false,
    flags: &[
        (Filters, One, "-k -m --deselect --ignore --ignore-glob"),
        (Filters, Nothing, "--lf --last-failed"),
        (Filters, Matching(NUMBER), "--splits --group --shard-id --num-shards"),
        (Reports, Matching("*.html"), "--html"),
        (Reports, Matching("load*|worksteal|no"), "--dist"),
        (
            Reports,
            One,
            "-n --numprocesses --maxprocesses --maxfail -r --tb --color --code-highlight --durations
             --durations-min --junitxml --junit-xml --junitprefix --junit-prefix --show-capture
             --verbosity",
        ),
        (
            Reports,
            Nothing,
            "-q --quiet -v --verbose -x --exitfirst -l --showlocals --no-showlocals --no-header
             --no-summary --disable-warnings --disable-pytest-warnings --full-trace --xfail-tb
             --no-fold-skipped --self-contained-html",
        ),
        (
            Stays,
            Nothing,
            "-s --strict --strict-markers --strict-config --doctest-modules --pyargs --runxfail --ff
             --failed-first --nf --new-first --sw --stepwise --cache-clear --noconftest --pdb --co
             --collect-only --setup-show --setup-only --setup-plan --keep-duplicates --no-cov
             --continue-on-collection-errors --cov-branch --cov-append",
        ),
        (
            Stays,
            One,
            "-p -c -o -W --config-file --override-ini --pythonwarnings --rootdir --confcutdir
             --basetemp --capture --import-mode --assert --log-level --log-cli-level --log-file
             --doctest-glob --cov-report --cov-config --cov-fail-under",
        ),
        (Stays, Maybe("*"), "--cov"),
    ],
};

/// The files that give pytest its settings or its root.
const SETTINGS: &str =
    "pytest.toml .pytest.toml pytest.ini .pytest.ini pyproject.toml tox.ini setup.cfg setup.py";

pub fn kept_words(words: &[BString], start: &StartingPoint) -> KeptWords {
    let mut parts = SYNTAX.parse(words);
    // Either of a pair alone is not the sharding plugin's, but a project's own flag.
    for pair in [["--splits", "--group"], ["--num-shards", "--shard-id"]] {
        if !pair.iter().all(|name| parts.iter().any(|part| part.is(name))) {
            for part in parts.iter_mut().filter(|part| pair.iter().any(|name| part.is(name))) {
                *part = Part::Unknown(part.words().into());
            }
        }
    }
    let roots = parts.iter().filter_map(Part::word).map(|path| root_of(path, start));
    let Some(mut roots) = roots.collect::<Option<Vec<_>>>() else { return strip(&parts, Stays) };
    roots.dedup();
    if roots == [PathBuf::new()] {
        roots.clear();
    }
    // Each path gives way to the folder whose settings it brings in.
    let name = |root: &PathBuf| BString::from(Path::new(".").join(root).as_os_str().as_bytes());
    strip(&parts, Reports).then(KeptWords::whole(&Vec::from_iter(roots.iter().map(name))))
}

/// The nearest folder with settings at or above a test path, from the working folder and no further
/// up than that. `None` if the word is no path in there, or goes through a link or `..`.
fn root_of(word: &BString, start: &StartingPoint) -> Option<PathBuf> {
    let path = start.file(word.split_str("::").next()?);
    let path = path.canonicalize().ok().filter(|real| *real == path)?;
    let has_settings = |folder: &&Path| {
        SETTINGS.split(' ').any(|name| start.folder.join(folder).join(name).is_file())
    };
    let below = path.strip_prefix(&start.folder).ok()?;
    Some(below.ancestors().find(has_settings).unwrap_or("".as_ref()).into())
}
