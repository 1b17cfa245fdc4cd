//! Tests in the clone that load the user's own checkout, as they do after an editable install.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use bstr::{BString, ByteSlice};
use rtrace_model::{Graph, Project, is_use};

use super::checkout::Checkout;
use super::git::Repository;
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
    pub fn new(checkout: &Checkout, range: &Range) -> Result<Self> {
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

    pub fn find(&self, checkout: &Checkout, graph: &Graph) -> Result<Option<Notice>> {
        let (project, top) = (Project::at(&checkout.clone.root)?, &checkout.original.top);
        let used = graph.facts.iter().filter(|fact| is_use(fact.kind));
        let outside = used.map(|fact| graph.path(fact.path)).filter(|it| !Project::is_inside(it));
        let theirs = outside.filter_map(|path| {
            Some(project.locate(path).strip_prefix(top).ok()?.as_os_str().as_bytes().into())
        });
        let theirs = BTreeSet::from_iter(theirs.filter(|path| self.tracked.contains(path)));
        let spoiled = Vec::from_iter(theirs.intersection(&self.unsteady));
        let named = if spoiled.is_empty() { some_of(&theirs) } else { some_of(&spoiled) };
        let message = format!(
            "the tests load {named} from your original checkout, {}, and not from the clone, as they do after an editable install. \
             Install the clone with --setup, such as --setup 'pip install -e .' in a spare virtual environment, \
             or give PYTHONPATH and the like as relative paths, such as PYTHONPATH=src",
            top.display()
        );
        let notice = Notice { message, spoils_the_results: !spoiled.is_empty() };
        Ok((!theirs.is_empty()).then_some(notice))
    }
}
