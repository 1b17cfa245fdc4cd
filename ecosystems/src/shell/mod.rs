//! Shell scripts: `rtrace case`, and the small programs that scripts and makefiles run.

mod bats;
mod case;
mod launchers;
mod outlooks;
mod utilities;

use rtrace_collector::Tool;
use rtrace_model::Conventions;

pub use self::case::run as run_case;
use crate::shared::caches::{cache, is_in_temporary_folder};
use crate::shared::ecosystem::Ecosystem;
use crate::shared::programs::tool_name;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    outlooks: outlooks::ALL,
    runners: &[&case::Case, &bats::Bats, &utilities::Remove],
    launchers: launchers::LAUNCHERS,
    tool: |exec| Tool { is_step: tool_name(exec) == "cp", ..Tool::default() },
    observers: || vec![Box::new(utilities::PrintedVariables)],
    conventions: Conventions {
        code: "*.sh|*.bash|*.bats",
        // These hold the plugins, also those of an rtrace further out.
        caches: &[cache!(".rtrace-*|.rtrace.*", is_in_temporary_folder)],
        variables: "BASH_FUNC_*|GIT_CONFIG_*",
        computed_variables: r#"\bin\s+ENVIRON\b | \bENVIRON\[\s*[^"\s] | /proc/\S+/environ
            | \$\{! | \bcompgen\s+-[ev] | \benvsubst\b | \beval\b.*\\\$ | \bprintenv\s+"?\$
            | (^|[;&|`]|\$\()[\ \t]*(/usr/bin/)?(env|printenv|set|export\s+-p|declare\s+-[px])
              ([\ \t]+-0)?[\ \t]*([|>`]|\)\s*"?\s*$)"#,
        ..Conventions::NONE
    },
    ..Ecosystem::EMPTY
};
