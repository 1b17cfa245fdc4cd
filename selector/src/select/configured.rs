//! The tests that `rtrace.toml` selects.

use rtrace_model::*;

use super::inputs;
use super::question::Question;
use super::reason::{Reason, ReasonCode};
use super::selector::Selector;

impl Selector<'_> {
    pub(super) fn by_configuration(&mut self) {
        let (graph, Question { config, .. }) = (self.graph, self.question);
        let named = |patterns: &crate::config::Tests, test: &TestEntry| {
            patterns.matches(&test.name.id) || patterns.matches(&test.name.label())
        };
        self.add(|test| {
            named(&config.always_run, test)
                .then(|| Reason::new(ReasonCode::AlwaysRun, "rtrace.toml says that it always runs"))
        });
        let mut by_inputs =
            |paths: &crate::config::Paths, code, applies: &dyn Fn(&TestEntry) -> bool| {
                for input in inputs::Input::all(paths, self.question) {
                    self.add(|test| {
                        let path =
                            input.change_since(graph.recording(test)).filter(|_| applies(test))?;
                        let message =
                            format!("{path} may have changed, and rtrace.toml makes it an input");
                        Some(Reason::new(code, message).about(path))
                    });
                }
            };
        by_inputs(&config.select_all, ReasonCode::SelectAll, &|_| true);
        for entry in &config.test {
            by_inputs(&entry.inputs, ReasonCode::Input, &|test| named(&entry.ids, test));
        }
        for service in &config.service {
            let is_it = |note: &Note| {
                note.code == Note::CONNECTION && service.addresses.matches(&note.subject)
            };
            let connects = |scope: &ScopeId| graph.scope(*scope).contents.notes.iter().any(is_it);
            let hops =
                graph.spread((0..graph.scopes.len() as ScopeId).filter(connects), |_, _| true);
            by_inputs(&service.inputs, ReasonCode::Input, &|test| {
                hops[test.scope as usize].is_some()
            });
        }
    }
}
