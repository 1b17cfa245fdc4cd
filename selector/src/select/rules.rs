//! Each rule in turn.

use super::compare::Comparison;
use super::needs::{bring_dependents, bring_writers};
use super::selector::{Selector, Verdicts};

impl<'a> Selector<'a> {
    pub(super) fn by_all_rules(mut self, comparison: &Comparison<'a>) -> Verdicts {
        let (settled, cut) = (std::mem::take(&mut self.settled), std::mem::take(&mut self.cut));
        self.by_outcome();
        self.by_gaps();
        self.by_context();
        // What a run has shown speaks only for changes to files.
        (self.settled, self.cut) = (settled, cut);
        self.by_differences(&comparison.differences);
        comparison.declarations.iter().for_each(|reached| self.by_declarations(reached));
        self.by_built_code(comparison);
        (self.settled, self.cut) = Default::default();
        self.by_configuration();
        self.by_empty_trace();
        self.by_outside_servers(&comparison.status);
        if self.question.environment {
            self.by_environment(&comparison.status);
        }
        self.by_format();
        bring_dependents(self.graph, &mut self.verdicts);
        bring_writers(self.graph, &mut self.verdicts);
        self.verdicts
    }
}
