//! What cargo made a program from, by the dep-info of each profile.

use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use rtrace_collector::{Answer, Checkout, Inputs, OriginSource};

use super::dep_info::Profile;
use super::layout;

#[derive(Default)]
pub struct Profiles(HashMap<PathBuf, Profile>);

impl Profiles {
    fn read(&mut self, checkout: &Checkout, file: &Path) -> Option<Inputs> {
        let folder = layout::profile_of(file)?;
        let here = std::env::current_dir().unwrap_or_default();
        let bases: Vec<PathBuf> =
            here.ancestors().chain([checkout.root()]).map(Into::into).collect();
        let profile = self.0.entry(folder.into()).or_insert_with(|| Profile::read(folder));
        profile.inputs(file, &bases, checkout)
    }
}

impl OriginSource for Profiles {
    fn inputs(&mut self, checkout: &Checkout, file: &Path, is_compiled: bool) -> Answer {
        match is_compiled && layout::profile_of(file).is_some() {
            true => self.read(checkout, file).into(),
            false => Answer::NotMine,
        }
    }

    /// An incremental build does not run a build script again, so only the dep-info still knows
    /// what that read.
    fn untraced_inputs(
        &mut self,
        checkout: &Checkout,
        file: &Path,
        is_fresh: bool,
    ) -> Option<Inputs> {
        if !is_fresh {
            return file
                .extension()
                .is_none_or(|it| it == "so")
                .then(|| self.read(checkout, file))?;
        }
        // The build may have made it since the profile was read.
        self.read(checkout, file).or_else(|| {
            self.0.remove(layout::profile_of(file)?);
            self.read(checkout, file)
        })
    }
}
