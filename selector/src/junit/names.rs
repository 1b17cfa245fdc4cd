//! Each runner spells a test in JUnit XML otherwise than in its own IDs.

use bstr::ByteSlice;
use hashbrown::HashMap;
use rtrace_model::{AllConventions, TestEntry, TestName};

use super::case::Case;

type Tests<'a> = HashMap<String, Vec<&'a TestName>>;

pub struct Names<'a> {
    whole: Tests<'a>,
    /// By each end of a path, since a report's paths may start in a folder below the ID's.
    ends: Tests<'a>,
}

/// What follows each slash, the longest first.
fn ends(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[at + 1..])
}

/// Reports write a method's parameters in several ways.
fn method(name: &str) -> &str {
    name.split(['(', '{', '[']).next().unwrap_or(name)
}

impl<'a> Names<'a> {
    pub fn of(tests: &'a [TestEntry], conventions: AllConventions) -> Self {
        let (mut names, mut by_end) = (Tests::new(), Tests::new());
        for TestEntry { name, .. } in tests {
            let (unit, id) = (name.unit.to_str_lossy(), name.id.to_str_lossy());
            let with_unit =
                (!unit.is_empty()).then(|| [format!("{unit}.{id}"), format!("{unit} {id}")]);
            let spellings = conventions
                .each()
                .filter_map(|it| (it.name_in_reports)(&id))
                .chain([id.to_string()]);
            for spelling in spellings.chain(with_unit.into_iter().flatten()) {
                ends(&spelling).for_each(|end| by_end.entry_ref(end).or_default().push(name));
                names.entry(spelling).or_default().push(name);
            }
        }
        by_end.retain(|_, tests| tests.len() == 1);
        Self { whole: names, ends: by_end }
    }

    /// Several cases may be one test, which is a file or a method with parameters.
    pub fn find(&self, Case { name, class, file, suite, .. }: &Case) -> &[&'a TestName] {
        let joined = [format!("{class}.{name}"), format!("{class}.{}", method(name))];
        let spellings = joined.iter().chain([name, file, class, suite]).map(String::as_str);
        // An absolute path may be from another machine.
        let found = spellings.chain(ends(file)).find_map(|spelling| self.whole.get(spelling));
        let is_file = |it: &&String| it.contains('.');
        let by_end = || [file, class].into_iter().filter(is_file).find_map(|it| self.ends.get(it));
        found.or_else(by_end).map_or(&[], Vec::as_slice)
    }
}
