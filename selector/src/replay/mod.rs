//! What selection would have done on past commits, judged by the recordings of those commits.
//! `docs/replay.md` defines each figure.

mod answer;
mod causes;
pub mod first_failure;
mod judge;
mod needed;
pub mod page;
mod records;
mod summary;
mod totals;

pub use self::answer::Answer;
pub use self::judge::{Trial, reached_the_tests, tests_of_last_run};
pub use self::needed::{Diff, Edit};
pub use self::records::{Cause, Commit, Counts, Finding, Report, Reverted, Status, Totals};
