//! Jest, in one process or with workers. The script that Node preloads loads the plugin.

use std::io;

use bstr::BString;
use rtrace_model::name_matches;
use rtrace_tracer::Exec;

use crate::{Injection, Occasion, Plugin, Role, Runner, file_name, node};

pub(crate) struct Jest;

pub(crate) fn is_jest(word: &BString) -> bool {
    name_matches(file_name(word), Some(b"jest|jest.js"))
}

impl Runner for Jest {
    fn recognise(&self, exec: &Exec) -> Option<Role> {
        let (program, rest) = exec.arguments.split_first()?;
        let script = rest.iter().find(|word| !word.starts_with(b"-"))?;
        (file_name(program) == b"node" && is_jest(script))
            .then_some(Role::plugged("Jest", node::ADVICE))
    }

    fn plugin(&self) -> Option<Plugin> {
        Some(node::PLUGIN)
    }

    fn inject(&self, injection: &mut Injection, _: Occasion) -> io::Result<()> {
        node::write(injection, "transforms.cjs", include_str!("transforms.cjs"))?;
        node::write(injection, "jest.cjs", include_str!("jest.cjs")).map(drop)
    }
}
