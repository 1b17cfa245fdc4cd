//! Ways in which a red suite could pass, or a green one fail, under default settings.

mod calls;
mod commands;
mod environment;
mod names;
mod origins;
mod plugins;
mod processes;
mod secrets;
mod servers;
mod wrapping;
