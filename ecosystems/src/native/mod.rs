//! C and C++: their runners, the functions of any native program, and what make, Ninja, CMake
//! and Meson leave behind about a build.

mod automake;
pub mod ctest;
mod depfiles;
mod folders;
mod functions;
mod gtest;
mod machine;
mod meson;
mod origins;
mod outline;
mod outlooks;
mod plugin;
pub mod requests;
pub mod targets;
mod tools;

use rtrace_model::{Conventions, ProgramReader, Project, is_named};

use crate::shared::caches::{cache, is_beside};
use crate::shared::ecosystem::Ecosystem;
use crate::shared::paths::{file_name, is_scratch_name};
use crate::shared::variables::computed_call;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    outlooks: outlooks::ALL,
    runners: &[
        &functions::Functions,
        &plugin::Preload,
        &ctest::CTest,
        &gtest::GoogleTest,
        &meson::Meson,
        &automake::Automake,
    ],
    tool: tools::tool,
    observers: || {
        vec![Box::<tools::MakeAndCompilers>::default(), Box::<functions::Calls>::default()]
    },
    origin_sources: || vec![Box::<origins::Metadata>::default()],
    source_maps: || vec![Box::<functions::Compiled>::default()],
    conventions: Conventions {
        languages: &[&outline::CPP],
        other_sources: "*.s|*.S|*.m|*.f90|*.cu|*.a",
        code: "*.c|*.h|*.cc|*.cpp|*.cxx|*.hpp|*.hh|*.cmake|*.mk|*.am",
        build_scripts: "makefile|cmakelists|meson",
        caches: &[cache!(".ninja_deps|.ninja_log|.ninja_lock", |path| is_beside(path, "*.ninja"))],
        build_signs: "CMakeCache.txt|.ninja_log",
        is_build_of: folders::is_build_of,
        program_reader: Some(ProgramReader {
            read: machine::read_program,
            built_at: origins::built_at,
            name: machine::names::readable,
        }),
        definitions: "CTestTestfile.cmake",
        compiled: "*.a",
        objects: "*.o|*.a|*.obj|*.lo",
        updated_in_place: "*.a",
        is_intermediate: |path| {
            is_named(file_name(path), "*.o|*.a|*.obj|*.lo|*.s|*.bc|*.gch|*.pch|*.d")
                || is_scratch_name(file_name(path), "cc") && !Project::is_inside(path)
        },
        // CMake writes these otherwise on its first run than on its later ones.
        varying_lines: &[("*.ninja", &[": RERUN_CMAKE ", ": phony", "_PDB = "])],
        variables: "LD_*|MALLOC_*|LC_*|LANG|LANGUAGE|TZ|GLIBC_TUNABLES|GTEST_*|CTEST_*|\
            CC|CXX|CFLAGS|CXXFLAGS|CPPFLAGS|LDFLAGS|PKG_CONFIG*",
        computed_variables: concat!(
            computed_call!("getenv|secure_getenv"),
            r"| \*\*\s*(environ|envp)\b | \*\s*envp\["
        ),
        ..Conventions::NONE
    },
    ..Ecosystem::EMPTY
};
