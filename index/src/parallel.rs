//! Work on all cores.

/// Less than this is not worth a thread.
const SMALLEST: usize = 512;

/// Calls `work` on consecutive parts of `items`, and gives the results in order.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    if items.len() <= SMALLEST {
        return vec![work(items)];
    }
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    let parts = items.chunks(items.len().div_ceil(workers).max(SMALLEST));
    std::thread::scope(|threads| {
        let running = Vec::from_iter(parts.map(|part| threads.spawn(|| work(part))));
        let results = running.into_iter().map(|worker| worker.join());
        results
            .map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
