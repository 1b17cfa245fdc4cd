//! Which commits to replay.

use anyhow::{Context, Result, bail, ensure};

use super::git::Repository;

pub struct Range {
    /// Oldest first, each the first parent of the next.
    pub commits: Vec<String>,
    /// How many of them come first only to be recorded.
    pub lead: usize,
    pub index_age: usize,
}

fn commit(repository: &Repository, name: &str) -> Result<String> {
    let name = if name.is_empty() { "HEAD" } else { name };
    let wanted = format!("{name}^{{commit}}");
    repository
        .line(&["rev-parse", "-q", "--verify", "--end-of-options", &wanted])
        .ok()
        .with_context(|| {
            format!("git does not know the revision {name:?}. Check its spelling, or fetch it")
        })
}

impl Range {
    pub fn last(repository: &Repository, number: usize, index_age: usize) -> Result<Self> {
        Self::ending_at(repository, &commit(repository, "HEAD")?, number, index_age)
    }

    pub fn between(repository: &Repository, range: &str, index_age: usize) -> Result<Self> {
        let Some((start, end)) = range.split_once("..").filter(|it| !it.1.starts_with('.')) else {
            bail!("{range:?} is no range. Write A..B, such as v1.0..main, or use --last N");
        };
        let (start, end) = (commit(repository, start)?, commit(repository, end)?);
        let range_of_ids = format!("{start}..{end}");
        let number = repository.line(&["rev-list", "--first-parent", "--count", &range_of_ids])?;
        ensure!(number != "0", "there is no commit in {range}. Put the older end first");
        Self::ending_at(repository, &end, number.parse()?, index_age)
    }

    fn ending_at(git: &Repository, end: &str, number: usize, index_age: usize) -> Result<Self> {
        let most = format!("--max-count={}", (number + index_age).min(i32::MAX as usize));
        let listed = git.line(&["rev-list", "--first-parent", "--reverse", &most, end, "--"])?;
        let commits = Vec::from_iter(listed.lines().map(String::from));
        if commits.len() <= number && git.line(&["rev-parse", "--is-shallow-repository"])? == "true"
        {
            bail!(
                "this shallow clone has {} of the {} commits that are needed. Run `git fetch --unshallow`, or replay fewer",
                commits.len(),
                number + 1
            );
        }
        ensure!(commits.len() > 1, "the history has only one commit, so no change to replay");
        Ok(Self { lead: commits.len().saturating_sub(number).max(1), commits, index_age })
    }
}
