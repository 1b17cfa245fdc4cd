//! Names for processes, and for whoever made something.

use std::rc::Rc;

use rtrace_model::ScopeId;

/// A process's place in the arena. Later processes have higher ones, and none is used again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub(crate) u32);

/// An ID that keeps its process in the arena after it has ended. A plain [`ProcessId`] is good only
/// until then.
pub type KeptProcess = Rc<ProcessId>;

/// Whoever wrote a file or a pipe, or serves a socket.
#[derive(Clone, PartialEq, Eq)]
pub struct Maker {
    /// The process whose timeline lies behind the scopes.
    pub process: Option<KeptProcess>,
    pub scopes: Rc<[ScopeId]>,
}

impl Maker {
    pub fn process(&self) -> Option<ProcessId> {
        self.process.as_deref().copied()
    }
}
