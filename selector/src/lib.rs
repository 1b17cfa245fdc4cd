//! Questions to an index. This crate does not know the tracer, is internal to rtrace, and has no
//! stable API.

pub mod config;
pub mod export;
pub mod json;
pub mod junit;
pub mod left_out;
pub mod manifest;
pub mod order;
pub mod replay;
pub mod report;
pub mod select;
pub mod unused;
pub mod validation;
mod walks;
pub mod words;
pub mod writes;
