//! What a build that rtrace did not trace left behind about its inputs. No build tool is run, since
//! one that only answers a question may still write in the build folder.

mod cargo;
mod depfile;
mod flags;
mod globs;
mod headers;
mod inputs;
mod literals;
mod makefiles;
mod native;
mod ninja;
mod scripts;
mod shell;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::HashMap;

pub use self::inputs::{Inputs, Listing, modified};
use crate::checkout::Checkout;

/// CMake writes these for ctest as it configures.
const CONFIGURED: &[u8] = b"CTestTestfile.cmake|DartConfiguration.tcl|CTestConfiguration.ini";

pub struct Metadata {
    checkout: Rc<Checkout>,
    profiles: HashMap<PathBuf, cargo::Profile>,
    ninja: HashMap<PathBuf, Option<ninja::Build>>,
    native: native::Builds,
    headers: headers::Headers,
}

impl Metadata {
    pub fn new(checkout: Rc<Checkout>) -> Self {
        Self {
            checkout,
            profiles: HashMap::new(),
            ninja: HashMap::new(),
            native: native::Builds::default(),
            headers: headers::Headers::default(),
        }
    }

    pub fn cargo_inputs(&mut self, file: &Path) -> Option<Inputs> {
        let folder = cargo::Profile::folder_of(file)?;
        let here = std::env::current_dir().unwrap_or_default();
        let bases: Vec<PathBuf> =
            here.ancestors().chain([self.checkout.root()]).map(Into::into).collect();
        self.profiles.entry(folder.into()).or_insert_with(|| cargo::Profile::read(folder)).inputs(
            file,
            &bases,
            &self.checkout,
        )
    }

    /// For a file that a build may have made since the metadata was read.
    pub fn fresh_cargo_inputs(&mut self, file: &Path) -> Option<Inputs> {
        self.cargo_inputs(file).or_else(|| {
            self.profiles.remove(cargo::Profile::folder_of(file)?);
            self.cargo_inputs(file)
        })
    }

    /// For a file that make keeps up to date, though nothing says from what.
    pub fn inputs_of_target(&mut self, file: &Path) -> Option<Inputs> {
        self.native.makefiles.inputs_of_target(file, &self.checkout)
    }

    /// `None` unless the metadata covers all that went into the file.
    pub fn inputs(&mut self, file: &Path, is_compiled: bool) -> Option<Inputs> {
        let (checkout, folder) = (&*self.checkout, ninja::Build::folder_of(file));
        if let Some(folder) = folder {
            self.ninja.entry_ref(folder).or_insert_with(|| ninja::Build::read(folder, checkout));
        }
        let around = folder.and_then(|folder| self.ninja[folder].as_ref());
        if inputs::is_named(file, CONFIGURED) {
            let configuration = match around {
                Some(build) => &build.configuration,
                None => {
                    &self.native.makefiles.around(file, file.parent().into_iter(), checkout).inputs
                }
            };
            return Some(Inputs {
                configuration: Some(configuration.clone()),
                ..Inputs::default()
            });
        }
        // A step may also write outside its build folder.
        if let Some(build) = self.ninja.values().flatten().find(|build| build.makes(file)) {
            build.inputs(file, checkout, &mut self.headers)
        } else if !is_compiled {
            None
        } else if cargo::Profile::folder_of(file).is_some() {
            self.cargo_inputs(file)
        } else if folder.is_none_or(|folder| !folder.join(".ninja_log").exists()) {
            self.native.inputs(file, checkout, &mut self.headers)
        } else {
            None
        }
    }
}
