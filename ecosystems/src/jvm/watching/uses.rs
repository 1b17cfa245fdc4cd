//! The scopes that stand for one use of a class path each. Inside, each has what the use was made
//! from. Once the build is done, its question to the class path speaks for all of that.

use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use hashbrown::HashMap;
use rtrace_collector::{Charge, NodeId, ProcessId, Run, ScopeEntry};
use rtrace_model::{FactId, Relation, ScopeId, ScopeKind};

use crate::jvm::bytecode::{Part, Question};
use crate::jvm::messages::{Asked, ScopeOfEntry, Usage, UsedEntry};
use crate::shared::deferred::WholeFiles;

/// A class file that was read, alone or as an entry of an archive.
#[derive(Clone)]
pub struct ClassFile {
    /// The read of the whole file.
    pub file: FactId,
    pub entry: Option<BString>,
    /// As `shop/Cart`.
    pub name: String,
    /// The folder or the archive.
    pub place: NodeId,
}

pub struct Uses {
    /// Tells this JVM from the run's others.
    jvm: u32,
    files: WholeFiles,
    scopes: HashMap<(Option<FactId>, Question), ScopeId>,
}

pub fn declared(scope: ScopeId) -> ScopeEntry {
    ScopeEntry::Use(scope, Relation::Declared)
}

impl Uses {
    pub fn new(jvm: u32) -> Self {
        Self { jvm, files: WholeFiles::default(), scopes: HashMap::new() }
    }

    /// Keeps the whole of a file off the floor, but for a selection that trusts no evidence.
    pub fn spare_whole(
        &mut self,
        run: &mut Run,
        process: ProcessId,
        file: FactId,
        charges: &[Charge],
    ) {
        let (whole, _) = self.files.add(run, file, ScopeKind::Class, charges);
        run.processes[process].spare(ScopeEntry::Use(whole, Relation::Floor));
    }

    /// Also says whether it is new.
    fn scope(
        &mut self,
        run: &mut Run,
        file: Option<FactId>,
        question: Question,
        home: Option<PathBuf>,
    ) -> (ScopeId, bool) {
        let key = (file, question);
        if let Some(known) = self.scopes.get(&key) {
            return (*known, false);
        }
        let title = match key.1.part {
            Part::Places | Part::Sought => "path".into(),
            _ => key.1.split().0.replace('/', if key.1.part.is_of_class() { "." } else { "/" }),
        };
        let scope = run.recording.scope(ScopeKind::Class, title.into());
        run.recording.tell_source_map(Asked {
            jvm: self.jvm,
            scope,
            question: key.1.clone(),
            home,
        });
        self.scopes.insert(key, scope);
        (scope, true)
    }

    /// For accesses that the question speaks for, if there are any.
    pub fn of_accesses(
        &mut self,
        run: &mut Run,
        question: Question,
        charges: &[Charge],
    ) -> ScopeEntry {
        let (scope, _) = self.scope(run, None, question, None);
        charges.iter().for_each(|charge| run.recording.add(scope, charge.item));
        declared(scope)
    }

    /// For a look at an archive, which the class path speaks for if it turns out to have that.
    pub fn of_archive(&mut self, run: &mut Run, look: FactId, archive: NodeId) -> ScopeEntry {
        let home = Some(run.files.tree.os_path(archive));
        let (scope, _) = self.scope(run, Some(look), Question::new(Part::Places, ""), home);
        run.recording.add(scope, ScopeEntry::Fact(look));
        declared(scope)
    }

    /// For a part of a file whose whole has been spared.
    pub fn of_entry(
        &mut self,
        run: &mut Run,
        used: UsedEntry,
        question: Question,
        place: NodeId,
    ) -> ScopeEntry {
        let home = Some(run.files.tree.os_path(place));
        let (scope, is_new) = self.scope(run, Some(used.file), question, home);
        if is_new {
            let whole = self.files.0[&used.file];
            run.recording.tell_source_map(ScopeOfEntry { scope, whole, used });
        }
        declared(scope)
    }

    /// `method` is empty unless the part is one.
    pub fn of_class(
        &mut self,
        run: &mut Run,
        class: &ClassFile,
        part: Part,
        method: &BString,
    ) -> ScopeEntry {
        let (usage, subject) = match part {
            Part::Method => (
                Usage::Method(method.clone()),
                format!("{}\n{}", class.name, method.to_str_lossy()),
            ),
            Part::AllMethods => (Usage::Code, class.name.clone()),
            Part::Resource => (Usage::Data, format!("{}.class", class.name)),
            Part::Loaded | Part::Named | Part::Dispatch | Part::Fixtures => {
                (Usage::Shape, class.name.clone())
            }
            _ => (Usage::Members, class.name.clone()),
        };
        let used = UsedEntry { file: class.file, entry: class.entry.clone(), usage };
        self.of_entry(run, used, Question::new(part, subject), class.place)
    }
}
