//! What an event comes to, for attribution to act on.

use std::rc::Rc;

use rtrace_model::{AccessKind, ScopeId};

use super::tree::NodeId;
use crate::makers::Maker;
use crate::observation::Seen;

/// One path, touched in one way.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Touch {
    pub node: NodeId,
    pub kind: AccessKind,
    pub seen: Seen,
    /// The run made the file.
    pub generated: bool,
    /// An installer of the run has left it so. It is judged as it is now, and not by its origin alone.
    pub is_installed: bool,
    /// Where the run has moved it.
    pub now_at: Option<NodeId>,
}

impl Touch {
    /// Of a path as the run found it.
    pub fn new(node: NodeId, kind: AccessKind, seen: Seen) -> Self {
        Self { node, kind, seen, generated: false, is_installed: false, now_at: None }
    }
}

pub enum Access {
    Touch(Touch),
    /// The run made the file, so to touch it is also to depend on what its makers had read. This
    /// comes just before the touch.
    Origin {
        node: NodeId,
        kind: AccessKind,
        makers: Vec<Maker>,
    },
}

impl Access {
    pub fn node_and_kind(&self) -> (NodeId, AccessKind) {
        let (Self::Touch(Touch { node, kind, .. }) | Self::Origin { node, kind, .. }) = self;
        (*node, *kind)
    }
}

pub enum Effect {
    Access(Access),
    /// A folder that these scopes made was used.
    UsedFolderOf(Rc<[ScopeId]>),
    /// This file or folder of the project's repository was read.
    Git(NodeId),
    /// A file was made that is not temporary.
    MadeLastingFile,
    Gap(&'static str, &'static str),
}

impl From<Touch> for Effect {
    fn from(touch: Touch) -> Self {
        Self::Access(Access::Touch(touch))
    }
}
