//! Work on all cores.

use std::thread::ScopedJoinHandle;

/// Less than this is not worth a thread.
const SMALLEST: usize = 512;

/// Calls `work` on consecutive parts of `items`, and gives the results in order.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    in_parts(items, SMALLEST, work)
}

/// Calls `work` on each of some items that take long, and gives the results in order.
pub fn each_in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let parts = in_parts(items, 1, |part| Vec::from_iter(part.iter().map(&work)));
    parts.into_iter().flatten().collect()
}

fn in_parts<T: Sync, R: Send>(
    items: &[T],
    smallest: usize,
    work: impl Fn(&[T]) -> R + Sync,
) -> Vec<R> {
    if items.len() <= smallest {
        return vec![work(items)];
    }
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    let parts = items.chunks(items.len().div_ceil(workers).max(smallest));
    std::thread::scope(|threads| {
        let running = Vec::from_iter(parts.map(|part| threads.spawn(|| work(part))));
        running.into_iter().map(finish).collect()
    })
}

/// Runs two jobs at once, the first on a thread of its own.
pub fn both<A: Send, B>(there: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|threads| {
        let there = threads.spawn(there);
        let here = here();
        (finish(there), here)
    })
}

fn finish<R>(worker: ScopedJoinHandle<R>) -> R {
    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
