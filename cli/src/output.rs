//! Results go to stdout, and everything else to stderr.

use std::io::{self, BufWriter, StdoutLock, Write};

use bstr::ByteSlice;
use clap::{Args, ValueEnum};
use serde::Serialize;

/// One line on stderr. Unlike `eprintln!`, it does not panic when that is closed.
macro_rules! say {
    ($($text:tt)+) => {{
        let line = format!("rtrace: {}\n", format_args!($($text)+));
        let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    }};
}
pub(crate) use say;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// The flags of a command that prints a list.
#[derive(Args)]
pub struct ListStyle {
    /// The form of the result
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// End each item with NUL, for items that hold a line break
    #[arg(short = 'z', conflicts_with = "format")]
    pub nul: bool,
}

impl ListStyle {
    /// Prints each item byte for byte.
    pub fn print(&self, items: impl IntoIterator<Item = impl AsRef<[u8]>>) -> io::Result<()> {
        let mut out = stdout();
        let mut broken = false;
        for item in items {
            broken |= !self.nul && item.as_ref().contains(&b'\n');
            out.write_all(item.as_ref())?;
            out.write_all(if self.nul { b"\0" } else { b"\n" })?;
        }
        out.flush()?;
        if broken {
            say!("an item holds a line break. Use -z or --format json to tell the items apart");
        }
        Ok(())
    }
}

pub fn stdout() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(64 << 10, io::stdout().lock())
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut out = stdout();
    serde_json::to_writer(&mut out, value)?;
    out.write_all(b"\n")?;
    out.flush()
}

/// The user's text for a person to read: quoted if it could break the line or drive the terminal.
pub fn shown(text: impl AsRef<[u8]>) -> String {
    match text.as_ref().to_str() {
        Ok(text) if !text.contains(char::is_control) => text.into(),
        _ => format!("{:?}", text.as_ref().as_bstr()),
    }
}

/// Such as `1 test` or `3 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A hint that names the candidate most like `wanted`, or nothing if none is close.
pub fn near_match<'a>(wanted: &[u8], candidates: impl Iterator<Item = &'a [u8]>) -> String {
    let wanted = wanted.to_str_lossy().to_lowercase();
    let score = |candidate: &[u8]| {
        let candidate = candidate.to_str_lossy().to_lowercase();
        let bonus = if candidate.ends_with(&wanted) {
            1.0
        } else {
            0.6 * f64::from(candidate.contains(&wanted))
        };
        strsim::sorensen_dice(&wanted, &candidate) + bonus
    };
    let best = candidates
        .map(|candidate| (score(candidate), candidate))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let best = best.filter(|(score, _)| *score >= 0.5);
    best.map(|(_, best)| format!(" Did you mean {}?", shown(best))).unwrap_or_default()
}
