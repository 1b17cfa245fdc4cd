//! The fields of one marker.

use bstr::{BString, ByteSlice};
use rtrace_model::{Launch, Project, TestName};

/// A marker's verb and fields.
#[derive(Debug, PartialEq, Eq)]
pub struct Fields(pub(super) Vec<u8>);

impl Fields {
    pub(super) fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split_str("/").filter(|part| !part.is_empty())
    }

    pub fn verb(&self) -> &[u8] {
        self.parts().next().unwrap_or_default()
    }

    /// A missing field is empty.
    pub fn text(&self, key: &str) -> BString {
        let mut values =
            self.parts().filter_map(|it| it.strip_prefix(key.as_bytes())?.strip_prefix(b"="));
        percent_encoding::percent_decode(values.next().unwrap_or_default()).collect()
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.text(key) == "1"
    }

    pub fn list(&self, key: &str) -> Vec<BString> {
        let text = self.text(key);
        text.split_str("\0").filter(|_| !text.is_empty()).map(Into::into).collect()
    }

    pub fn numbers(&self, key: &str) -> Result<Vec<u32>, &'static str> {
        let text = self.text(key);
        let numbers = text.split_str(",").filter(|number| !number.is_empty());
        let numbers: Option<_> = numbers.map(|number| number.to_str().ok()?.parse().ok()).collect();
        numbers.ok_or("numbers must be decimal, with commas between them")
    }

    pub fn number(&self, key: &str) -> Result<u32, &'static str> {
        self.numbers(key)?.first().copied().ok_or("a number is missing")
    }

    /// For a `launch` marker.
    pub fn launch(&self, project: &Project) -> Launch {
        let stored = |place: BString| {
            let path = place.to_path_lossy();
            let path = path.canonicalize().unwrap_or_else(|_| path.components().collect());
            project.shorten(path.as_os_str().as_encoded_bytes())
        };
        Launch {
            unit: self.text("unit"),
            target: self.text("target"),
            options: Launch::digest_of(project, &self.list("options"), &self.list("variables")),
            places: self.list("places").into_iter().map(stored).collect(),
        }
    }

    pub(super) fn name(&self) -> TestName {
        TestName { unit: self.text("unit"), id: self.text("id") }
    }

    pub(super) fn test(&self) -> Result<TestName, &'static str> {
        Some(self.name()).filter(|name| !name.id.is_empty()).ok_or("a test needs an id")
    }
}
