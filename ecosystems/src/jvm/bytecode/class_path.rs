//! The folders and archives from which a JVM loads, and the answer to each question about them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hashbrown::HashMap;
use rtrace_model::{BuiltCode, Digest, Project};

use super::class::Class;
use super::code::digest;
use super::question::{Part, Question};
use crate::jvm::archive::{Archive, Stamp};
use crate::jvm::downloads::is_downloaded;

/// The types of the JDK whose methods with code are all among [`OF_ANY_OBJECT`].
const KNOWN_TYPES: &str = "java/lang/Object java/io/Serializable java/lang/Cloneable java/lang/Comparable \
    java/lang/Record java/lang/Enum java/lang/Runnable java/lang/AutoCloseable java/io/Closeable \
    java/util/RandomAccess java/lang/annotation/Annotation java/util/concurrent/Callable";
const OF_ANY_OBJECT: [&str; 5] = ["clone(", "equals(", "finalize(", "hashCode(", "toString("];

struct Place {
    path: PathBuf,
    /// What stays of its name when its version or the checkout's place changes.
    key: String,
    /// `None` for a folder.
    archive: Option<Archive>,
}

/// With no class for a file that cannot be parsed.
type Found = (Stamp, Option<Rc<Class>>);

pub struct ClassPath {
    places: Vec<Place>,
    classes: HashMap<String, Option<Found>>,
}

/// `guava` for `guava-33.1-jre.jar`.
fn key_of_archive(path: &Path) -> String {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_version = |at: &usize| name[at + 1..].starts_with(|it: char| it.is_ascii_digit());
    name[..name.match_indices('-').map(|it| it.0).find(is_version).unwrap_or(name.len())].into()
}

impl Place {
    fn stamp(&self, name: &str) -> Option<Stamp> {
        match &self.archive {
            Some(archive) => archive.stamp(name),
            None => Some(Stamp::of(&self.read(name)?)),
        }
    }

    fn has(&self, name: &str) -> bool {
        match &self.archive {
            Some(archive) => {
                archive.stamp(name).or_else(|| archive.stamp(&format!("{name}/"))).is_some()
            }
            None => self.path.join(name).exists(),
        }
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        match &self.archive {
            Some(archive) => archive.read(name),
            None => std::fs::read(self.path.join(name)).ok(),
        }
    }

    fn members(&self, folder: &str) -> BTreeSet<String> {
        let Some(archive) = &self.archive else {
            let entries = self.path.join(folder).read_dir().into_iter().flatten().flatten();
            return entries.map(|it| it.file_name().to_string_lossy().into()).collect();
        };
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let names = archive.names().filter_map(|it| it.strip_prefix(&start)?.split('/').next());
        names.filter(|it| !it.is_empty()).map(String::from).collect()
    }
}

impl ClassPath {
    pub fn open(project: &Project, paths: &[PathBuf]) -> Self {
        let place = |path: &PathBuf| {
            let archive = path.is_file().then(|| Archive::open(path).unwrap_or_default());
            let key = match archive {
                Some(_) => key_of_archive(path),
                None => project.shorten(path.as_os_str().as_encoded_bytes()).to_string(),
            };
            Place { path: path.clone(), key, archive }
        };
        // A folder with no files may be there or not.
        let is_filled = |path: &&PathBuf| {
            path.is_file() || path.read_dir().is_ok_and(|mut it| it.next().is_some())
        };
        Self {
            places: paths.iter().filter(is_filled).map(place).collect(),
            classes: HashMap::new(),
        }
    }

    pub fn library(path: &Path) -> Question {
        Question::new(Part::Library, key_of_archive(path))
    }

    /// Where a loader finds this class first.
    pub fn home(&self, class: &str) -> Option<&Path> {
        let file = format!("{class}.class");
        self.places.iter().find(|place| place.has(&file)).map(|place| place.path.as_path())
    }

    pub fn has(&self, name: &str) -> bool {
        self.places.iter().any(|place| place.has(name))
    }

    pub fn class(&mut self, name: &str) -> Option<Rc<Class>> {
        self.find(name)?.1
    }

    fn find(&mut self, name: &str) -> Option<Found> {
        let read = || {
            let file = format!("{name}.class");
            let place = self.places.iter().find(|place| place.has(&file))?;
            // Which copy in an archive for several releases of Java is loaded is not known here.
            let copies = place.archive.iter().flat_map(|it| it.versions_of(&file));
            let copies = Vec::from_iter(copies);
            let bytes = place.read(&file).unwrap_or_default();
            let class = Class::parse(&bytes).filter(|_| copies.is_empty());
            Some((Stamp::of(&digest((place.stamp(&file), copies))), class.map(Rc::new)))
        };
        self.classes.entry_ref(name).or_insert_with(read).clone()
    }

    /// The class and its supertypes, and whether one of those is out of sight.
    fn family(&mut self, name: &str) -> (Vec<(String, Rc<Class>)>, bool) {
        let (mut family, mut pending, mut is_open) = (Vec::new(), vec![name.to_owned()], false);
        while let Some(name) = pending.pop() {
            match self.class(&name) {
                Some(_) if family.iter().any(|(known, _)| *known == name) => {}
                Some(class) => {
                    pending.extend(class.supertypes.iter().rev().cloned());
                    family.push((name, class));
                }
                None => is_open |= !KNOWN_TYPES.split_whitespace().any(|it| it == name),
            }
        }
        (family, is_open)
    }

    /// A method that overrides no other takes no call away from code that a test has run.
    fn dispatch(&mut self, name: &str, class: &Class) -> Digest {
        let (family, is_open) = self.family(name);
        let mut declarers: BTreeMap<&String, Vec<_>> = BTreeMap::new();
        for (name, class) in &family {
            class
                .virtuals
                .iter()
                .for_each(|(method, who)| declarers.entry(method).or_default().push((name, who)));
        }
        declarers.retain(|method, all| {
            is_open || all.len() > 1 || OF_ANY_OBJECT.iter().any(|it| method.starts_with(it))
        });
        digest((class.linkage, class.behaviour, declarers, is_open.then_some(&class.hiding)))
    }

    fn linkage(&mut self, name: &str, class: &Class) -> Digest {
        let (family, _) = self.family(name);
        let hides =
            |member: &&String| family.iter().skip(1).any(|it| it.1.hiding.contains(*member));
        digest((
            class.linkage,
            Vec::from_iter(
                class.hiding.iter().filter(hides).filter(|it| *it != "serialVersionUID"),
            ),
        ))
    }

    fn of_class(&mut self, question: &Question) -> Option<Digest> {
        let (name, method) = question.split();
        let (stamp, class) = self.find(name)?;
        let Some(class) = class else { return Some(digest(stamp)) };
        Some(match question.part {
            Part::Loaded if class.is_local => return None,
            Part::Loaded | Part::Named => self.linkage(name, &class),
            Part::Dispatch => self.dispatch(name, &class),
            Part::Method => *class.bodies.get(method)?,
            Part::AllMethods => class.all_bodies(),
            Part::Fixtures => {
                let mut members = class.member_classes.clone();
                members
                    .retain(|it| self.class(it).is_some_and(|it| it.is_annotated && !it.has_tests));
                digest((class.fixtures, members))
            }
            Part::Fields => class.fields,
            Part::Methods => class.methods,
            Part::Constructors => class.constructors,
            _ => class.header,
        })
    }

    /// No scanner is after a class that has no name of its own, or that holds tests.
    fn listing(&mut self, folder: &str) -> Digest {
        let mut names = BTreeSet::from_iter(self.places.iter().flat_map(|it| it.members(folder)));
        names.retain(|name| {
            let class = name.strip_suffix(".class").map(|it| Path::new(folder).join(it));
            let class = class.and_then(|it| self.class(it.to_str()?));
            !class.is_some_and(|it| it.is_local || it.has_tests)
        });
        digest(names)
    }

    fn of_places(&self) -> Digest {
        // A folder in front shows each name that a loader looks for.
        let shows_lookups = self.places.first().is_some_and(|it| it.archive.is_none());
        let names = |place: &'_ Place| {
            let names = place.archive.iter().flat_map(Archive::names).filter(|_| !shows_lookups);
            let is_data = |name: &&str| {
                !name.ends_with(".class") && !name.ends_with('/') && !is_descriptor(name)
            };
            let manifest = place.read("META-INF/MANIFEST.MF").unwrap_or_default();
            let more = String::from_utf8_lossy(&manifest)
                .split_once("Class-Path:")
                .map(|it| it.1.to_owned());
            digest((
                &place.key,
                Vec::from_iter(names.filter(is_data)),
                more,
                place.stamp("module-info.class").filter(|_| place.archive.is_none()),
            ))
        };
        digest(Vec::from_iter(self.places.iter().map(names)))
    }

    /// `None` if there is no such thing.
    pub fn answer(&mut self, question: &Question) -> Option<Digest> {
        let (subject, places) = (&*question.subject, self.places.iter());
        let homes =
            |name: &str| Vec::from_iter(places.clone().filter(|it| it.has(name)).map(|it| &it.key));
        Some(match question.part {
            Part::Places => self.of_places(),
            Part::Library => {
                let archives = places.filter(|it| it.key == subject).flat_map(|it| &it.archive);
                digest(Vec::from_iter(
                    archives
                        .flat_map(Archive::stamps)
                        .filter(|it| !it.0.starts_with("META-INF/maven/")),
                ))
            }
            Part::Sought => digest(Vec::from_iter(subject.lines().map(homes))),
            Part::Exists => digest(homes(subject)),
            // Every archive has one, and only the project's own are read as resources.
            Part::Resource if subject == "META-INF/MANIFEST.MF" => {
                let own = places.filter(|it| !is_downloaded(&it.path));
                digest(Vec::from_iter(own.map(|it| it.stamp(subject))))
            }
            Part::Resource => digest(Vec::from_iter(places.filter_map(|it| it.stamp(subject)))),
            Part::Size => {
                digest(Vec::from_iter(places.filter_map(|it| Some(it.stamp(subject)?.size))))
            }
            Part::Listing => self.listing(subject),
            _ => return self.of_class(question),
        })
    }
}

fn is_descriptor(name: &str) -> bool {
    name.starts_with("META-INF/maven/") || name == "META-INF/MANIFEST.MF"
}

impl BuiltCode for ClassPath {
    fn difference(&mut self, stored: &str, then: &Digest) -> Option<String> {
        let Some(question) = Question::parse(stored) else {
            return Some("another release of rtrace recorded its class path".into());
        };
        match self.answer(&question) {
            // Whatever code named it has changed too.
            None if question.part == Part::Loaded => None,
            now => (now.unwrap_or_default() != *then).then(|| question.difference()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_keeps_its_key_from_one_version_to_the_next() {
        for (file, key) in [
            ("guava-33.1-jre.jar", "guava"),
            ("log4j-api-2.1.jar", "log4j-api"),
            ("junit4.jar", "junit4"),
            ("shop-1.0-SNAPSHOT-tests.jar", "shop"),
            ("odd-.jar", "odd-"),
        ] {
            assert_eq!(key_of_archive(file.as_ref()), key);
        }
    }
}
