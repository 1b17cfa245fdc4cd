//! What a plan was made from.

use bstr::BString;
use rtrace_ecosystems::conventions;
use rtrace_model::Project;
use rtrace_selector::config::Config;
use rtrace_selector::select::{Changes, Question};

pub(super) struct Asked {
    pub time: std::time::SystemTime,
    pub config: Config,
    pub changes: Changes,
    pub context: Vec<(String, BString)>,
    pub built: bool,
    pub cautious: bool,
    pub ignore_outside: bool,
}

impl Asked {
    pub fn question<'a>(&'a self, project: &'a Project) -> Question<'a> {
        Question {
            project,
            config: &self.config,
            changes: &self.changes,
            context: &self.context,
            environment: true,
            built: self.built,
            cautious: self.cautious,
            ignore_outside: self.ignore_outside,
            conventions: conventions(),
            all_reasons: false,
        }
    }
}
