//! New tasks that were heard from before their parent told of them.
//!
//! The parent's word usually follows at once. But a parent that is killed while it forks never
//! tells, and its child must not stay stopped for ever.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use nix::unistd::Pid;

use crate::sys::tracee;

const PATIENCE: Duration = Duration::from_millis(100);
/// After this, the ID of a task that has ended could be another's.
const MEMORY: Duration = Duration::from_secs(10);

enum Stray {
    Waiting {
        status: i32,
    },
    /// Taken in without its parent's word, which may still come.
    Adopted,
}

#[derive(Default)]
pub struct Strays(HashMap<Pid, (Stray, Instant)>);

pub enum Claim {
    /// With the wait status that it has had meanwhile, if any.
    New(Option<i32>),
    AlreadyAdopted,
}

impl Strays {
    pub fn hold(&mut self, id: Pid, status: i32) {
        self.0.insert(id, (Stray::Waiting { status }, Instant::now()));
    }

    /// A parent tells of its child.
    pub fn claim(&mut self, id: Pid) -> Claim {
        match self.0.remove(&id) {
            Some((Stray::Adopted, _)) => Claim::AlreadyAdopted,
            Some((Stray::Waiting { status }, _)) => Claim::New(Some(status)),
            None => Claim::New(None),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// When to look again for those that are overdue.
    pub fn deadline(&self) -> Option<Instant> {
        let any_is_stopped = self.0.values().any(|(stray, _)| stray.stop().is_some());
        any_is_stopped.then(|| Instant::now() + PATIENCE / 10)
    }

    /// The processes that have waited long enough, with their statuses. A thread dies with
    /// whoever made it, so it can go on waiting.
    pub fn overdue(&mut self) -> Vec<(Pid, i32)> {
        self.0.retain(|_, (stray, since)| stray.stop().is_some() || since.elapsed() < MEMORY);
        let late = self.0.iter_mut().filter(|(_, (_, since))| since.elapsed() > PATIENCE);
        let adopted = late.filter_map(|(id, entry)| {
            let status = entry.0.stop().filter(|_| tracee::leads_process(*id))?;
            *entry = (Stray::Adopted, Instant::now());
            Some((*id, status))
        });
        adopted.collect()
    }
}

impl Stray {
    fn stop(&self) -> Option<i32> {
        match *self {
            Self::Waiting { status } if libc::WIFSTOPPED(status) => Some(status),
            _ => None,
        }
    }
}
