//! A line on the terminal while something takes long. Logs never get it.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rtrace_model::files_hashed;

use crate::output::count;

const PATIENCE: Duration = Duration::from_millis(500);
const CLEAR_LINE: &str = "\r\x1b[K";

/// `work` must print nothing.
pub fn during<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    if !std::io::stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|it| it == "dumb") {
        return work();
    }
    let (start, before, (_running, is_over)) =
        (Instant::now(), files_hashed(), mpsc::channel::<()>());
    std::thread::scope(|threads| {
        threads.spawn(move || {
            let mut end = "";
            while is_over.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                let hashed = match files_hashed() - before {
                    0 => String::new(),
                    files => format!(", {} hashed", count(files, "file")),
                };
                let seconds = start.elapsed().as_secs();
                let _ =
                    write!(std::io::stderr(), "{CLEAR_LINE}rtrace: {doing} ({seconds} s{hashed})");
                end = CLEAR_LINE;
            }
            let _ = write!(std::io::stderr(), "{end}");
        });
        let _running = _running;
        work()
    })
}
