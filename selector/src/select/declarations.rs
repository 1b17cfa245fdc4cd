//! Who can reach the changed declarations of a script. The manual has the rule for each language.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BStr, BString};
use rtrace_model::*;

use super::difference::{CHANGED, Difference, Place};
use super::edits;
use super::scripts::{CodeFile, Script};

type Words = BTreeSet<String>;

/// The names that code outside the project spells.
pub fn foreign_names(graph: &Graph) -> Names {
    let mut names = Names::default();
    let notes = graph.scopes.iter().flat_map(|scope| &scope.contents.notes);
    notes.filter(|it| it.code == Note::FOREIGN).for_each(|it| names.add_stored(&it.subject));
    names
}

/// What one file's changed declarations come to.
pub struct Reached {
    pub source: PathId,
    /// The pieces that can reach them.
    pub facts: BTreeMap<FactId, Difference>,
    /// A scope that looked up one of these at run time has reached them too.
    pub names: Names,
    pub lookup: Difference,
}

pub struct Edit<'a> {
    id: PathId,
    source: &'a CodeFile<'a>,
    language: &'static dyn Language,
    /// As they are in the file, each with the words for it.
    declared: BTreeMap<String, String>,
    removed: Words,
    /// The changed names that an attribute of any object may stand for.
    members: Words,
    /// For each file, those of its own names that stand for something changed.
    locals: BTreeMap<BString, Words>,
    /// For each name of a module, those of its names that do.
    exported: BTreeMap<String, Words>,
    /// A class has changed as a whole.
    has_classes: bool,
    /// Code outside the project spells one of those names, and may be handed the module.
    is_loose: bool,
    what: &'static str,
}

impl<'a> Edit<'a> {
    pub fn of(id: PathId, source: &'a CodeFile<'a>, language: &'static dyn Language) -> Self {
        let (declared, removed, members, locals, exported, has_classes, is_loose) =
            Default::default();
        Self {
            id,
            source,
            language,
            declared,
            removed,
            members,
            locals,
            exported,
            has_classes,
            is_loose,
            what: CHANGED,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.declared.is_empty()
    }

    pub fn form(&self) -> Form {
        self.language.form()
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.declared.keys()
    }

    pub fn compare(&mut self, then: &[(String, Digest)], now: &Outline) {
        let then = BTreeMap::from_iter(then.iter().map(|(name, digest)| (name, digest)));
        for name in then.keys().copied().chain(now.declarations.keys()) {
            let (was, is) = (then.get(name).copied(), now.declarations.get(name));
            if was != is.map(|piece| &piece.digest) {
                self.declared.insert(name.clone(), edits::declaration(name, was.is_some(), now));
                self.removed.extend(is.is_none().then(|| name.clone()));
                self.has_classes |=
                    now.descriptions.contains_key(&(Description::Shape, name.clone()))
                        && !now.functions.contains_key(name);
            }
        }
    }

    /// A name that was seen to stand for something else.
    pub fn add_value(&mut self, name: &str, is_class: bool) {
        self.declared.insert(name.into(), name.into());
        self.has_classes |= is_class;
    }

    /// `what` says of the file what has happened.
    pub fn follow(mut self, scripts: &[Script], foreign: &Names, what: &'static str) -> Reached {
        self.what = what;
        // With no evidence on it, code outside the project may spell anything.
        let is_foreign = |name: &str| foreign.is_empty() || foreign.contains(name);
        for name in Vec::from_iter(self.declared.keys().cloned()) {
            let (first, last) = (name.split('.').next(), name.rsplit('.').next());
            let (first, last) = (first.unwrap_or_default(), last.unwrap_or_default());
            if name.contains('.') && !is_foreign(last) && !self.language.is_implicit(last) {
                self.members.insert(last.into());
            } else {
                self.has_classes |= name.contains('.');
                self.add_local(self.source.path, first);
            }
        }
        while scripts.iter().fold(false, |grew, script| self.follow_imports(script) | grew) {}
        let scripts = Vec::from_iter(scripts.iter().filter(|it| self.may_concern(it)));
        let own = Words::from_iter(self.exported.values().flatten().cloned());
        // Nobody is handed a module in order to get at what that has from the standard library.
        let is_borrowed = |name: &String| {
            let outlines = scripts.iter().filter(|it| it.source.path == self.source.path);
            let mut imports = outlines.filter_map(|it| it.outline()).flat_map(|it| &it.imports);
            imports.any(|it| it.here == *name && it.theirs == *name && it.is_standard)
        };
        let is_foreign = own.iter().any(|name| is_foreign(name) && !is_borrowed(name));
        self.is_loose = is_foreign;
        if scripts.iter().flat_map(|it| it.pieces()).any(|it| self.hands_module_on(it)) {
            self.members.extend(own.iter().cloned());
        }
        self.members
            .extend(self.language.subclasses().filter(|_| self.has_classes).map(String::from));

        let mut names = Vec::from_iter(own.iter().chain(&self.members).cloned());
        names.extend(self.declared.keys().map(|name| format!("{name} (submodule)")));
        let modules = self.exported.keys().filter(|_| is_foreign);
        names.extend(modules.map(|module| format!("{module} (module)")));
        let (facts, lookup) = (self.users(&scripts), "that name is looked up at run time");
        names.extend(self.new_imports(&scripts).map(|it| format!("{} (unfinished)", it.module)));
        Reached {
            source: self.id,
            facts,
            names: names.iter().collect(),
            lookup: self.difference(lookup.into()),
        }
    }

    /// Returns whether it is new.
    fn add_local(&mut self, path: &BStr, name: &str) -> bool {
        self.exported.entry(self.language.module_name(path)).or_default().insert(name.into());
        self.locals.entry(path.into()).or_default().insert(name.into())
    }

    fn may_concern(&self, script: &Script) -> bool {
        let words = self.exported.iter().flat_map(|(module, names)| names.iter().chain([module]));
        script.source.path == self.source.path || script.may_use(words.chain(&self.members))
    }

    /// The changed names that this module of a script stands for.
    fn names_in(&self, module: &str, script: &Script) -> Vec<&String> {
        match module {
            Import::OWN => self.locals.get(script.source.path).into_iter().flatten().collect(),
            Import::ANY => self.exported.values().flatten().collect(),
            _ => self.exported.get(module).into_iter().flatten().collect(),
        }
    }

    /// Whether it learned a name.
    fn follow_imports(&mut self, script: &Script) -> bool {
        let outline = self.may_concern(script).then(|| script.outline()).flatten();
        let mut grew = false;
        for Import { module, theirs, here, .. } in outline.into_iter().flat_map(|it| &it.imports) {
            let names = self.names_in(module, script).into_iter();
            let names = names.filter(|name| theirs == "*" || *name == theirs);
            let names = names.map(|name| if theirs == "*" { name.clone() } else { here.clone() });
            for name in Vec::from_iter(names.filter(|name| !name.is_empty())) {
                grew |= self.add_local(script.source.path, &name);
            }
            // The module itself goes by another name there.
            if let Some(names) = self.exported.get(theirs).filter(|_| !here.is_empty()).cloned() {
                let alias = self.exported.entry(here.clone()).or_default();
                grew |= names.into_iter().fold(false, |grew, name| alias.insert(name) | grew);
            }
        }
        grew
    }

    /// The imports that the edit has added or changed, and that could fail.
    fn new_imports<'s>(&'s self, scripts: &'s [&Script]) -> impl Iterator<Item = &'s Import> {
        let own = scripts.iter().filter(|it| it.source.path == self.source.path);
        let imports = own.filter_map(|it| it.outline()).flat_map(|it| &it.imports);
        imports.filter(|it| it.may_fail && self.declared.contains_key(&it.here))
    }

    /// Whoever gets a module that way can spell its names as those of any object.
    fn hands_module_on(&self, piece: &Piece) -> bool {
        piece.finds_modules || piece.values.iter().any(|it| self.exported.contains_key(it))
    }

    /// How a piece comes by one of the names, worded to follow its own name.
    fn way(&self, piece: &Piece, script: &Script) -> Option<String> {
        let locals = self.locals.get(script.source.path);
        let is_changed = |(name, owner): &&(String, String)| {
            self.members.contains(name)
                || !owner.is_empty() && self.names_in(owner, script).contains(&name)
        };
        let variable = locals.and_then(|it| piece.variables.intersection(it).next());
        if let Some(name) = variable.or_else(|| Some(&piece.attributes.iter().find(is_changed)?.0))
        {
            Some(format!("names {name}"))
        } else if piece.evaluates || piece.sees_own_names && locals.is_some() {
            Some("can look up any name".into())
        } else {
            let can = self.is_loose && self.hands_module_on(piece);
            can.then(|| "can reach all of that module".into())
        }
    }

    /// Why to import a script may now fail, or bind other names.
    fn breaks(&self, script: &Script, outline: &Outline, all: &[&Script]) -> Option<String> {
        let is_gone = |it: &&Import| {
            let names = self.names_in(&it.module, script);
            // The runtime's own names say what `*` stands for.
            let is_listed =
                it.theirs == "*" && names.iter().any(|name| self.language.is_implicit(name));
            is_listed || names.contains(&&it.theirs) && self.removed.contains(&it.theirs)
        };
        let is_there = |it: &Import| {
            let mut homes =
                all.iter().filter(|script| script.module_name() == it.module).peekable();
            let binds =
                |home: &&Script| home.outline().is_some_and(|now| now.bound.contains(&it.theirs));
            homes.peek().is_some() && homes.all(binds)
        };
        let is_own = script.source.path == self.source.path;
        let doubtful = self.new_imports(all).filter(|_| is_own).find(|it| !is_there(it));
        let import = outline.imports.iter().find(is_gone).or(doubtful)?;
        Some(format!("imports {}", import.theirs))
    }

    fn way_to_function(&self, name: &str, script: &Script, outline: &Outline) -> Option<String> {
        let (path, plain) = (script.source.path, name.split(" (").next().unwrap_or(name));
        if path == self.source.path && self.declared.contains_key(plain) {
            return Some(format!("the function {name}"));
        }
        let way = match outline.functions.get(name) {
            Some(_) if name.contains('.') && self.is_in_changed_class(name, script) => {
                Some("belongs to a class that this changes".into())
            }
            Some(function) => self.way(&function.body, script),
            None => None,
        };
        Some(format!("the function {name} in {path} {}", way?))
    }

    fn is_in_changed_class(&self, name: &str, script: &Script) -> bool {
        let class = name.split('.').next().unwrap_or(name);
        self.has_classes && self.locals.get(script.source.path).is_some_and(|it| it.contains(class))
    }

    fn link(&self, code: &Code, script: &Script, all: &[&Script]) -> Option<String> {
        let path = script.source.path;
        let Some(outline) = script.outline() else {
            return Some(format!("{path} cannot be parsed, and may use that"));
        };
        match code {
            Code::TopLevel { .. } => {
                let way =
                    self.way(&outline.top, script).or_else(|| self.breaks(script, outline, all));
                Some(format!("{path} {}", way?))
            }
            Code::Declarations(_) => {
                let name = self.locals.get(path)?.first()?;
                Some(format!("any name in {path} may be looked up, and it has {name}"))
            }
            Code::Described { part: Description::Shape, name, .. } => self
                .is_in_changed_class(name, script)
                .then(|| format!("{name} is read by reflection")),
            Code::Described { .. } | Code::Compiled { .. } => None,
            Code::Bodies(_) => outline
                .functions
                .keys()
                .find_map(|name| self.way_to_function(name, script, outline)),
            Code::Function { name, .. } => self.way_to_function(name, script, outline),
        }
    }

    fn users(&self, scripts: &[&Script]) -> BTreeMap<FactId, Difference> {
        let facts =
            scripts.iter().flat_map(|it| it.source.facts.iter().map(move |fact| (it, fact)));
        let user = |(script, (id, code)): (&&Script, &(FactId, &Code))| {
            Some((*id, self.difference(self.link(code, script, scripts)?)))
        };
        facts.filter_map(user).collect()
    }

    pub fn difference(&self, link: String) -> Difference {
        Difference {
            detail: edits::within(&Vec::from_iter(self.declared.values().cloned())),
            place: Some(Place::Declaration),
            link: Some(link),
            ..Difference::new(self.source.path, self.what)
        }
    }
}
