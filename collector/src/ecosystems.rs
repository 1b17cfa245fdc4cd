//! All that the collector is told of languages and tools, beside their conventions for names.

use rtrace_tracer::Exec;

use crate::attribution::Observer;
use crate::origins::{OriginSource, SourceMap};
use crate::roles::{Role, Tool};

#[derive(Clone, Copy)]
pub struct Ecosystems {
    /// What a process outside any test is, if a runner knows it.
    pub role: fn(&Exec) -> Option<Role>,
    pub tool: fn(&Exec) -> Tool,
    /// These three are made anew for each recording, on the thread that uses them.
    pub observers: fn() -> Vec<Box<dyn Observer>>,
    pub origin_sources: fn() -> Vec<Box<dyn OriginSource>>,
    pub source_maps: fn() -> Vec<Box<dyn SourceMap>>,
}
