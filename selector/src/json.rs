//! The user's bytes in JSON, which holds only text.

use bstr::ByteSlice;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use rtrace_model::{Graph, TestEntry};
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

/// The version of every JSON form. Fields may be added without changing it.
pub const SCHEMA: u32 = 1;

/// Flattened into an object, this gives `key`, and `key_exact` too if the bytes are not UTF-8.
#[derive(Clone, Copy)]
pub struct Text<'a>(pub &'static str, pub &'a [u8]);

/// Percent-encoded, which keeps every byte.
pub fn exact(bytes: &[u8]) -> String {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
    percent_encode(bytes, ESCAPED).to_string()
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(key, bytes) = *self;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry(key, &bytes.to_str_lossy())?;
        if !bytes.is_utf8() {
            map.serialize_entry(&format!("{key}_exact"), &exact(bytes))?;
        }
        map.end()
    }
}

/// The fields that identify a test.
#[derive(Serialize)]
pub struct Identity<'a> {
    #[serde(flatten)]
    id: Text<'a>,
    #[serde(flatten)]
    suite: Text<'a>,
    #[serde(flatten)]
    unit: Option<Text<'a>>,
}

impl<'a> Identity<'a> {
    pub fn of(graph: &'a Graph, test: &'a TestEntry) -> Self {
        let unit = (!test.name.unit.is_empty()).then(|| Text("unit", &test.name.unit));
        Self { id: Text("id", &test.name.id), suite: Text("suite", graph.suite(test)), unit }
    }
}

/// One object with the fields of two.
pub fn with(first: impl Serialize, second: impl Serialize) -> serde_json::Value {
    #[derive(Serialize)]
    struct Both<A, B> {
        #[serde(flatten)]
        first: A,
        #[serde(flatten)]
        second: B,
    }
    serde_json::json!(Both { first, second })
}
