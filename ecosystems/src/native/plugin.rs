//! The library in `LD_PRELOAD` that is the plugin of CTest, Meson, Automake and GoogleTest.
//!
//! Nothing else reaches them: make starts ctest by its full path, and GoogleTest is part of each
//! test program. Only a C or C++ project gets the library, and it withdraws from inside tests.

use std::io;

use rtrace_collector::Role;
use rtrace_tracer::Exec;

use super::gtest::CTEST_VARIABLE;
use crate::shared::additions::Addition;
use crate::shared::ecosystem::Runner;
use crate::shared::injection::{Injection, RunOptions};
use crate::shared::paths::file_name;
use crate::shared::preload::{self, HELPER, NATIVE_LIBRARY, SEAL, add, write_library};
use crate::shared::signs::Plugin;

pub struct Preload;

impl Runner for Preload {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        (file_name(&exec.lookup.name) == HELPER.as_bytes()).then_some(Role::Discovery)
    }

    fn plugin(&self) -> Option<Plugin> {
        let signs = b"ctest|meson|meson.build|Makefile.am|CMakeLists.txt|CTestTestfile.cmake|*.cc|*.cpp|*.cxx|--gtest_*";
        Some(Plugin { name: "native", signs })
    }

    fn additions(&self) -> &'static [Addition] {
        &[preload::ADDITION]
    }

    fn inject(&self, injection: &mut Injection, _: RunOptions) -> io::Result<()> {
        // This is about a run further out.
        injection.unset(CTEST_VARIABLE);
        if add(injection, NATIVE_LIBRARY, include_bytes!(concat!(env!("OUT_DIR"), "/preload.so")))?
        {
            write_library(injection, SEAL, include_bytes!(concat!(env!("OUT_DIR"), "/seal.so")))?;
        }
        Ok(())
    }
}
