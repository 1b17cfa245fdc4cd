//! Programs that would notice a tracer, or that have privileges of their own.
