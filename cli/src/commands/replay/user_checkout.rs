//! Tests in the clone that load the user's own checkout, as they do after an editable install.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use rtrace_model::{Graph, Project, Provenance, is_use};
use rtrace_selector::replay::{Report, Status};

use super::checkout::ScratchClone;
use super::git::Repository;
use super::kinds;
use super::range::Range;
use crate::summary::some_of;

pub struct Strays {
    /// Paths from the top of the repository.
    tracked: BTreeSet<BString>,
    /// Those that some commit of the range has otherwise than the user's checkout.
    unsteady: BTreeSet<BString>,
}

pub struct Notice {
    pub message: String,
    /// The tests did not run the commit's own code.
    pub spoils_the_results: bool,
}

impl Strays {
    pub fn new(checkout: &ScratchClone, range: &Range) -> Result<Self> {
        let git = Repository::at(&checkout.original.top);
        let paths =
            |listed: Vec<u8>| BTreeSet::from_iter(listed.split_str("\0").map(BString::from));
        let tracked = paths(git.run(&["ls-files", "-z", "--recurse-submodules"])?);
        let mut unsteady =
            paths(git.run(&["diff-index", "-z", "--name-only", &range.commits[0]])?);
        for pair in range.commits.windows(2) {
            unsteady.extend(git.changes(&pair[0], &pair[1])?.into_keys());
        }
        Ok(Self { tracked, unsteady })
    }

    pub fn find(&self, checkout: &ScratchClone, graph: &Graph) -> Result<Option<Notice>> {
        let (project, top) = (Project::at(&checkout.clone.root)?, &checkout.original.top);
        let (mut theirs, mut spoiled) = (BTreeSet::new(), BTreeSet::new());
        for fact in graph.facts.iter().filter(|fact| is_use(fact.kind)) {
            let place = project.locate(graph.path(fact.path));
            let Ok(path) = place.strip_prefix(top) else { continue };
            let path = BString::from(path.as_os_str().as_bytes());
            let is_built =
                matches!(fact.provenance, Provenance::UntrackedCode | Provenance::Generated);
            let is_tracked = self.tracked.contains(&path);
            if is_built || is_tracked && self.unsteady.contains(&path) {
                spoiled.insert(path.clone());
            }
            theirs.extend((is_built || is_tracked).then_some(path));
        }
        let named = if spoiled.is_empty() { some_of(&theirs) } else { some_of(&spoiled) };
        let message = format!(
            "the tests load {named} from your original checkout, {}, and not from the clone, as they do after an editable install. \
             Build or install the clone with --setup, such as --setup 'pip install -e .' in a spare virtual environment, \
             and name the project's files by relative paths, such as PYTHONPATH=src",
            top.display()
        );
        let notice = Notice { message, spoils_the_results: !spoiled.is_empty() };
        Ok((!theirs.is_empty()).then_some(notice))
    }
}

/// An installed copy of the project leaves no trace of the checkout, and nothing ever selects its tests.
pub fn doubt(report: &Report) -> Option<String> {
    let measured = report.commits.iter().filter(|commit| commit.status == Status::Measured);
    let changed = measured.flat_map(|commit| &commit.changed);
    let sources = BTreeSet::from_iter(changed.filter(|path| kinds::is_source(path.as_bytes())));
    (!sources.is_empty() && report.total_source.commits == 0).then(|| {
        format!(
            "no test was seen to use a source that these commits changed: {}. If the tests run an installed copy of the project, \
             the figures mean nothing: install each commit with --setup",
            some_of(sources)
        )
    })
}
