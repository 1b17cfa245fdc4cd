//! A plan as the arguments of a build tool.

use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use bstr::BString;
use clap::ValueEnum;
use rtrace_ecosystems::{Modules, cmake_targets};
use rtrace_model::Project;
use rtrace_selector::select;

use super::Plan;

#[derive(Clone, Copy, ValueEnum)]
pub enum BuildTool {
    Maven,
    Gradle,
    Cmake,
}

impl Plan {
    pub fn build_arguments(&self, tool: BuildTool, project: &Project) -> Result<Vec<BString>> {
        let changed = self.change.as_ref().map_or(&[][..], |it| &it.files);
        let arguments: fn(&Modules) -> Vec<BString> = match tool {
            BuildTool::Maven => |it| it.for_maven(),
            BuildTool::Gradle => |it| it.for_gradle(),
            BuildTool::Cmake => {
                let tests = self.selected().map(|(test, ..)| test.scope).collect();
                return cmake_targets(&self.graph, project, tests, changed).context(
                    "the index knows no CMake build. Record one with `rtrace run -- ctest --test-dir build`",
                );
            }
        };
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
        let changed = changed.iter().filter_map(relative).collect();
        Ok(arguments(&Modules { folder: &folder, launches, changed }))
    }
}
