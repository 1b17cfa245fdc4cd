//! The little that rtrace knows of languages and tools that have no folder of their own.

mod runners;

use rtrace_collector::Tool;
use rtrace_model::Conventions;

use crate::shared::ecosystem::Ecosystem;
use crate::shared::programs::{runs_one_of, starts_one_of};
use crate::shared::variables::{computed_call, computed_key};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    runners: &[&runners::Others],
    tool: |exec| Tool {
        downloads: runs_one_of(exec, "bundle|apt-get|git-remote-http*"),
        has_daemon: starts_one_of(exec, "bazel*|buck2*|sccache*"),
        ..Tool::default()
    },
    conventions: Conventions {
        code: "*.rb|*.php|*.pl|*.pm|*.t|*.cs|*.swift|*.lua|*.ex|*.exs|*.hs|*.zig|*.bzl|*.bazel",
        build_scripts: "build",
        compiled: "*.dll",
        computed_variables: concat!(
            computed_call!(r"ENV\.fetch"),
            "|",
            computed_key!("ENV"),
            r"| \$ENV\{\$ | %ENV\b | \bENV\.(each|select|keys|to_h)"
        ),
        daemon_sockets: &[
            "docker.sock",
            "podman",
            "containerd",
            "buildkit",
            "sccache",
            "nix/daemon-socket",
            "libvirt",
            "incus",
        ],
        // Docker's and sccache's.
        daemon_ports: &[2375, 2376, 4226],
        ..Conventions::NONE
    },
    ..Ecosystem::EMPTY
};
