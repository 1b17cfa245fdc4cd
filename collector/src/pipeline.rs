//! Three threads, joined by bounded channels: attribution says who touched which path, the second
//! says what was there and where it came from, and the writer appends to the index.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use rtrace_model::{Error, Frame, Graph, Journal, Outcome, Recording, TestName};
use rtrace_tracer::{Event, Events};

use crate::attribution::Attribution;
use crate::ecosystems::Ecosystems;
use crate::hashing::Baseline;
use crate::origins::FactStore;
use crate::recording::Message;
use crate::settings::{Findings, Settings};

/// Folders and origins are walked by recursion, and may be very deep. Unused stack costs nothing.
const STACK_BYTES: usize = 256 << 20;

/// Where events come from: the tracer, or a test.
pub trait EventStream: Send + 'static {
    /// The command's own process.
    fn root(&self) -> u32;
    /// Possibly no events. `None` after the last.
    fn next_batch(&mut self) -> Option<Vec<Event>>;
    fn interrupted(&self) -> bool;
}

impl EventStream for Events {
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

pub type OnOutcome = Box<dyn FnMut(&TestName, Outcome) + Send>;

/// Where a recording goes.
pub struct Destination {
    pub journal: Journal,
    pub recording: Recording,
    /// The index as it was, for the origins that earlier builds recorded.
    pub previous: Arc<Graph>,
    /// Called as soon as a test ends, and again if its outcome changes.
    pub on_outcome: OnOutcome,
}

pub struct Collector {
    attribution: JoinHandle<Findings>,
    fingerprints: JoinHandle<()>,
    writer: JoinHandle<Result<(), Error>>,
}

impl Collector {
    pub fn start(
        events: impl EventStream,
        settings: Settings,
        ecosystems: Ecosystems,
        baseline: Baseline,
        Destination { journal, recording, previous, on_outcome }: Destination,
    ) -> std::io::Result<Self> {
        let (to_fingerprints, messages) = bounded::<Vec<Message>>(64);
        let (to_writer, frames) = bounded(64);
        let thread =
            |name: &str| std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES);
        let (start, shared) = (baseline.clone(), settings.clone());
        Ok(Self {
            attribution: thread("attribution").spawn(move || {
                let observers = (ecosystems.observers)();
                let attribution = Attribution::new(
                    events.root(),
                    shared,
                    start,
                    (ecosystems.role, ecosystems.tool),
                    observers,
                );
                attribute(events, attribution, &to_fingerprints, on_outcome)
            })?,
            fingerprints: thread("fingerprints").spawn(move || {
                let (sources, maps) = ((ecosystems.origin_sources)(), (ecosystems.source_maps)());
                let mut store =
                    FactStore::new(&settings, baseline, recording, &previous, sources, maps);
                for frame in messages.iter().flat_map(|batch| store.handle(batch)) {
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
    mut events: impl EventStream,
    mut attribution: Attribution,
    onward: &Sender<Vec<Message>>,
    mut on_outcome: OnOutcome,
) -> Findings {
    let mut tell = |new: &[Message]| {
        for message in new {
            if let Message::Test { name, outcome, .. } = message {
                on_outcome(name, *outcome);
            }
        }
    };
    while let Some(batch) = events.next_batch() {
        attribution.command.interrupted |= events.interrupted();
        let told = attribution.run.recording.messages.len();
        batch.into_iter().for_each(|event| attribution.handle(event));
        tell(&attribution.run.recording.messages[told..]);
        // Waiting for a slow hash would lose events. What piles up is only what is new.
        let messages = &mut attribution.run.recording.messages;
        if !messages.is_empty()
            && let Err(TrySendError::Full(kept)) = onward.try_send(std::mem::take(messages))
        {
            *messages = kept;
        }
    }
    attribution.command.interrupted |= events.interrupted();
    let (messages, findings) = attribution.finish();
    tell(&messages);
    let _ = onward.send(messages);
    findings
}

fn write(mut journal: Journal, frames: &Receiver<Frame>) -> Result<(), Error> {
    frames.iter().try_for_each(|frame| journal.append(&frame))?;
    journal.close()
}
