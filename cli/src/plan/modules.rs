//! A plan as the arguments of a build tool.

use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};
use bstr::BString;
use clap::ValueEnum;
use rtrace_ecosystems::Modules;
use rtrace_model::Project;
use rtrace_selector::select;

use super::Plan;

#[derive(Clone, Copy, ValueEnum)]
pub enum BuildTool {
    Maven,
    Gradle,
}

impl Plan {
    pub fn build_arguments(&self, tool: BuildTool, project: &Project) -> Result<Vec<BString>> {
        let is_selected = |at: &usize| !self.verdicts[*at].is_empty();
        let launches = select::launches(&self.graph).into_iter();
        let launches = Vec::from_iter(launches.map(|it| (it.0, it.1.iter().any(is_selected))));
        ensure!(
            !launches.is_empty(),
            "the index knows no module. Record the build with `rtrace run -- mvn test` or the like"
        );
        let folder = std::env::current_dir()?;
        let relative = |file: &BString| {
            let path = project.locate(file);
            Some(path.strip_prefix(&folder).ok()?.as_os_str().as_bytes().into())
        };
        let changed = self.change.iter().flat_map(|it| &it.files).filter_map(relative).collect();
        let modules = Modules { folder: &folder, launches, changed };
        Ok(match tool {
            BuildTool::Maven => modules.for_maven(),
            BuildTool::Gradle => modules.for_gradle(),
        })
    }
}
