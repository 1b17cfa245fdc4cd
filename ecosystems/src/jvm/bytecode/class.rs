//! One class file, cut into the parts that a test can depend on.

use std::collections::{BTreeMap, BTreeSet};

use cafebabe::attributes::{Annotation, AttributeData, AttributeInfo};
use cafebabe::{ClassAccessFlags, ClassFile, FieldAccessFlags, MethodAccessFlags, MethodInfo};
use rtrace_model::Digest;

use super::code::{Bodies, Hasher, code_of, digest, is_lambda, signature};

#[derive(Default)]
pub struct Class {
    pub supertypes: Vec<String>,
    /// Only the code around it can name it.
    pub is_local: bool,
    pub has_tests: bool,
    pub is_annotated: bool,
    pub member_classes: Vec<String>,
    pub linkage: Digest,
    /// What changes how any of its code runs.
    pub behaviour: Digest,
    pub header: Digest,
    pub fixtures: Digest,
    pub fields: Digest,
    pub constructors: Digest,
    pub methods: Digest,
    /// By name and descriptor. A lambda has those of the method that makes it, and a number.
    pub bodies: BTreeMap<String, Digest>,
    /// For each lambda, its name in `bodies`.
    pub lambdas: BTreeMap<String, String>,
    pub lines: BTreeMap<String, BTreeSet<u32>>,
    /// The methods with code that a call on an object may lead to, each with who may override it.
    pub virtuals: BTreeMap<String, u16>,
    /// Its fields and static methods, which hide those of a supertype.
    pub hiding: BTreeSet<String>,
}

impl Class {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let file = cafebabe::parse_class(bytes).ok()?;
        let supertypes = file.super_class.iter().chain(&file.interfaces).map(|it| it.to_string());
        let mut class = Self { supertypes: supertypes.collect(), ..Self::default() };
        class.add_header(&file);
        class.add_members(&file);
        class.add_bodies(&file);
        Some(class)
    }

    fn add_header(&mut self, file: &ClassFile) {
        let (mut linkage, mut header) = (Hasher::default(), Hasher::default());
        linkage.add((file.access_flags, &self.supertypes));
        self.is_local = file.access_flags.contains(ClassAccessFlags::SYNTHETIC);
        for attribute in &file.attributes {
            match &attribute.data {
                AttributeData::EnclosingMethod { .. } => self.is_local = true,
                AttributeData::InnerClasses(all) => {
                    let own = all.iter().find(|it| *it.inner_class_info == *file.this_class);
                    linkage.add(own.map(|it| it.access_flags));
                    let members = all
                        .iter()
                        .filter(|it| it.outer_class_info.as_deref() == Some(&file.this_class));
                    self.member_classes.extend(members.map(|it| it.inner_class_info.to_string()));
                    self.member_classes.sort();
                }
                AttributeData::PermittedSubclasses(_) | AttributeData::Record(_) => {
                    _ = header.add(&attribute.data)
                }
                _ => {}
            }
        }
        self.linkage = linkage.digest();
        self.is_annotated = annotations(&file.attributes).next().is_some();
        self.has_tests = annotations(&file.attributes).any(marks_test);
        self.header =
            header.add((self.linkage, shown(&file.attributes), &self.member_classes)).digest();
    }

    fn add_members(&mut self, file: &ClassFile) {
        let [mut fixtures, mut fields, mut constructors, mut methods, mut behaviour] =
            std::array::from_fn(|_| Hasher::default());
        fixtures.add((self.linkage, Vec::from_iter(annotations(&file.attributes))));
        behaviour.add(file.major_version);
        for field in file.fields.iter().filter(|it| !it.name.starts_with('$')) {
            let all =
                (field.access_flags, &field.name, &field.descriptor, shown(&field.attributes));
            fields.add(&all);
            if annotations(&field.attributes).next().is_some() {
                fixtures.add(&all);
            }
            if field.access_flags.contains(FieldAccessFlags::VOLATILE) {
                behaviour.add(&field.name);
            }
            self.hiding.insert(field.name.to_string());
        }
        for method in file.methods.iter().filter(|it| !is_lambda(it)) {
            let (flags, name) = (method.access_flags, signature(method));
            let all = (flags, &name, shown(&method.attributes));
            let is_test = annotations(&method.attributes).any(marks_test);
            self.has_tests |= is_test;
            match &*method.name {
                "<clinit>" => behaviour.add(&name),
                "<init>" => constructors.add(&all),
                _ => methods.add(&all),
            };
            if method.name == "<init>"
                || !is_test && annotations(&method.attributes).next().is_some()
            {
                fixtures.add(&all);
            }
            let visibility = flags & (MethodAccessFlags::PUBLIC | MethodAccessFlags::PROTECTED);
            if method.name.starts_with('<')
                || flags.intersects(MethodAccessFlags::ABSTRACT | MethodAccessFlags::PRIVATE)
            {
                continue;
            } else if flags.contains(MethodAccessFlags::STATIC) {
                self.hiding.insert(name);
            } else {
                self.virtuals.insert(name, u16::from(visibility.is_empty()));
            }
        }
        (self.fixtures, self.behaviour) = (fixtures.digest(), behaviour.digest());
        [self.fields, self.constructors, self.methods] =
            [fields, constructors, methods].map(|it| digest((self.linkage, it.digest())));
    }

    fn add_bodies<'a>(&mut self, file: &'a ClassFile<'a>) {
        let bodies = Bodies::of(file);
        let kept =
            MethodAccessFlags::STATIC | MethodAccessFlags::SYNCHRONIZED | MethodAccessFlags::NATIVE;
        for method in &file.methods {
            let (name, mut hasher, mut within) = (signature(method), Hasher::default(), Vec::new());
            // A runner leaves out a test that is private, or reports it.
            let is_test = annotations(&method.attributes).any(marks_test);
            hasher.add(if is_test { method.access_flags } else { method.access_flags & kept });
            hasher.add(Vec::from_iter(
                method
                    .attributes
                    .iter()
                    .filter(|it| is_test && is_annotations(it))
                    .map(|it| &it.data),
            ));
            hasher.add(Vec::from_iter(
                annotations(&method.attributes).filter(|it| !is_for_compilers(it)),
            ));
            bodies.add(method, &mut hasher, &mut within);
            let mut done = 0;
            while let Some(lambda) = within.get(done).cloned() {
                let (mut own, title) = (Hasher::default(), format!("{name}, lambda {}", done + 1));
                bodies.add(bodies.lambda(&lambda), &mut own, &mut within);
                // One that several methods make counts for all but the first as a part of them.
                if is_lambda(method) || self.lambdas.contains_key(&lambda) {
                    hasher.add(own.digest());
                } else {
                    self.bodies.insert(title.clone(), own.digest());
                    self.lambdas.insert(lambda, title);
                }
                done += 1;
            }
            self.lines.insert(name.clone(), lines(method));
            self.bodies.insert(name, hasher.digest());
        }
        self.bodies.retain(|name, _| !self.lambdas.contains_key(name));
    }

    /// The digest of all its code.
    pub fn all_bodies(&self) -> Digest {
        digest(&self.bodies)
    }
}

fn lines(method: &MethodInfo) -> BTreeSet<u32> {
    let tables =
        code_of(method).into_iter().flat_map(|it| &it.attributes).flat_map(|it| match &it.data {
            AttributeData::LineNumberTable(table) => table.as_slice(),
            _ => &[],
        });
    tables.map(|it| it.line_number.into()).collect()
}

/// Kotlin's own lists every member.
fn annotations<'a>(
    attributes: &'a [AttributeInfo<'a>],
) -> impl Iterator<Item = &'a Annotation<'a>> {
    let all = attributes.iter().flat_map(|it| match &it.data {
        AttributeData::RuntimeVisibleAnnotations(all) => all.as_slice(),
        _ => &[],
    });
    all.filter(|it| it.type_descriptor.to_string() != "Lkotlin/Metadata;")
}

fn is_annotations(attribute: &AttributeInfo) -> bool {
    attribute.name.starts_with("RuntimeVisible")
}

fn is_for_compilers(annotation: &Annotation) -> bool {
    annotation.type_descriptor.to_string().starts_with("Ljava/lang/")
}

/// As the agent has it.
fn marks_test(annotation: &Annotation) -> bool {
    let name = annotation.type_descriptor.to_string();
    let last = name.rsplit('/').next().unwrap_or_default();
    (name.starts_with("Lorg/junit/") || name.starts_with("Lorg/testng/"))
        && ["Test;", "ParameterizedTest;", "RepeatedTest;", "TestFactory;", "TestTemplate;"]
            .contains(&last)
}

/// What reflection can see of a class or a member, beside its name, type and modifiers.
fn shown<'a>(attributes: &'a [AttributeInfo<'a>]) -> Vec<&'a AttributeData<'a>> {
    let is_shown = |it: &&AttributeInfo| {
        is_annotations(it)
            || ["AnnotationDefault", "ConstantValue", "Exceptions", "MethodParameters", "Signature"]
                .contains(&&*it.name)
    };
    attributes.iter().filter(is_shown).map(|it| &it.data).collect()
}
