//! What a process had loaded when its tests were about to begin.

use std::collections::BTreeMap;

use bstr::{BString, ByteSlice};
use hashbrown::{HashMap, HashSet};

use crate::effect::Effect;
use crate::graph::Graph;
use crate::records::{Note, RecordingId, Scope, ScopeId, TestName};
use crate::secrets::Key;

/// What one name stands for, or how one test is defined.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Value {
    pub name: String,
    pub number: u32,
    pub is_class: bool,
    /// `None` for what the plugin could not see into.
    digest: Option<u32>,
    /// The digest is under the key, since the value may come from a password.
    is_sealed: bool,
    /// The numbers of the values that it holds.
    pub parts: Vec<u32>,
}

impl Value {
    /// `docs/markers.md` has the form.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let fields = Vec::from_iter(line.to_str().ok()?.splitn(5, ' '));
        let [number, kind, digest, parts, name] = fields[..] else { return None };
        let parts = parts.split_terminator(',').map(|it| it.parse().ok());
        Some(Self {
            name: name.into(),
            number: number.parse().ok()?,
            is_class: kind == "class",
            digest: u32::from_str_radix(digest.trim_start_matches('k'), 16).ok(),
            is_sealed: digest.starts_with('k'),
            parts: parts.collect::<Option<_>>()?,
        })
    }

    fn line(&self) -> String {
        let kind = if self.is_class { "class" } else { "value" };
        let seal = if self.is_sealed { "k" } else { "" };
        let digest = self.digest.map_or("-".into(), |it| format!("{seal}{it:x}"));
        let parts = Vec::from_iter(self.parts.iter().map(u32::to_string)).join(",");
        format!("{} {kind} {digest} {parts} {}", self.number, self.name)
    }

    fn sealed_digest(&self) -> Option<u32> {
        let digest = self.digest?;
        let seal = || Key::get().digest(&digest.to_le_bytes()).as_bytes().first_chunk().copied();
        if self.is_sealed { Some(digest) } else { seal().map(u32::from_le_bytes) }
    }

    /// Its parts aside.
    pub fn is_same(&self, other: &Self) -> bool {
        self.digest.is_some()
            && match self.is_sealed == other.is_sealed {
                true => self.digest == other.digest,
                false => self.sealed_digest() == other.sealed_digest(),
            }
    }
}

/// What one marker says, and one note keeps.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Values {
    pub snapshot: BString,
    /// As a stored path. With none they are about the process, or about the test that holds the note.
    pub source: BString,
    pub values: Vec<Value>,
}

impl Values {
    pub fn stored(&self) -> BString {
        let lines = self.values.iter().map(|it| BString::from(it.line()));
        bstr::join("\0", [self.snapshot.clone(), self.source.clone()].into_iter().chain(lines))
            .into()
    }

    pub fn from_stored(stored: &[u8]) -> Self {
        let mut fields = stored.split_str("\0");
        let [snapshot, source] = std::array::from_fn(|_| fields.next().unwrap_or_default().into());
        Self { snapshot, source, values: fields.filter_map(Value::parse).collect() }
    }

    pub fn sealed(mut self) -> Self {
        for value in &mut self.values {
            (value.digest, value.is_sealed) = (value.sealed_digest(), true);
        }
        self
    }
}

/// One process's snapshot.
#[derive(Debug, Default)]
pub struct Loaded {
    /// By source and name.
    pub values: BTreeMap<BString, BTreeMap<String, Value>>,
    pub tests: HashMap<TestName, Value>,
    /// The names of the scopes whose whole effect is in those.
    pub settled: HashSet<BString>,
    /// The slots that those scopes wrote.
    pub written: HashSet<BString>,
}

impl Loaded {
    pub fn add(&mut self, Values { source, values, .. }: Values) {
        let named = values.into_iter().map(|value| (value.name.clone(), value));
        self.values.entry(source).or_default().extend(named);
    }

    /// Those that any test of the graph was recorded with.
    pub fn all_in(graph: &Graph) -> Vec<Self> {
        let tests = HashMap::<ScopeId, _>::from_iter(graph.tests.iter().map(|it| (it.scope, it)));
        let mut all: BTreeMap<(RecordingId, BString), Self> = BTreeMap::new();
        let mut settled: HashMap<RecordingId, Vec<&Scope>> = HashMap::new();
        for (scope, id) in graph.scopes.iter().zip(0..) {
            for note in &scope.contents.notes {
                if note.code == Note::SETTLED {
                    settled.entry(scope.recording).or_default().push(scope);
                } else if note.code == Note::LOADED || note.code == Note::COLLECTED {
                    let mut said = Values::from_stored(&note.subject);
                    let loaded = all.entry((scope.recording, said.snapshot.clone())).or_default();
                    match tests.get(&id) {
                        _ if note.code == Note::LOADED => loaded.add(said),
                        Some(test) => {
                            loaded.tests.extend(said.values.pop().map(|it| (test.name.clone(), it)))
                        }
                        None => {}
                    }
                }
            }
        }
        let used = all.into_iter().filter(|(_, loaded)| !loaded.tests.is_empty());
        let whole = |((recording, _), loaded): (_, Self)| {
            let scopes = || settled.get(&recording).into_iter().flatten();
            Self {
                settled: scopes().map(|it| it.name.clone()).collect(),
                written: scopes().flat_map(|it| Effect::all_of(it)).map(|it| it.slot).collect(),
                ..loaded
            }
        };
        used.map(whole).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), ..Config::default() })]

        #[test]
        fn values_survive_being_stored(
            name in "[^\0]{0,12}",
            digest in any::<Option<u32>>(),
            parts in prop::collection::vec(any::<u32>(), 0..4),
        ) {
            let value = Value { name, digest, parts, ..Value::default() };
            prop_assert_eq!(value.is_same(&value), digest.is_some());
            let values = Values { snapshot: "1".into(), source: "a b.py".into(), values: vec![value] };
            prop_assert_eq!(Values::from_stored(&values.stored()), values);
        }
    }
}
