//! The tests that a ctest command would run, as `--show-only=json-v1` gives them.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use rtrace_model::secrets;
use serde::Deserialize;
use serde_json::Value;

use super::command;
use crate::shared::preload::Caller;

/// The properties with which a test's exit status is not its outcome.
const JUDGES: [&str; 5] = [
    "WILL_FAIL",
    "PASS_REGULAR_EXPRESSION",
    "FAIL_REGULAR_EXPRESSION",
    "SKIP_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
];

const DIGITS: usize = 16;

#[derive(Deserialize)]
pub struct Listing {
    pub tests: Vec<Test>,
}

#[derive(Deserialize)]
pub struct Test {
    pub name: BString,
    /// Empty if its program is missing.
    #[serde(default)]
    pub command: Vec<BString>,
    #[serde(default)]
    properties: Vec<Property>,
    /// The places of the tests that must run before it: its fixtures' set-up, and its `DEPENDS`.
    #[serde(skip)]
    pub needs: Vec<usize>,
    /// The places of the tests that clean up after it.
    #[serde(skip)]
    pub cleaners: Vec<usize>,
    /// The places of the tests that it cleans up after.
    #[serde(skip)]
    pub cleaned: Vec<usize>,
    /// A digest of how it is run and judged, one of the build's options alone, one of its program, and
    /// any `--timeout`.
    /// They are the same in any checkout.
    #[serde(skip)]
    pub definition: String,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

impl Test {
    fn property(&self, name: &str) -> Option<&Value> {
        self.properties.iter().find(|property| property.name == name).map(|it| &it.value)
    }

    fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.property(name)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    }

    pub fn goes_by_status(&self) -> bool {
        JUDGES.iter().all(|name| self.property(name).is_none())
    }

    /// Whether it passes now if it did with that definition. More time does no harm.
    pub fn is_defined_as(&self, then: &[u8]) -> bool {
        fn split(definition: &[u8]) -> (&[u8], f64) {
            let (digest, seconds) = definition.split_once_str(" ").unwrap_or((definition, b"0"));
            let seconds = seconds.to_str_lossy().parse().unwrap_or(f64::NAN);
            (digest, if seconds == 0.0 { f64::INFINITY } else { seconds })
        }
        let (then, now) = (split(then), split(self.definition.as_bytes()));
        // Its program has not been built.
        let part = if self.command.is_empty() { DIGITS..2 * DIGITS } else { 0..DIGITS };
        then.0.get(part.clone()) == now.0.get(part) && then.1 <= now.1
    }

    pub fn is_disabled(&self) -> bool {
        self.property("DISABLED") == Some(&Value::Bool(true))
    }

    pub fn is_fixture(&self) -> bool {
        self.list("FIXTURES_SETUP").chain(self.list("FIXTURES_CLEANUP")).next().is_some()
    }

    pub fn skip_status(&self) -> Option<String> {
        self.property("SKIP_RETURN_CODE").map(Value::to_string)
    }

    pub fn true_folder(&self) -> Option<PathBuf> {
        Path::new(self.property("WORKING_DIRECTORY")?.as_str()?).canonicalize().ok()
    }

    /// The `NAME=value` entries that its process is sure to have.
    pub fn environment(&self) -> Vec<&str> {
        let name = |entry: &'_ str| entry.split('=').next().map(String::from);
        let mut last = BTreeMap::from_iter(self.list("ENVIRONMENT").map(|it| (name(it), it)));
        for change in self.list("ENVIRONMENT_MODIFICATION") {
            last.remove(&name(change));
        }
        last.into_values().filter(|entry| entry.contains('=')).collect()
    }

    /// A script that discovers tests lists such a one for a program that is not there.
    pub fn is_placeholder(&self) -> bool {
        self.command.is_empty() && self.name.contains_str("_NOT_BUILT")
    }

    /// All that says how it is run and judged.
    fn description(&self) -> Vec<u8> {
        // ctest works these out from earlier runs, and from which other tests run. A line is for editors.
        let varies = |name: &str| matches!(name, "COST" | "DEPENDS" | "DEF_SOURCE_LINE");
        let properties = self.properties.iter().filter(|property| !varies(&property.name));
        // Each value is a word of its own, as a secret would be on a command line.
        let words = |property: &Property| {
            let values = property.value.as_array().map(Vec::as_slice);
            let values = values.unwrap_or(std::slice::from_ref(&property.value)).iter();
            let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), String::from);
            Vec::from_iter([format!("\n{}", property.name)].into_iter().chain(values.map(text)))
        };
        let properties = properties.flat_map(words).map(BString::from);
        bstr::join("\0", self.command.iter().cloned().chain(properties))
    }
}

/// The part of a definition that stands for the program.
pub fn program_in(definition: &[u8]) -> Option<&[u8]> {
    definition.get(2 * DIGITS..3 * DIGITS)
}

impl Listing {
    /// `words` are those of a command that would run tests.
    pub fn ask(ctest: &Caller, words: &[BString]) -> io::Result<Self> {
        let mut listing = Self::names_only(ctest, words)?;
        listing.connect();
        listing.define(&ctest.root, &start_folder(words));
        if let Some(pair) = words.windows(2).rfind(|pair| pair[0] == "--timeout") {
            listing.tests.iter_mut().for_each(|test| test.definition += &format!(" {}", pair[1]));
        }
        Ok(listing)
    }

    /// As `ask`, without needs or definitions.
    pub fn names_only(ctest: &Caller, words: &[BString]) -> io::Result<Self> {
        let reports = "-O --output-log --output-junit -T --test-action -M --test-model";
        let words = command::without(words, reports);
        let words = command::with(&words, &[b"--show-only=json-v1"]);
        let output = ctest.again(&words).output()?;
        // A preset, -V or a discovery script may print around it.
        let start = output.stdout.find("{\n  \"backtraceGraph\"");
        let start = start.ok_or_else(|| io::Error::other("ctest gave no listing"))?;
        Ok(Self::deserialize(&mut serde_json::Deserializer::from_slice(&output.stdout[start..]))?)
    }

    fn connect(&mut self) {
        let index = |property: Option<&str>| {
            let mut places: HashMap<Vec<u8>, Vec<usize>> = HashMap::new();
            for (at, test) in self.tests.iter().enumerate() {
                let keys = match property {
                    Some(property) => Vec::from_iter(test.list(property).map(str::as_bytes)),
                    None => vec![test.name.as_slice()],
                };
                keys.into_iter().for_each(|key| places.entry(key.into()).or_default().push(at));
            }
            places
        };
        let (named, setups, cleanups) =
            (index(None), index(Some("FIXTURES_SETUP")), index(Some("FIXTURES_CLEANUP")));
        let users = index(Some("FIXTURES_REQUIRED"));
        for test in &mut self.tests {
            let find = |places: &HashMap<Vec<u8>, Vec<usize>>, property: &str| -> Vec<usize> {
                let found = test.list(property).filter_map(|key| places.get(key.as_bytes()));
                found.flatten().copied().collect()
            };
            // A clean-up is listed as depending on every user of its fixture, only to come last.
            let cleaned = find(&users, "FIXTURES_CLEANUP");
            let mut needs = find(&named, "DEPENDS");
            needs.retain(|at| !cleaned.contains(at));
            needs.extend(
                ["FIXTURES_CLEANUP", "FIXTURES_REQUIRED"].iter().flat_map(|it| find(&setups, it)),
            );
            needs.sort_unstable();
            needs.dedup();
            test.cleaners =
                [find(&cleanups, "FIXTURES_SETUP"), find(&cleanups, "FIXTURES_REQUIRED")].concat();
            (test.needs, test.cleaned) = (needs, cleaned);
        }
    }

    fn define(&mut self, root: &Path, start: &Path) {
        // A plain hash would confirm a guess at a password.
        let portable = |text: Vec<u8>| {
            blake3::hash(&secrets::seal(&text.replace(root.as_os_str().as_bytes(), "$")))
        };
        let mut caches = HashMap::new();
        let mut own = Vec::new();
        for test in &self.tests {
            let folder = test.true_folder().unwrap_or_default();
            let cache = caches.entry(folder).or_insert_with_key(|folder| {
                portable(settings(folder).or_else(|| settings(start)).unwrap_or_default())
            });
            own.push([*cache, portable(test.description())]);
        }
        for (at, test) in self.tests.iter_mut().enumerate() {
            let parts = [at].into_iter().chain(test.needs.iter().copied());
            let whole = bstr::concat(parts.flat_map(|part| &own[part]).map(|it| it.as_bytes()));
            let program = portable(test.command.first().cloned().unwrap_or_default().into());
            for digest in [blake3::hash(&whole), own[at][0], program] {
                test.definition += &digest.to_hex()[..DIGITS];
            }
        }
    }
}

fn start_folder(words: &[BString]) -> PathBuf {
    let given = words.windows(2).rfind(|pair| pair[0] == "--test-dir").map(|pair| &pair[1]);
    let folder = Path::new(OsStr::from_bytes(given.map_or(b".", |it| it.as_slice())));
    folder.canonicalize().unwrap_or_default()
}

/// The options of the build that a folder is part of. No tracked file holds them.
fn settings(folder: &Path) -> Option<Vec<u8>> {
    let mut folders = folder.ancestors().filter(|folder| folder.is_absolute());
    let cache = folders.find_map(|folder| std::fs::read(folder.join("CMakeCache.txt")).ok())?;
    let is_option = |line: &&[u8]| {
        let is_comment = line.is_empty() || line.starts_with(b"#") || line.starts_with(b"//");
        !(is_comment || line.contains_str(":INTERNAL=") || line.contains_str(":STATIC="))
    };
    // Without its type, `NAME:TYPE=value` shows whether it is a secret.
    let plain = |line: &[u8]| match line.split_once_str("=") {
        Some((name, value)) => [name.split_str(":").next().unwrap_or(name), b"=", value].concat(),
        None => line.into(),
    };
    Some(bstr::join("\0", cache.lines().filter(is_option).map(plain)))
}
