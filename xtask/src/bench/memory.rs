//! The time and the memory that a recording takes.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// Gives the seconds that it took, and the most megabytes that its own process had.
pub fn watch_memory(command: &mut std::process::Command) -> Result<(f64, u64)> {
    let (start, mut child, mut peak) =
        (Instant::now(), command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?, 0);
    loop {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kibibytes =
            status.split_once("VmHWM:").and_then(|it| it.1.split_whitespace().next()?.parse().ok());
        peak = kibibytes.unwrap_or(peak);
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "the recording failed, or has a gap");
            return Ok((start.elapsed().as_secs_f64(), peak * 1024 / 1_000_000));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
