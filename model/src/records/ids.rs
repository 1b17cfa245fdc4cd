//! Positions in the tables of a graph.

pub type PathId = u32;
pub type FactId = u32;
pub type SetId = u32;
pub type ScopeId = u32;
pub type RecordingId = u32;
