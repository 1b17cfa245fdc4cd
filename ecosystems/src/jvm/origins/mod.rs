//! From classes, JARs and copied resources back to their sources, whether or not the build was traced.

mod answers;
mod entries;
mod known;
mod names;
mod outputs;
mod scopes;
mod sources;

use std::any::Any;
use std::cell::RefCell;
use std::path::Path;

use rtrace_collector::{FactStore, Observation, Origin, SourceMap};
use rtrace_model::{Fact, FactId, Fingerprint};

use self::known::{CodeFile, KnownClasses, Mapper};
use super::messages::UpToDate;

#[derive(Default)]
pub struct Outputs(RefCell<KnownClasses>, RefCell<answers::Answers>);

impl SourceMap for Outputs {
    fn origin(
        &self,
        store: &mut FactStore,
        of: &Observation,
        state: &Fingerprint,
    ) -> Option<Origin> {
        Mapper { known: &self.0, store }.origin(of, state)
    }

    fn stored(&self, id: FactId, fact: &Fact, of: &Observation, place: &Path) {
        self.0.borrow_mut().files.extend(CodeFile::of(of, place, fact).map(|file| (id, file)));
    }

    fn receive(&self, store: &mut FactStore, message: &dyn Any) {
        if let Some(UpToDate(path)) = message.downcast_ref() {
            self.0.borrow_mut().up_to_date.insert(path.clone());
        } else if let Some(launched) = message.downcast_ref() {
            self.1.borrow_mut().launch(store, launched);
        } else if let Some(asked) = message.downcast_ref() {
            self.1.borrow_mut().answer(store, asked);
        } else if let Some(entry) = message.downcast_ref() {
            Mapper { known: &self.0, store }.fill_entry(entry);
        }
    }
}
