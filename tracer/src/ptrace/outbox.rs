//! Sends records to rtrace from a thread of its own, so that a slow reader never stalls a test.

use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use rtrace_tracer_ebpf::{Field, Header, kind};

use crate::stream::Chunk;

/// Past this, records are counted as lost, as when the ring is full.
const BACKLOG_BYTES: usize = 64 << 20;
const INTERVAL: Duration = Duration::from_millis(2);

#[derive(Default)]
struct Queue {
    chunk: Chunk,
    lost: u32,
    closed: bool,
}

pub struct Outbox {
    queue: Arc<Mutex<Queue>>,
    sender: JoinHandle<()>,
}

fn lock(queue: &Mutex<Queue>) -> MutexGuard<'_, Queue> {
    queue.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Outbox {
    pub fn new(socket: UnixStream) -> Self {
        let queue = Arc::<Mutex<Queue>>::default();
        let shared = queue.clone();
        let sender = std::thread::spawn(move || {
            loop {
                std::thread::park_timeout(INTERVAL);
                let (chunk, closed) = {
                    let mut queue = lock(&shared);
                    (std::mem::take(&mut queue.chunk), queue.closed)
                };
                if !chunk.0.is_empty() && chunk.send(&socket).is_err() {
                    lock(&shared).closed = true;
                    return;
                }
                if closed {
                    let _ = Chunk::default().send(&socket);
                    return;
                }
            }
        });
        Self { queue, sender }
    }

    pub fn push(&self, header: Header, fields: &[(Field, &[u8])]) {
        let mut queue = lock(&self.queue);
        if queue.chunk.0.len() > BACKLOG_BYTES {
            queue.lost += 1;
        } else if !queue.closed {
            let lost = queue.lost;
            queue.chunk.push(Header { lost, ..header }, fields);
        }
    }

    /// Sends what is queued without waiting for the next interval.
    pub fn hurry(&self) {
        self.sender.thread().unpark();
    }

    /// Whether anyone still listens.
    pub fn is_open(&self) -> bool {
        !lock(&self.queue).closed
    }

    pub fn close(&self) {
        let mut queue = lock(&self.queue);
        if !std::mem::replace(&mut queue.closed, true) {
            let lost = queue.lost;
            queue.chunk.push(Header { kind: kind::SYNC, lost, ..Header::default() }, &[]);
        }
        self.hurry();
    }

    pub fn finish(self) {
        self.close();
        let _ = self.sender.join();
    }
}
