//! What `doctor -- CMD` says of the project.

use std::ffi::OsString;
use std::io::{self, Write};

use rtrace_ecosystems::{Survey, outlooks};
use serde::Serialize;

use crate::context;
use crate::output::shown;
use crate::summary::shell_word;

const NO_RUNNER: &str = "Start each test with `rtrace case ID -- CMD`. Unless the command starts a \
    runner in a way that does not show here, it counts as one test";

#[derive(Serialize)]
pub struct Prospects {
    runners: Vec<Found>,
    step: String,
}

#[derive(Serialize)]
struct Found {
    name: &'static str,
    /// The file that names it, unless the command does.
    file: Option<String>,
    test: &'static str,
    narrowest: &'static str,
}

impl Prospects {
    pub fn of(command: &[OsString]) -> Self {
        let words = context::words(command);
        let (survey, mut runners, mut step) = (Survey::of(&words), Vec::new(), None);
        for it in outlooks() {
            let Some(file) = survey.place_of(it.programs) else { continue };
            let file = file.map(String::from);
            runners.push(Found { name: it.runner, file, test: it.test, narrowest: it.narrowest });
            step = step.or_else(|| (it.step)(&survey));
        }
        let line = Vec::from_iter(words.iter().map(|word| shown(shell_word(word)))).join(" ");
        let step = (step.or(runners.is_empty().then_some(NO_RUNNER)))
            .map_or_else(|| format!("Record it, with `rtrace run -- {line}`"), String::from);
        Self { runners, step }
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out)?;
        if self.runners.is_empty() {
            writeln!(out, "Found no runner that rtrace knows.")?;
        }
        for Found { name, file, test, narrowest } in &self.runners {
            let place = file.as_ref().map_or("the command".into(), shown);
            writeln!(
                out,
                "Found {name} in {place}. One test is {test}, and depends on {narrowest}."
            )?;
        }
        writeln!(out, "Next step: {}.", self.step)
    }
}
