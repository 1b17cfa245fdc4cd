use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use rtrace_ecosystems::conventions;
use rtrace_model::RunOutcomes;
use rtrace_selector::junit::{self, Names};
use rtrace_selector::select::Changes;

use crate::exit::Exit;
use crate::history;
use crate::output::{count, say};
use crate::summary::some_of;
use crate::workspace::Location;

/// Add the results of an earlier CI run to the history, for --order risk
///
/// All the files together are one run. To learn the same run again changes nothing.
#[derive(Args)]
#[command(group = clap::ArgGroup::new("change").required(true))]
pub struct Learn {
    /// The run's reports, in JUnit XML
    #[arg(required = true, value_name = "FILE")]
    reports: Vec<PathBuf>,
    /// The run tested the changes of A..B, of A...B, or of one commit
    #[arg(long, value_name = "RANGE", group = "change")]
    diff: Option<String>,
    /// The run tested changes to these paths
    #[arg(long, value_name = "PATH", num_args = 0.., group = "change")]
    changed: Option<Vec<OsString>>,
}

impl Learn {
    pub fn execute(self, location: &Location) -> Result<Exit> {
        let mut workspace = location.open()?;
        workspace.suite = Some(workspace.suite_of_run());
        let graph = workspace.graph()?;
        let changed = match &self.diff {
            Some(range) if range.contains("..") => {
                Changes::diff(&workspace.project, range)?.files()
            }
            Some(commit) => {
                Changes::diff(&workspace.project, &format!("{commit}^..{commit}"))?.files()
            }
            None => self.changed.iter().flatten().map(|it| workspace.stored(it.as_ref())).collect(),
        };
        let (names, mut digest) = (Names::of(&graph.tests, conventions()), blake3::Hasher::new());
        digest.update(&bstr::join("\0", changed.iter().chain(&workspace.suite)));
        // Whether any case of each test failed for good, and whether any failed at all.
        let (mut ends, mut unknown) = (BTreeMap::<_, (bool, bool)>::new(), Vec::new());
        for path in &self.reports {
            let unread = || format!("cannot read {}, so nothing was learned", path.display());
            let bytes = read(path).with_context(unread)?;
            digest.update(&bytes);
            for case in junit::read(&bytes)
                .with_context(unread)?
                .into_iter()
                .filter(|it| it.passed || it.failed)
            {
                for name in names.find(&case) {
                    let end = ends.entry(*name).or_default();
                    *end = (end.0 || !case.passed, end.1 || case.failed);
                }
                unknown.extend(names.find(&case).is_empty().then_some(case.name));
            }
        }
        const CURE: &str = "Check --suite, and that the report names each test's file. For Jest, \
                            set JEST_JUNIT_ADD_FILE_ATTRIBUTE=true. Node 20 never does";
        match (ends.is_empty(), unknown.is_empty()) {
            (true, true) => bail!("no test ran in these reports, so nothing was learned"),
            (true, false) => {
                bail!("the index has none of these tests: {}. {CURE}", some_of(&unknown))
            }
            (false, false) => say!(
                "left out {} that the index lacks: {}",
                count(unknown.len(), "test"),
                some_of(&unknown)
            ),
            (false, true) => {}
        }
        let failures = ends.values().filter(|end| end.0).count();
        let summary = format!(
            "{}, {failures} failed, with {}",
            count(ends.len(), "test"),
            count(changed.len(), "changed file")
        );
        let attempts = ends.into_iter().flat_map(|(name, (for_good, at_all))| {
            [(!for_good, false), (at_all, true)]
                .into_iter()
                .filter(|it| it.0)
                .map(move |it| (name.clone(), it.1))
        });
        let mut id = [0; 8];
        digest.finalize_xof().fill(&mut id);
        let (id, time, suite) = (u64::from_le_bytes(id), history::now(), workspace.suite_of_run());
        history::store(
            &workspace,
            RunOutcomes { id, time, suite, changed: Some(changed), attempts: attempts.collect() },
        )?;
        say!("learned a run of {summary}");
        Ok(Exit::Success)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let (file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
    let fits = |size| size <= junit::SIZE_LIMIT;
    let is_whole = fits(file.metadata()?.len())
        && fits(file.take(junit::SIZE_LIMIT + 1).read_to_end(&mut bytes)? as u64);
    ensure!(
        is_whole,
        "it is larger than {} MiB. Have the runner leave the tests' output out of it",
        junit::SIZE_LIMIT >> 20
    );
    Ok(bytes)
}
