//! rtrace without privilege, with borrowed privilege, in namespaces, and on either backend.

mod datagrams;
mod doctor;
mod host;
mod namespaces;
mod privileges;
mod processes;
mod ptrace;
mod same_manifests;
mod services;
