//! What an ecosystem is made of. Each fills in only the parts that it needs.

use std::io;

use bstr::BString;
use rtrace_collector::{Observer, OriginSource, Role, SourceMap, Tool};
use rtrace_model::Conventions;
use rtrace_tracer::Exec;

use super::additions::Addition;
use super::command::{KeptWords, Launcher, StartingPoint};
use super::injection::{Injection, RunOptions};
use super::outlook::Outlook;
use super::signs::Plugin;
use super::wrapper::Wrapper;

pub struct Ecosystem {
    pub runners: &'static [&'static dyn Runner],
    /// What `doctor` says of each runner before it has run.
    pub outlooks: &'static [Outlook],
    /// Programs that start a runner's command, such as `npx`.
    pub launchers: &'static [Launcher],
    /// What a program does in a build, if it is one of this ecosystem's.
    pub tool: fn(&Exec) -> Tool,
    /// Its languages, and what the names of its files and variables mean.
    pub conventions: Conventions,
    pub observers: fn() -> Vec<Box<dyn Observer>>,
    pub origin_sources: fn() -> Vec<Box<dyn OriginSource>>,
    pub source_maps: fn() -> Vec<Box<dyn SourceMap>>,
}

impl Ecosystem {
    pub const EMPTY: Self = Self {
        runners: &[],
        outlooks: &[],
        launchers: &[],
        tool: |_| Tool::default(),
        conventions: Conventions::NONE,
        observers: Vec::new,
        origin_sources: Vec::new,
        source_maps: Vec::new,
    };
}

/// A test runner, or a plugin that several share. Every method is optional.
pub trait Runner: Sync {
    /// What a process is, going by how it was started. Only those outside any test are asked about.
    fn recognise(&self, _exec: &Exec) -> Option<Role> {
        None
    }

    /// If `program` starts this runner, those of its `words` that a recording depends on.
    fn kept_words(
        &self,
        _program: &BString,
        _words: &[BString],
        _start: &StartingPoint,
    ) -> Option<KeptWords> {
        None
    }

    /// With this, `inject` is called only for a project that shows signs of the runner.
    fn plugin(&self) -> Option<Plugin> {
        None
    }

    /// Adds what the command needs so that this runner's tests get IDs, and it follows a selection.
    fn inject(&self, _injection: &mut Injection, _options: RunOptions) -> io::Result<()> {
        Ok(())
    }

    /// The variables that `inject` adds to, so that a test can be rid of that.
    fn additions(&self) -> &'static [Addition] {
        &[]
    }

    /// For rules that say what the runner itself touches for no test's sake.
    fn observer(&self) -> Option<Box<dyn Observer>> {
        None
    }

    /// The programs that rtrace can stand in for. [`Wrapper::link`] gives the path of each.
    fn wrappers(&self) -> &'static [Wrapper] {
        &[]
    }
}
