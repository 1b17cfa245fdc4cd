//! A bar on the terminal, with the time left. A log gets only a line for each commit.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use crate::output::say;
use crate::plan::duration;

pub struct Progress {
    bar: ProgressBar,
    /// When each step of this process ended, after when the first began.
    times: Vec<Instant>,
}

impl Progress {
    pub fn new(done: usize, steps: usize) -> Self {
        let bar = ProgressBar::new(steps as u64).with_position(done as u64);
        let progress =
            Self { bar: bar.with_finish(ProgressFinish::AndClear), times: vec![Instant::now()] };
        progress.expect_end(None);
        progress.bar.enable_steady_tick(Duration::from_millis(500));
        progress
    }

    fn expect_end(&self, end: Option<Instant>) {
        let left = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let left = end.map(|end| end.saturating_duration_since(Instant::now()).as_secs_f64());
            let _ = match left.map(f64::ceil) {
                Some(seconds @ ..120.0) => write!(out, ", about {} s left", seconds.max(1.0)),
                Some(seconds) => write!(out, ", about {} left", duration(seconds)),
                None => Ok(()),
            };
        };
        let style =
            ProgressStyle::with_template("rtrace: [{bar:24}] {pos}/{len}{left}: {wide_msg}");
        let style = style.expect("the template is fixed").progress_chars("=> ");
        self.bar.set_style(style.with_key("left", left));
    }

    pub fn doing(&self, what: String) {
        self.bar.set_message(what);
    }

    pub fn say(&self, line: &str) {
        self.bar.suspend(|| say!("{line}"));
    }

    pub fn step(&mut self) {
        self.bar.inc(1);
        self.times.push(Instant::now());
        // The first step builds from nothing, so it says little of the others.
        let times = &self.times[usize::from(self.times.len() > 2)..];
        let each = times[0].elapsed() / (times.len() - 1) as u32;
        let steps = self.bar.length().unwrap_or_default().saturating_sub(self.bar.position());
        self.expect_end(Some(Instant::now() + each * steps as u32));
    }
}
