//! The clock that the probes read.

use std::time::Duration;

pub fn now() -> Duration {
    nix::time::ClockId::CLOCK_MONOTONIC.now().map_or(Duration::ZERO, Duration::from)
}
