//! Each runner spells a test in JUnit XML otherwise than in its own IDs.

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_model::{AllConventions, TestEntry, TestName};

use super::case::Case;

pub struct Names<'a>(HashMap<String, Vec<&'a TestName>>);

/// Reports write a method's parameters in several ways.
fn method(name: &str) -> &str {
    name.split(['(', '{', '[']).next().unwrap_or(name)
}

impl<'a> Names<'a> {
    pub fn of(tests: &'a [TestEntry], conventions: AllConventions) -> Self {
        let mut names: HashMap<String, Vec<_>> = HashMap::new();
        for TestEntry { name, .. } in tests {
            let (unit, id) = (name.unit.to_str_lossy(), name.id.to_str_lossy());
            let with_unit =
                (!unit.is_empty()).then(|| [format!("{unit}.{id}"), format!("{unit} {id}")]);
            let spellings = conventions
                .each()
                .filter_map(|it| (it.name_in_reports)(&id))
                .chain([id.to_string()]);
            spellings
                .chain(with_unit.into_iter().flatten())
                .for_each(|it| names.entry(it).or_default().push(name));
        }
        Self(names)
    }

    /// Several cases may be one test, which is a file or a method with parameters.
    pub fn find(&self, Case { name, class, file, suite, .. }: &Case) -> &[&'a TestName] {
        let joined = [format!("{class}.{name}"), format!("{class}.{}", method(name))];
        let mut spellings = joined.iter().chain([name, file, class, suite]);
        spellings.find_map(|spelling| self.0.get(spelling)).map_or(&[], Vec::as_slice)
    }
}
