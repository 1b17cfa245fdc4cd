//! What a run tells `watch` as it goes: one JSON object on each line of a file.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use rtrace_model::{Outcome, TestName};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Events(Option<File>);

impl Events {
    pub fn to(file: Option<&Path>) -> Self {
        Self(file.and_then(|file| File::options().append(true).open(file).ok()))
    }

    /// The tests matter more than their events.
    pub fn send(&self, event: &Value) {
        let _ = self.0.as_ref().map(|mut file| file.write_all(format!("{event}\n").as_bytes()));
    }

    pub fn test_ended(&self, name: &TestName, outcome: Outcome) {
        // Until its runner gives a verdict, a test's outcome is unknown.
        if self.0.is_some() && outcome != Outcome::Unknown {
            let id = name.label().to_string();
            self.send(&json!({"event": "test", "id": id, "outcome": outcome.name()}));
        }
    }
}
