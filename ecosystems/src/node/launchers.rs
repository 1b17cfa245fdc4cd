//! The package managers that run a package's program.

use bstr::ByteSlice;

use crate::shared::command::StartingPoint;
use crate::shared::command::flags::Takes::{Nothing, One};
use crate::shared::command::flags::Treatment::Stays;
use crate::shared::command::launchers::{Flags, Launcher, SearchPlace, launcher};

const NPX: Flags = &[
    (Stays, Nothing, "-y --yes --no --no-install --offline --prefer-offline -q --quiet"),
    (Stays, One, "-p --package"),
];

pub const LAUNCHERS: &[Launcher] = &[
    launcher("npx", SearchPlace::InPackages, NPX),
    launcher("pnpm exec", SearchPlace::InPackages, &[]),
    launcher("pnpm", SearchPlace::InScripts(has_script), &[]),
    launcher("yarn run", SearchPlace::InScripts(has_script), &[]),
    launcher("yarn", SearchPlace::InScripts(has_script), &[]),
];

fn has_script(name: &[u8], start: &StartingPoint) -> bool {
    start.nearest("package.json").is_none_or(|text| {
        let package = serde_json::from_slice::<serde_json::Value>(&text).ok();
        package.is_none_or(|it| !it["scripts"][&*name.to_str_lossy()].is_null())
    })
}
