//! What `rtrace select --format json` printed.

use bstr::BString;
use hashbrown::{HashMap, HashSet};
use rtrace_model::{AllConventions, Graph, Project, TestEntry, TestName};
use serde::Deserialize;

use crate::select::{self, Place, Watched};

#[derive(Default)]
pub struct Answer {
    pub(super) skipped: HashSet<TestName>,
    pub(super) reasons: HashMap<TestName, Vec<Reason>>,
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
        let Printed { selected, skipped } = serde_json::from_slice(json)?;
        Ok(Self {
            skipped: skipped.iter().map(Test::name).collect(),
            reasons: selected.into_iter().map(|test| (test.name(), test.reasons)).collect(),
        })
    }

    /// Adds the tests that the selected run would have turned out to need, going by the full run.
    pub fn follow_up(
        &mut self,
        index: &Graph,
        after: &Graph,
        project: &Project,
        conventions: AllConventions,
    ) {
        let mut order = Vec::from_iter(after.tests.iter());
        order.sort_by_key(|test| after.scope(test.scope).number);
        let order = Vec::from_iter(order.into_iter().map(|test| test.name.clone()));
        loop {
            let reports = select::reports_of(after, |name| !self.skipped.contains(name));
            let verdict = |test: &TestEntry| {
                Vec::from_iter((!self.skipped.contains(&test.name)).then(select::Reason::failed))
            };
            let (mut verdicts, skipped) =
                (index.tests.iter().map(verdict).collect(), self.skipped.len());
            select::follow_up(
                index,
                &mut verdicts,
                Watched { project, conventions, reports: &reports, order: &order },
            );
            for (test, reasons) in index.tests.iter().zip(verdicts) {
                if !reasons.is_empty() && self.skipped.remove(&test.name) {
                    let reasons =
                        serde_json::json!(Vec::from_iter(reasons.iter().map(|it| it.json())));
                    self.reasons.insert(
                        test.name.clone(),
                        serde_json::from_value(reasons).unwrap_or_default(),
                    );
                }
            }
            if self.skipped.len() == skipped {
                break;
            }
        }
    }
}
