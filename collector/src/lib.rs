//! Events in, a recording out. This crate is internal to rtrace and has no stable API.
//!
//! Three threads, joined by bounded channels: attribution says who touched which path,
//! fingerprinting says what was there, and the writer appends to the index.

mod attribution;
mod checkout;
mod files;
mod fingerprints;
mod jvm_layout;
mod ledger;
mod marker;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use bstr::BString;
use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use rtrace_model::{Error, Frame, Graph, Journal, Note, Outcome, Project, Recording, TestName};
use rtrace_tracer::{Disturbance, Event, Events};

use crate::attribution::Attribution;
pub use crate::fingerprints::Baseline;
use crate::fingerprints::Fingerprints;
use crate::ledger::Message;

/// Process trees are walked by recursion, and may be very deep. Unused stack costs nothing.
const STACK_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub struct Settings {
    pub project: Project,
    /// Files and folders that are no test's business: the index, and rtrace itself.
    pub excluded: Vec<PathBuf>,
    /// Leave out every file outside the root.
    pub ignore_outside: bool,
    pub purpose: Purpose,
    /// Forget the suite's tests that did not run.
    pub replace: bool,
    /// The command as it was typed. Its secrets are hidden wherever they turn up.
    pub command: Vec<BString>,
    /// What is already known about the recording.
    pub notes: Vec<Note>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Purpose {
    /// If no runner names a test, the command is one, with this ID.
    Tests { whole_command: Option<BString> },
    /// Only the origins of what it writes.
    Build,
}

/// What the user should hear of, beyond what the index holds.
#[derive(Debug, Default)]
pub struct Findings {
    pub lost_events: u64,
    /// The first marker that made no sense, and why.
    pub malformed_marker: Option<(BString, &'static str)>,
    /// Runners that ran without their plugin, with advice.
    pub unplugged: BTreeSet<(&'static str, &'static str)>,
    /// The project's programs whose functions could not be watched.
    pub unwatched: Vec<BString>,
    pub disturbances: BTreeSet<Disturbance>,
}

/// Where events come from: the tracer, or a test.
pub trait Source: Send + 'static {
    /// The command's own process.
    fn root(&self) -> u32;
    /// Possibly no events. `None` after the last.
    fn next_batch(&mut self) -> Option<Vec<Event>>;
    fn interrupted(&self) -> bool;
}

impl Source for Events {
    fn root(&self) -> u32 {
        self.root
    }

    fn next_batch(&mut self) -> Option<Vec<Event>> {
        Events::next_batch(self, Duration::from_millis(50))
    }

    fn interrupted(&self) -> bool {
        Events::interrupted(self)
    }
}

pub type OnFailure = Box<dyn FnMut(&TestName) + Send>;

/// Where a recording goes.
pub struct Destination {
    pub journal: Journal,
    pub recording: Recording,
    /// The index as it was, for the origins that earlier builds recorded.
    pub previous: Arc<Graph>,
    /// Called as soon as a test fails.
    pub on_failure: OnFailure,
}

pub struct Collector {
    attribution: JoinHandle<Findings>,
    fingerprints: JoinHandle<()>,
    writer: JoinHandle<Result<(), Error>>,
}

impl Collector {
    pub fn start(
        events: impl Source,
        settings: Settings,
        baseline: Baseline,
        Destination { journal, recording, previous, on_failure }: Destination,
    ) -> std::io::Result<Self> {
        let (to_fingerprints, messages) = bounded::<Vec<Message>>(64);
        let (to_writer, frames) = bounded(64);
        let thread =
            |name: &str| std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES);
        let (start, shared) = (baseline.clone(), settings.clone());
        Ok(Self {
            attribution: thread("attribution")
                .spawn(move || attribute(events, &shared, start, &to_fingerprints, on_failure))?,
            fingerprints: thread("fingerprints").spawn(move || {
                let mut fingerprints = Fingerprints::new(&settings, baseline, recording, &previous);
                for frame in messages.iter().flat_map(|batch| fingerprints.handle(batch)) {
                    if to_writer.send(frame).is_err() {
                        break;
                    }
                }
            })?,
            writer: thread("writer").spawn(move || write(journal, &frames))?,
        })
    }

    /// Waits until the events have ended and are stored. `None` if a thread panicked.
    pub fn finish(self) -> Option<(Findings, Result<(), Error>)> {
        let threads = (self.attribution.join(), self.fingerprints.join(), self.writer.join());
        let (Ok(findings), Ok(()), Ok(stored)) = threads else { return None };
        Some((findings, stored))
    }
}

fn attribute(
    mut events: impl Source,
    settings: &Settings,
    baseline: Baseline,
    onward: &Sender<Vec<Message>>,
    mut on_failure: OnFailure,
) -> Findings {
    let mut attribution = Attribution::new(events.root(), settings, baseline);
    let mut tell = |new: &[Message]| {
        for message in new {
            if let Message::Test { name, outcome: Outcome::Failed, .. } = message {
                on_failure(name);
            }
        }
    };
    while let Some(batch) = events.next_batch() {
        attribution.interrupted |= events.interrupted();
        let told = attribution.ledger.messages.len();
        batch.into_iter().for_each(|event| attribution.handle(event));
        tell(&attribution.ledger.messages[told..]);
        // Waiting for a slow hash would lose events. What piles up is only what is new.
        let messages = &mut attribution.ledger.messages;
        if !messages.is_empty()
            && let Err(TrySendError::Full(kept)) = onward.try_send(std::mem::take(messages))
        {
            *messages = kept;
        }
    }
    attribution.interrupted |= events.interrupted();
    let (messages, findings) = attribution.finish(settings);
    tell(&messages);
    let _ = onward.send(messages);
    findings
}

fn write(mut journal: Journal, frames: &Receiver<Frame>) -> Result<(), Error> {
    frames.iter().try_for_each(|frame| journal.append(&frame))?;
    journal.close()
}
