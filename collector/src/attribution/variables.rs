//! Reads of environment variables that can be seen. The selector searches files for the others.

use bstr::BString;
use rtrace_model::{Note, split_path};
use rtrace_tracer::Exec;

use super::Attribution;
use super::process::Process;
use crate::ledger::Remark;

impl Attribution {
    /// With no name, the process went through all variables.
    pub(super) fn read_variable(&mut self, process: &Process, name: Option<BString>) {
        let note = match name {
            Some(name) => Note::new(Note::VARIABLE, name),
            None => Note::new(Note::ALL_VARIABLES, ""),
        };
        let note = self.ledger.remark(Remark::Note(note));
        self.charge_for_good(process, note);
    }

    /// `env` and `printenv` read what they are told to, or else everything.
    pub(super) fn note_printed_variables(&mut self, process: &Process, exec: &Exec) {
        let is_operand = |pair: &&[BString]| {
            !pair[1].starts_with(b"-") && !pair[1].contains(&b'=') && pair[0] != "-u"
        };
        let mut words =
            exec.arguments.windows(2).filter(is_operand).map(|pair| &pair[1]).peekable();
        match split_path(&exec.lookup.name).1 {
            b"env" | b"printenv" if words.peek().is_none() => self.read_variable(process, None),
            b"printenv" => words.for_each(|name| self.read_variable(process, Some(name.clone()))),
            _ => {}
        }
    }
}
