//! Why a path that a run touched is missing from its manifests.

use bstr::ByteSlice;
use rtrace_model::{Graph, LeftOut, Project};

/// The rules that kept an access to a stored path out of some manifest, each once.
pub fn rules<'a>(graph: &'a Graph, project: &Project, path: &[u8]) -> Vec<&'a LeftOut> {
    let place = project.locate(path);
    // A project may itself lie in a folder that is left out.
    let is_above = |folder: &[u8]| {
        Project::is_inside(folder) == Project::is_inside(path)
            && place.starts_with(project.locate(folder))
    };
    let applies = |rule: &&LeftOut| {
        let mut paths = rule.paths.split_str("\0").filter(|it| !it.is_empty());
        paths.any(|it| it == path || rule.covers_folders && is_above(it))
    };
    let endings =
        graph.live_recordings().into_iter().flat_map(|id| &graph.recordings[id as usize].ending);
    let mut rules = Vec::from_iter(endings.flat_map(|ending| &ending.left_out).filter(applies));
    rules.sort_by_key(|it| &it.rule);
    rules.dedup_by_key(|it| &it.rule);
    rules
}
