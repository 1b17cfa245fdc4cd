//! What `rtrace select --format json` printed.

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use rtrace_model::TestName;
use serde::Deserialize;

use crate::select::Place;

#[derive(Default)]
pub struct Answer {
    pub(super) skipped: HashSet<TestName>,
    pub(super) reasons: HashMap<TestName, Vec<Reason>>,
    /// The selected tests, as they were printed.
    pub order: Vec<TestName>,
    /// The recorded time of the passes before the last.
    pub seconds_repeated: f64,
}

#[derive(Deserialize)]
pub(super) struct Reason {
    pub code: String,
    pub path: Option<String>,
    pub cause: String,
    pub piece: Option<Place>,
    pub message: String,
}

#[derive(Deserialize)]
struct Printed {
    selected: Vec<Test>,
    skipped: Vec<Test>,
    #[serde(default)]
    seconds_repeated: f64,
}

#[derive(Deserialize)]
struct Test {
    id: String,
    id_exact: Option<String>,
    #[serde(default)]
    unit: String,
    unit_exact: Option<String>,
    #[serde(default)]
    reasons: Vec<Reason>,
}

impl Test {
    fn name(&self) -> TestName {
        let bytes = |text: &String, exact: &Option<String>| -> BString {
            match exact {
                Some(exact) => percent_encoding::percent_decode_str(exact).collect(),
                None => text.as_str().into(),
            }
        };
        TestName { unit: bytes(&self.unit, &self.unit_exact), id: bytes(&self.id, &self.id_exact) }
    }
}

impl Answer {
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        let Printed { selected, skipped, seconds_repeated } = serde_json::from_slice(json)?;
        Ok(Self {
            seconds_repeated,
            order: selected.iter().map(Test::name).collect(),
            skipped: skipped.iter().map(Test::name).collect(),
            reasons: selected.into_iter().map(|test| (test.name(), test.reasons)).collect(),
        })
    }
}
