//! Ways in which a red suite could pass, or a green one fail, under default settings.

mod commands;
mod origins;
mod plugins;
mod processes;
