//! Once a run has read what may be a password, the digests of its values go under the key.

use bstr::BString;
use hashbrown::HashSet;
use rtrace_model::{Note, Recording, Values, secrets};

pub struct SecretsMet {
    variables: HashSet<BString>,
    pub any: bool,
}

impl SecretsMet {
    pub fn new(recording: &Recording, command: &[BString]) -> Self {
        let secret = recording.variables.iter().filter(|variable| variable.key.is_some());
        let line = bstr::join("\0", command);
        Self {
            variables: secret.map(|variable| variable.name.clone()).collect(),
            any: secrets::hide(&line) != line,
        }
    }

    /// The note as it may be stored.
    pub fn pass(&mut self, note: Note) -> Note {
        match note.code.as_str() {
            Note::VARIABLE => self.any |= self.variables.contains(&note.subject),
            Note::ALL_VARIABLES => self.any |= !self.variables.is_empty(),
            Note::LOADED | Note::COLLECTED if self.any => {
                return Note {
                    subject: Values::from_stored(&note.subject).sealed().stored(),
                    ..note
                };
            }
            _ => {}
        }
        note
    }
}
