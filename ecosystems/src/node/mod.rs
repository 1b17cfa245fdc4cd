//! JavaScript and TypeScript: Jest, Vitest, Mocha and `node --test`.

pub mod command;
pub mod jest;
mod launchers;
pub mod mocha;
mod outline;
mod outlooks;
mod package;
mod plugin;
mod runner;
pub mod vitest;
mod watching;

use rtrace_collector::Tool;
use rtrace_model::{Cache, Conventions, is_named};

use self::outline::Script;
use crate::shared::caches::{cache, is_in};
use crate::shared::ecosystem::Ecosystem;
use crate::shared::programs::runs_one_of;
use crate::shared::variables::computed_key;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    outlooks: outlooks::ALL,
    runners: &[&jest::RUNNER, &mocha::RUNNER, &vitest::RUNNER, &runner::Node, &launchers::Scripts],
    launchers: launchers::LAUNCHERS,
    tool: |exec| Tool { downloads: runs_one_of(exec, launchers::MANAGERS), ..Tool::default() },
    observers: || vec![Box::<watching::Watcher>::default()],
    conventions: Conventions {
        languages: &[&Script::Js, &Script::Ts, &Script::Tsx, &package::Package],
        code: outline::SOURCES,
        caches: CACHES,
        package_folders: "node_modules",
        is_foreign_folder: |folder| folder.ends_with("node_modules"),
        compiled: "*.wasm",
        variables: "NODE_*|npm_config_*|NPM_CONFIG_*|YARN_*|pnpm_config_*|PNPM_CONFIG_*|VITE_*|VITEST_*|MOCHA_*",
        computed_variables: concat!(
            computed_key!(r"process\.env"),
            r"| \b(in|of)\s+process\.env\s*[:)\]}] | Object\.(keys|entries|values)\(process\.env"
        ),
        name_in_reports: without_project,
        ..Conventions::NONE
    },
    ..Ecosystem::EMPTY
};

/// Vitest's results, by which it orders the next run, and where Vite compiles its settings.
const CACHES: &[Cache] = &[
    cache!("results.json", |path| path.ancestors().any(|it| is_in(it, ".vite|.vitest"))),
    cache!(".vite-temp|.vitest-cache", |path| is_in(path, "node_modules")),
];

/// A report names a test's file, and not the project that ran it.
fn without_project(id: &str) -> Option<String> {
    let (file, _) = id.strip_suffix(')')?.split_once(" (")?;
    is_named(file.as_bytes(), outline::SOURCES).then(|| file.into())
}
