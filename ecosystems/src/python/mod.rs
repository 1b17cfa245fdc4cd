//! Python: pytest and unittest, and the plugin that gives evidence for both.

mod bytecode;
mod command;
mod hook;
mod installers;
mod launchers;
mod outline;
mod outlooks;
pub mod pytest;
mod start_up;
pub mod unittest;

use std::path::Path;

use bstr::ByteSlice;
use rtrace_collector::Tool;
use rtrace_model::{Cache, Conventions, is_named};

use crate::shared::caches::{cache, is_beside, is_directly_in, is_in};
use crate::shared::ecosystem::Ecosystem;
use crate::shared::programs::runs_one_of;
use crate::shared::variables::{computed_call, computed_key};

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    outlooks: outlooks::ALL,
    runners: &[&pytest::Pytest, &unittest::Unittest, &hook::Hook, &command::Interpreter],
    launchers: launchers::LAUNCHERS,
    tool: |exec| Tool {
        downloads: installers::is_pip(exec) || runs_one_of(exec, "uv|poetry|pdm|conda|micromamba"),
        ..Tool::default()
    },
    observers: || {
        vec![
            Box::new(bytecode::Bytecode),
            Box::<installers::Installers>::default(),
            Box::<start_up::StartUp>::default(),
        ]
    },
    conventions: Conventions {
        languages: &[&outline::Python, &pytest::settings::Settings, &pytest::settings::IniSettings],
        code: "*.py|*.pyi",
        caches: CACHES,
        cache_folders: "__pycache__",
        shared_files: "*.pyc",
        package_folders: "site-packages|dist-packages",
        environment_signs: &["pyvenv.cfg", "conda-meta"],
        is_foreign_folder: |folder| folder.join("pyvenv.cfg").exists(),
        versioned_folders: "*.dist-info|__editable__.*.pth",
        names_the_project,
        // The hashes of a package's scripts, and of the files above, go by the environment's place.
        installer_lines: &[(
            "RECORD",
            &[
                "../",
                "__editable__",
                "_editable_impl_",
                ".pth,",
                "/direct_url.json,",
                "/uv_cache.json,",
            ],
        )],
        variables: "PYTHON*|PYTEST_*|TOX_*|UV_*",
        computed_variables: concat!(
            computed_call!(r"getenv|environb?\.get"),
            "|",
            computed_key!("environb?"),
            r"| \b(in|of)\s+os\.environ\s*[:)\]}] | \bin\s+os\.environ\s+if\b
              | \benviron\.(items|keys|values)\( | \bexpandvars\("
        ),
        name_in_reports: pytest::name_in_reports,
        ..Conventions::NONE
    },
    ..Ecosystem::EMPTY
};

const CACHES: &[Cache] = &[
    Cache {
        // Python writes `m.cpython-313.pyc.1234`, and then renames it.
        has_name: |name| {
            name.ends_with(b".pyc") || name.ends_with(b".pyo") || name.contains_str(".pyc.")
        },
        is_at: |path| is_in(path, "__pycache__"),
    },
    cache!(
        ".benchmarks|.hypothesis|.testmondata*|.coverage|.coverage.*|.coverage-*",
        is_where_tools_start
    ),
    // uv's notes on when it installed the project, and on what each interpreter has told it.
    cache!("uv_cache.json", |path| path.with_file_name("METADATA").exists()),
    cache!("*.msgpack", |path| path.parent().is_some_and(|it| is_in(it, "interpreter-v*"))),
    cache!(".pytest_cache|pytest-cache-files-*|.mypy_cache|.ruff_cache", |path| {
        is_where_tools_start(path) || !path.exists() || path.join("CACHEDIR.TAG").exists()
    }),
];

/// An environment's settings and scripts, and what an editable install leaves in it.
fn names_the_project(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let is_script =
        || is_directly_in_a("bin", path) && path.with_file_name("../pyvenv.cfg").exists();
    is_named(
        name,
        "pyvenv.cfg|RECORD|*.pth|*.egg-link|direct_url.json|__editable__*|_editable_impl_*",
    ) || is_script()
}

fn is_directly_in_a(folder: &str, path: &Path) -> bool {
    path.parent().is_some_and(|it| it.ends_with(folder))
}

/// In the working folder, or where the tools find their settings.
fn is_where_tools_start(path: &Path) -> bool {
    const SETTINGS: &str = "rtrace.toml|pyproject.toml|setup.py|setup.cfg|pytest.ini|pytest.toml|tox.ini|.coveragerc|.git|.hg|.svn";
    is_directly_in(path, ".".as_ref()) || is_beside(path, SETTINGS)
}
