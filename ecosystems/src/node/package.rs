//! `package.json` as Node, the runners and the package managers read it. Whoever else reads one
//! depends on all of it.

use rtrace_model::{Description, Digest, Form, Language, Outline, is_named, short_digest};
use serde_json::value::RawValue;

pub const FILE: &str = "package.json";

/// What describes a package, or says what to install. What is installed is judged by its bytes.
const IDLE: &str = "version|description|keywords|author|contributors|maintainers|funding|license|\
    repository|homepage|bugs|files|publishConfig|scripts|dependencies|devDependencies|\
    optionalDependencies|peerDependencies|overrides|resolutions|prettier|eslintConfig|lint-staged";

/// The order of a value's own keys matters, as under `exports`.
type Fields<'a> = std::collections::BTreeMap<String, &'a RawValue>;

pub struct Package;

pub fn script_entry(name: &str) -> String {
    format!("scripts.{name}")
}

impl Language for Package {
    fn files(&self) -> &'static str {
        FILE
    }

    fn form(&self) -> Form {
        Form::Script
    }

    fn outline(&self, bytes: &[u8]) -> Option<Outline> {
        let text = str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
        let fields: Fields = serde_json::from_str(text).ok()?;
        let mut outline = Outline::default();
        let others = fields.iter().filter(|(key, _)| !is_named(key.as_bytes(), IDLE));
        outline.top.digest = digest(others.flat_map(|(key, value)| [key, value.get()]));
        let scripts = fields.get("scripts").map(|it| serde_json::from_str::<Fields>(it.get()));
        for (name, script) in scripts.transpose().ok()?.into_iter().flatten() {
            let entry = (Description::Entry, script_entry(&name));
            outline.descriptions.insert(entry, digest([script.get()]));
        }
        Some(outline)
    }
}

fn digest<'a>(texts: impl IntoIterator<Item = &'a str>) -> Digest {
    let mut hasher = blake3::Hasher::new();
    // No string of JSON holds a line break, so this only takes out layout.
    for line in texts.into_iter().flat_map(str::lines) {
        hasher.update(line.trim().as_bytes()).update(b"\n");
    }
    short_digest(&hasher)
}
