//! An inferred origin hides no change.
