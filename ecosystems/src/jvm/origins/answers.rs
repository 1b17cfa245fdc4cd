//! Stores what a JVM's class path answers to each question that its tests have raised.

use std::path::PathBuf;

use hashbrown::HashMap;
use rtrace_collector::FactStore;
use rtrace_model::{Answer, Contents};

use crate::jvm::bytecode::{ClassPath, Part, Question};
use crate::jvm::messages::{Asked, Launched};

#[derive(Default)]
pub struct Answers {
    /// The JVMs of one module share theirs.
    class_paths: HashMap<Vec<PathBuf>, ClassPath>,
    places: HashMap<u32, Vec<PathBuf>>,
    /// Of the JVMs whose class paths are not yet known.
    waiting: Vec<Asked>,
}

impl Answers {
    pub fn launch(&mut self, store: &mut FactStore, Launched { jvm, places }: &Launched) {
        // A later step of the build may have changed what an earlier JVM had.
        self.class_paths
            .retain(|known, _| self.places.values().any(|it| it == known) && known != places);
        self.class_paths.insert(places.clone(), ClassPath::open(&store.settings.project, places));
        self.places.insert(*jvm, places.clone());
        for asked in Vec::from_iter(self.waiting.extract_if(.., |it| it.jvm == *jvm)) {
            self.answer(store, &asked);
        }
    }

    /// A scope that gets no answer is always judged by what it holds.
    pub fn answer(&mut self, store: &mut FactStore, asked: &Asked) {
        let Some(places) = self.places.get(&asked.jvm) else {
            return self.waiting.push(asked.clone());
        };
        let Some(class_path) = self.class_paths.get_mut(places) else { return };
        let (class, method) = asked.question.split();
        let is_at_home = |home: &PathBuf| match asked.question.part.is_of_class() {
            true => class_path.home(class) == Some(home),
            false => places.contains(home),
        };
        if !asked.home.iter().all(is_at_home) {
            return;
        }
        let mut question = asked.question.clone();
        match question.part {
            Part::Method => {
                let title = class_path.class(class).and_then(|it| it.lambdas.get(method).cloned());
                question.subject = format!("{class}\n{}", title.as_deref().unwrap_or(method));
            }
            Part::Sought => {
                // A class that was found has an answer of its own, or its library has.
                let is_open = |name: &&str| !name.ends_with(".class") || !class_path.has(name);
                let names = Vec::from_iter(question.subject.lines().filter(is_open));
                question = Question::new(Part::Sought, names.join("\n"));
            }
            _ => {}
        }
        let digest = class_path.answer(&question).unwrap_or_default();
        let notes = vec![Answer { question: question.to_string(), digest }.note()];
        let scope = store.stored_scope(asked.scope);
        store.builder.extend(scope, Vec::new(), Contents { notes, ..Contents::default() });
    }
}
