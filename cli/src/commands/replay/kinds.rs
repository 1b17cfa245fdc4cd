//! Tests and sources, by their usual names. Only the report and `--revert-fixes` go by this.

use bstr::ByteSlice;
use rtrace_model::{name_matches, split_path};

const TEST_FOLDERS: &[u8] =
    b"test|tests|*_test|*_tests|*-test|*-tests|*Test|spec|specs|__tests__|__snapshots__|testdata|fixtures|e2e";
const TEST_STEMS: &[u8] =
    b"test|tests|test_*|test-*|*_test|*_tests|*-test|*_unittest|*.test|*.spec|*Test|*Tests|conftest";
const SOURCES: &[u8] = b"py|pyx|java|kt|scala|groovy|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|ipp|rs|go\
    |js|jsx|cjs|mjs|ts|tsx|cts|mts|vue|svelte|rb|php|cs|swift|sh|bash|pl|lua|sql";

fn stem_and_extension(name: &[u8]) -> (&[u8], &[u8]) {
    name.rsplit_once_str(".").unwrap_or((name, b""))
}

/// A test, or its data.
pub fn is_of_tests(path: &[u8]) -> bool {
    let (folder, name) = split_path(path);
    folder.split_str("/").any(|it| name_matches(it, Some(TEST_FOLDERS)))
        || name_matches(stem_and_extension(name).0, Some(TEST_STEMS))
}

/// Program text that is no test.
pub fn is_source(path: &[u8]) -> bool {
    let name = split_path(path).1;
    // A template that the build fills in.
    let name = name.strip_suffix(b".in").unwrap_or(name);
    name_matches(stem_and_extension(name).1, Some(SOURCES)) && !is_of_tests(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_from_sources_in_each_usual_layout() {
        let tests = "tests/data/a.csv src/test/java/A.java db/db_test.cc a/b.test.ts conftest.py \
                     app/tests.py src/integrationTest/B.kt pkg/testdata/in.go";
        for path in tests.split(' ').map(str::as_bytes) {
            assert!(is_of_tests(path) && !is_source(path), "{}", path.as_bstr());
        }
        for path in ["src/click/testing.py", "contest.c", "src/main/java/Latest.java", "a.h.in"] {
            assert!(is_source(path.as_bytes()), "{path}");
        }
        assert!(!is_source(b"pom.xml") && !is_of_tests(b"pom.xml"));
    }
}
