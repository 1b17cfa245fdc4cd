//! What make, Ninja, CMake and Meson left behind about the inputs of a build that was not traced.

mod flags;
mod headers;
mod makefiles;
mod ninja;
mod programs;
mod scripts;
mod shell;

use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use rtrace_collector::{Answer, Checkout, Inputs, OriginSource};

use self::flags::CODE;
pub use self::makefiles::cmake_folder;
pub use self::ninja::{built_at, outputs as ninja_outputs};
use crate::shared::paths::has_name;

/// CMake and Meson write these for their runners as they configure.
const CONFIGURED: &[u8] = b"CTestTestfile.cmake|DartConfiguration.tcl|CTestConfiguration.ini|meson_test_setup.dat|build.dat|coredata.dat";

#[derive(Default)]
pub struct Metadata {
    ninja: HashMap<PathBuf, Option<ninja::Build>>,
    programs: programs::LinkedPrograms,
    headers: headers::Headers,
}

impl OriginSource for Metadata {
    fn inputs(&mut self, checkout: &Checkout, file: &Path, _: bool) -> Answer {
        let folder = ninja::Build::folder_of(file);
        if let Some(folder) = folder {
            self.ninja.entry_ref(folder).or_insert_with(|| ninja::Build::read(folder, checkout));
        }
        let is_made = self.ninja.values().flatten().any(|build| build.makes(file));
        let may_be_configured = !is_made && has_name(file, CODE) && cmake_folder(file).is_some();
        if has_name(file, CONFIGURED) || may_be_configured {
            let (inputs, written) = match folder.and_then(|folder| self.ninja[folder].as_ref()) {
                Some(build) => (&build.configuration, &build.written),
                None => {
                    let found =
                        self.programs.makefiles.around(file, file.parent().into_iter(), checkout);
                    (&found.inputs, &found.written)
                }
            };
            if !may_be_configured || written.has(file) {
                return Some(Inputs { configuration: Some(inputs.clone()), ..Inputs::default() })
                    .into();
            }
        }
        // A step may also write outside its build folder.
        let maker = self.ninja.values().flatten().find(|build| build.makes(file));
        maker
            .map_or(Answer::NotMine, |build| build.inputs(file, checkout, &mut self.headers).into())
    }

    fn guess_inputs(
        &mut self,
        checkout: &Checkout,
        file: &Path,
        is_compiled: bool,
    ) -> Option<Inputs> {
        if !is_compiled {
            // make may keep it up to date, though nothing says from what.
            return self.programs.makefiles.inputs_of_target(file, checkout);
        }
        let is_ninjas =
            ninja::Build::folder_of(file).is_some_and(|it| it.join(".ninja_log").exists());
        (!is_ninjas).then(|| self.programs.inputs(file, checkout, &mut self.headers))?
    }
}
