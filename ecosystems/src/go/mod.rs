//! Go: `go test`.

pub mod command;
mod outlooks;
mod runner;
mod sources;
mod variables;

use rtrace_collector::Tool;
use rtrace_model::Conventions;

use crate::shared::ecosystem::Ecosystem;
use crate::shared::programs::runs_one_of;
use crate::shared::variables::computed_call;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    outlooks: outlooks::ALL,
    runners: &[&runner::Go],
    tool: |exec| Tool {
        builds_tests: runner::is_go_test(exec),
        downloads: runs_one_of(exec, "go"),
        ..Tool::default()
    },
    conventions: Conventions {
        other_sources: "*.go",
        code: "*.go",
        variables: "CGO_*|GOFLAGS|GODEBUG|GOEXPERIMENT|GOARCH|GOOS|GOAMD64|GOARM64|GOWORK|GOTOOLCHAIN|GOROOT|\
            GOPATH|GOENV|GO111MODULE|GOMAXPROCS|GOGC|GOMEMLIMIT|GOTRACEBACK|GORACE|GOFIPS140",
        computed_variables: concat!(
            computed_call!("Getenv|LookupEnv"),
            r"| \bos\.Environ\( | \bExpandEnv\( | \bAutomaticEnv\("
        ),
        signs_of_packed_strings: &["runtime.goexit", "Go buildinf"],
        ..Conventions::NONE
    },
    ..Ecosystem::EMPTY
};
