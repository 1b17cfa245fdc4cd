//! JavaScript and TypeScript: Jest and `node --test`.

pub mod command;
pub mod jest;
mod launchers;
mod plugin;
mod runner;

use rtrace_collector::Tool;
use rtrace_model::Conventions;

use crate::shared::ecosystem::Ecosystem;
use crate::shared::programs::runs_one_of;
use crate::shared::variables::computed_key;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    runners: &[&jest::Jest, &runner::Node],
    launchers: launchers::LAUNCHERS,
    tool: |exec| Tool {
        downloads: runs_one_of(exec, "npm|npx|npm-cli.js|npx-cli.js|pnpm*|yarn*|corepack"),
        ..Tool::default()
    },
    conventions: Conventions {
        code: "*.js|*.jsx|*.mjs|*.cjs|*.ts|*.tsx",
        package_folders: "node_modules",
        is_foreign_folder: |folder| folder.ends_with("node_modules"),
        compiled: "*.wasm",
        variables: "NODE_*|npm_config_*|NPM_CONFIG_*|YARN_*",
        computed_variables: concat!(
            computed_key!(r"process\.env"),
            r"| \b(in|of)\s+process\.env\s*[:)\]}] | Object\.(keys|entries|values)\(process\.env"
        ),
        ..Conventions::NONE
    },
    ..Ecosystem::EMPTY
};
