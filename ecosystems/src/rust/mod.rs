//! Rust: `cargo test` and nextest, and what cargo leaves behind about a build.

mod builds;
mod cargo;
pub mod command;
mod dep_info;
mod layout;
mod literals;
mod nextest;
mod origins;
mod outline;
mod outlooks;

use rtrace_model::{Conventions, is_named, split_path};

use crate::shared::caches::{cache, is_beside, is_in};
use crate::shared::ecosystem::Ecosystem;
use crate::shared::paths::is_scratch_name;
use crate::shared::variables::computed_call;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    outlooks: outlooks::ALL,
    runners: &[&nextest::Nextest, &cargo::Cargo],
    tool: builds::tool,
    observers: || vec![Box::new(builds::CargoChecks)],
    origin_sources: || vec![Box::<origins::Profiles>::default()],
    conventions: Conventions {
        languages: &[&outline::RUST],
        code: "*.rs",
        build_scripts: "cargo",
        caches: &[
            cache!(".global-cache*|.package-cache*", |path| {
                is_in(path, ".cargo|cargo") || is_beside(path, "registry")
            }),
            cache!(".rustc_info.json", |path| is_beside(path, "CACHEDIR.TAG|debug|release")),
        ],
        environment_signs: &["lib/rustlib"],
        is_build_of: |folder, _| layout::is_profile(folder),
        lock_files: "Cargo.lock",
        compiled: "*.rlib|*.rmeta",
        is_intermediate: |path| {
            let (folder, name) = split_path(path);
            is_named(name, "*.rlib|*.rmeta|linker-arguments")
                || is_scratch_name(split_path(folder).1, "rustc")
        },
        variables: "CARGO_*|NEXTEST_*|RUST_*|RUSTC*|RUSTDOC*|RUSTFLAGS|RUSTUP_TOOLCHAIN",
        computed_variables: concat!(computed_call!("env::var|env::var_os"), r"| \benv::vars"),
        signs_of_packed_strings: &["/rustc/", "library/std/"],
        may_be_renamed: |name| cargo::without_hash(name).is_some(),
        ..Conventions::NONE
    },
    ..Ecosystem::EMPTY
};
