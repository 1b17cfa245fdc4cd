//! Sorts the statements of a module and of its classes. One that only binds a name is a
//! declaration, and all else is the top level.

use std::collections::{BTreeMap, BTreeSet};

use rtrace_model::{Description, Import, Outline};
use tree_sitter::Node;

use super::draft::Draft;
use super::imports::{imported, is_import};
use super::inert::{Bindings, is_docstring, is_literal, is_ordinary};
use super::nodes::{chain, children, descendants, named_children, unwrapped};
use super::walk::{MUTE, Place, Walk};

pub fn outline(root: Node, text: &str) -> Option<Outline> {
    let mut module = Module {
        walk: Walk::new(root, text),
        bindings: Bindings { text, ..Bindings::default() },
        top: Draft::default(),
        declarations: BTreeMap::new(),
        descriptions: BTreeMap::new(),
        evaluated: BTreeSet::new(),
        postpones_annotations: false,
    };
    for line in text.lines().take(2).filter(|line| line.starts_with('#') && line.contains("coding"))
    {
        module.top.add(line);
    }
    module.block(root, &mut Owner::default())?;
    let Module { walk, bindings, top, declarations, descriptions, .. } = module;
    Some(Outline {
        top: top.finish(),
        declarations: declarations.into_iter().map(|(name, it)| (name, it.finish())).collect(),
        descriptions: descriptions.into_iter().map(|(key, it)| (key, it.digest())).collect(),
        bound: bindings.bound.into_iter().map(String::from).collect(),
        ..walk.outline
    })
}

struct Module<'a> {
    walk: Walk<'a>,
    bindings: Bindings<'a>,
    top: Draft,
    declarations: BTreeMap<String, Draft>,
    descriptions: BTreeMap<(Description, String), Draft>,
    /// The modules and annotations that the top level has worked out. To do so again is harmless.
    evaluated: BTreeSet<&'a str>,
    postpones_annotations: bool,
}

/// The module, or a class.
#[derive(Default)]
struct Owner<'a> {
    /// A decorator is handed all its members.
    is_handed_over: bool,
    members: BTreeSet<&'a str>,
    properties: BTreeSet<&'a str>,
}

impl<'a> Module<'a> {
    fn place(&self) -> Place {
        Place { is_in_class: !self.walk.within.is_empty(), ..Place::default() }
    }

    fn qualified(&self, name: &str) -> String {
        [&self.walk.within[..], &[name]].concat().join(".")
    }

    fn add_to_top(&mut self, node: Node, place: Place) -> Option<()> {
        self.top.add(self.walk.within.join("."));
        self.walk.visit(node, &mut self.top, place)
    }

    /// Its place matters to the statements that use it as the module loads.
    fn declare(&mut self, name: &str, text: impl AsRef<[u8]>) {
        let (place, name) = (self.top.digest(), self.qualified(name));
        let draft = self.declarations.entry(name).or_default();
        draft.add(place);
        draft.add(text);
    }

    fn bind(&mut self, name: &'a str, owner: &mut Owner<'a>) {
        owner.members.insert(name);
        if self.walk.within.is_empty() {
            self.bindings.bound.insert(name);
            self.bindings.origins.remove(name);
            self.bindings.plain_classes.remove(name);
        }
    }

    fn describe(&mut self, part: Description, name: String, text: &str) {
        self.descriptions.entry((part, name)).or_default().add(text);
    }

    /// To list a module or a class shows this, as it does for each around that one.
    fn describe_owners(&mut self, text: &str) {
        for depth in 0..=self.walk.within.len() {
            self.describe(Description::Shape, self.walk.within[..depth].join("."), text);
        }
    }

    /// `here` changes with each name in the node.
    fn build_on(&mut self, node: Node, here: &str) {
        if let Some(names) = chain(node, self.bindings.text) {
            let (theirs, before) = names.split_last().unwrap_or((&"", &[]));
            let module = before.last().copied().unwrap_or(Import::OWN).into();
            let import =
                Import { module, theirs: (*theirs).into(), here: here.into(), ..Import::default() };
            self.walk.outline.imports.insert(import);
        }
    }

    fn block(&mut self, block: Node, owner: &mut Owner<'a>) -> Option<()> {
        let outer_docstrings = self.walk.docstrings.len();
        for (at, statement) in named_children(block).into_iter().enumerate() {
            let (node, text) = (unwrapped(statement), self.walk.source(statement));
            let definition = statement.child_by_field_name("definition").unwrap_or(statement);
            match definition.kind() {
                _ if at == 0 && is_docstring(statement) => {
                    self.walk.docstrings.push(text);
                    for name in [self.walk.within.join("."), Description::ANY.into()] {
                        self.describe(Description::Documentation, name, text);
                    }
                }
                _ if is_literal(node) || node.kind() == "pass_statement" => {}
                "function_definition" => self.function(statement, definition, owner)?,
                "class_definition" => self.class(statement, definition, owner)?,
                _ if self.bindings.is_for_type_checkers(statement) => self.describe_owners(text),
                _ if is_import(node) && self.walk.within.is_empty() => self.import(node, owner),
                _ if node.kind() == "assignment" => self.assignment(node, owner)?,
                kind => {
                    self.postpones_annotations |=
                        kind == "future_import_statement" && text.contains("annotations");
                    if kind == "delete_statement" {
                        self.bindings.bound.retain(|name| !text.contains(name));
                    }
                    self.add_to_top(statement, self.place())?;
                }
            }
        }
        self.walk.docstrings.truncate(outer_docstrings);
        Some(())
    }

    fn import(&mut self, statement: Node, owner: &mut Owner<'a>) {
        for imported in imported(statement, self.bindings.text) {
            if !imported.has_plain_module() && self.evaluated.insert(imported.module) {
                self.top.add(imported.module);
            }
            // Under another name, a submodule or a reflective function would go unnoticed.
            let member = imported.member.filter(|it| *it != imported.here);
            if let Some(member) = member.filter(|_| !imported.has_plain_module()) {
                self.top.add(imported.whole_name());
                self.top.mention(member);
            }
            if imported.here == "*" || !is_ordinary(imported.here, false) {
                self.top.add(format!("{} as {}", imported.whole_name(), imported.here));
            } else {
                self.declare(imported.here, imported.whole_name());
            }
            self.bind(imported.here, owner);
            let is_package = imported.module.starts_with(&format!("{}.", imported.here));
            let is_package = is_package && imported.member.is_none();
            let origin = if is_package { imported.here.into() } else { imported.whole_name() };
            self.bindings.origins.insert(imported.here, origin);
            self.walk.outline.imports.insert(imported.import());
        }
    }

    /// An annotation is seen only by reflection, unless to work it out may fail or do something.
    fn annotation(&mut self, node: Option<Node>, owner: &Owner) -> Option<()> {
        let Some(node) = node.filter(|_| !self.postpones_annotations) else { return Some(()) };
        let names = Vec::from_iter(descendants(node).filter(|it| it.kind() == "identifier"));
        let is_member = |it: &Node| {
            !self.walk.within.is_empty() && owner.members.contains(self.walk.source(*it))
        };
        let may_differ =
            names.iter().any(is_member) || descendants(node).any(|it| it.kind() == "call");
        if may_differ
            || !self.bindings.is_type(node) && self.evaluated.insert(self.walk.source(node))
        {
            return self.add_to_top(node, self.place());
        }
        // It stays harmless only while those names are there.
        names.into_iter().for_each(|name| self.build_on(name, ""));
        Some(())
    }

    fn assignment(&mut self, node: Node, owner: &mut Owner<'a>) -> Option<()> {
        let field = |name| node.child_by_field_name(name);
        let (left, value) = (field("left")?, field("right"));
        let name = Some(self.walk.source(left)).filter(|_| left.kind() == "identifier");
        let Some(name) = name.filter(|_| !owner.is_handed_over) else {
            return self.add_to_top(node, self.place());
        };
        self.annotation(field("type"), owner)?;
        if let Some(kind) = field("type") {
            let text = format!("{name}: {}", self.walk.source(kind));
            self.describe_owners(&text);
            self.describe(Description::Shape, Description::ANY.into(), &text);
        }
        let Some(value) = value else { return Some(()) };
        let is_member = !self.walk.within.is_empty();
        let is_inert = if is_member { is_literal(value) } else { self.bindings.is_value(value) };
        self.describe_owners(&format!("{name} = {}", self.walk.source(value)));
        if is_inert && is_ordinary(name, false) {
            let mut draft = Draft::default();
            self.walk.visit(value, &mut draft, MUTE)?;
            self.declare(name, draft.digest());
            self.build_on(value, name);
            if name == "__all__" {
                self.export(value);
            }
        } else {
            self.add_to_top(left, self.place())?;
            self.add_to_top(value, self.place())?;
        }
        self.bind(name, owner);
        if name == "TYPE_CHECKING" && value.kind() == "false" && !is_member {
            self.top.add(name);
            self.bindings.origins.insert(name, "typing.TYPE_CHECKING".into());
        }
        Some(())
    }

    /// A `from m import *` fails for a name that `__all__` has and the module lacks.
    fn export(&mut self, list: Node) {
        let words = self.walk.source(list).split(|it: char| !it.is_alphanumeric() && it != '_');
        self.walk.outline.imports.extend(words.filter(|it| !it.is_empty()).map(|word| Import {
            module: Import::OWN.into(),
            theirs: word.into(),
            ..Import::default()
        }));
    }

    fn function(&mut self, whole: Node, node: Node, owner: &mut Owner<'a>) -> Option<()> {
        let field = |name| node.child_by_field_name(name);
        let name = self.walk.source(field("name")?);
        let decorators =
            Vec::from_iter(children(whole).into_iter().filter(|it| it.kind() == "decorator"));
        let is_property = owner.properties.contains(name);
        let is_inert = !owner.is_handed_over
            && is_ordinary(name, !self.walk.within.is_empty())
            && field("type_parameters").is_none()
            && decorators.iter().all(|it| self.bindings.is_decorator(*it, name, is_property));
        let (mut signature, mut body) = (Draft::default(), Draft::default());
        signature.add(self.walk.source(node.child(0)?));
        for decorator in decorators.iter().copied().chain(field("type_parameters")) {
            self.walk.visit(decorator, &mut signature, MUTE)?;
            match is_inert {
                true => descendants(decorator).for_each(|it| self.build_on(it, "")),
                false => self.add_to_top(decorator, self.place())?,
            }
        }
        for parameter in named_children(field("parameters")?) {
            signature.add(self.walk.source(parameter).split([':', '=']).next()?.trim());
            self.annotation(parameter.child_by_field_name("type"), owner)?;
            let Some(value) = parameter.child_by_field_name("value") else { continue };
            self.walk.visit(value, &mut signature, MUTE)?;
            let is_member =
                !self.walk.within.is_empty() && owner.members.contains(self.walk.source(value));
            if is_member || !self.bindings.is_value(value) {
                self.add_to_top(value, self.place())?;
            } else if !is_literal(value) {
                // The function uses it whenever it runs.
                body.variable(self.walk.source(value));
                body.piece.values.insert(self.walk.source(value).into());
                self.build_on(value, "");
            }
        }
        self.annotation(field("return_type"), owner)?;
        let (docstring, yields) = self.walk.body(node, body)?;
        signature.add(if yields { "generator" } else { "plain" });
        if is_inert {
            self.declare(name, signature.digest());
        } else {
            self.top.add(self.qualified(name));
            self.top.add(signature.digest());
            self.top.piece.variables.extend(self.walk.within.is_empty().then(|| name.into()));
        }
        let header = &self.bindings.text[whole.start_byte()..field("body")?.start_byte()];
        self.describe(Description::Shape, self.qualified(name), header);
        self.describe(Description::Documentation, self.qualified(name), docstring);
        self.describe_owners(&format!("{name} {:?}", signature.digest()));
        if decorators.iter().any(|it| self.walk.source(*it).trim_end() == "@property") {
            owner.properties.insert(name);
        }
        self.bind(name, owner);
        Some(())
    }

    fn class(&mut self, whole: Node, node: Node, owner: &mut Owner<'a>) -> Option<()> {
        let field = |name| node.child_by_field_name(name);
        let (name, block) = (self.walk.source(field("name")?), field("body")?);
        let bases = field("superclasses").map(named_children).unwrap_or_default();
        let is_decorated = whole != node;
        let is_inert = !is_decorated
            && !owner.is_handed_over
            && is_ordinary(name, false)
            && field("type_parameters").is_none()
            && bases.len() < 2
            && bases.iter().all(|it| self.bindings.is_base(*it));
        let header = Vec::from_iter(bases.iter().map(|it| self.walk.source(*it))).join(",");
        if is_inert {
            self.declare(name, format!("class {header}"));
        } else {
            self.top.add(self.qualified(name));
        }
        let decorators = children(whole).into_iter().filter(|it| it.kind() == "decorator");
        for part in decorators.chain(field("type_parameters")) {
            self.add_to_top(part, self.place())?;
        }
        let outermost = self.walk.within.first().copied().unwrap_or(name);
        for base in bases {
            // To derive from a class uses none of its ordinary members.
            let class = base.child_by_field_name("value").filter(|_| base.kind() == "subscript");
            let class = class.unwrap_or(base);
            let is_named = !is_decorated && chain(class, self.bindings.text).is_some();
            self.build_on(class, outermost);
            if !is_inert {
                let is_own = self.walk.within.is_empty() && is_named;
                self.add_to_top(base, if is_own { MUTE } else { self.place() })?;
                let arguments = named_children(base).into_iter().skip(1).filter(|_| class != base);
                arguments.for_each(|it| self.build_on(it, outermost));
            }
        }
        self.describe_owners(&format!("class {name}({header})"));
        self.walk.within.push(name);
        let mut inner =
            Owner { is_handed_over: is_decorated || owner.is_handed_over, ..Owner::default() };
        self.block(block, &mut inner)?;
        self.walk.within.pop();
        self.bind(name, owner);
        let is_plain = is_inert && self.walk.within.is_empty();
        if is_plain
            && ["__init_subclass__", "__slots__"].iter().all(|it| !inner.members.contains(it))
        {
            self.bindings.plain_classes.insert(name);
        }
        Some(())
    }
}
