//! The programs that run a command in an environment of Python packages.

use bstr::ByteSlice;

use crate::shared::command::StartingPoint;
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::Stays;
use crate::shared::command::launchers::{Flags, Launcher, SearchPlace, launcher};

const UV: Flags = &[
    (
        Stays,
        Nothing,
        "--frozen --locked --no-sync --offline --isolated --active --no-project --all-extras
         --all-groups --all-packages --dev --no-dev --exact --no-editable --no-default-groups -q
         --quiet -v --verbose -n --no-cache",
    ),
    (
        Stays,
        One,
        "--with --with-editable --with-requirements --extra --group --no-group --only-group -p
         --python --package --project --env-file --resolution",
    ),
];

const CONDA: Flags =
    &[(Stays, Nothing, "--no-capture-output --live-stream"), (Stays, One, "-n --name -p --prefix")];

pub const LAUNCHERS: &[Launcher] = &[
    launcher("uv run", SearchPlace::InPackages, UV),
    launcher("poetry run", SearchPlace::InPackages, &[]),
    launcher("conda run", SearchPlace::InPackages, CONDA),
    launcher("micromamba run", SearchPlace::InPackages, CONDA),
    launcher(
        "pipenv run",
        SearchPlace::InScripts(|name, start| has_script(name, start, "Pipfile", "[scripts")),
        &[],
    ),
    launcher(
        "pdm run",
        SearchPlace::InScripts(|name, start| {
            has_script(name, start, "pyproject.toml", "[tool.pdm.scripts")
        }),
        &[],
    ),
];

/// Whether the name may stand under this heading of this file.
fn has_script(name: &[u8], start: &StartingPoint, file: &str, heading: &str) -> bool {
    start.nearest(file).is_none_or(|text| {
        let mut tables = text.split_str(heading).skip(1);
        tables.any(|it| it.split_str("\n[").next().is_some_and(|it| it.contains_str(name)))
    })
}
