//! The rules of `ARCHITECTURE.md` that the compiler does not check.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::imports::{Module, circle, imports};
use crate::shell::repository;

/// Their code names no language or tool. The exports may, since other tools read them.
const CORE: [&str; 2] = ["collector/src/", "selector/src/"];
const EXPORTS: &str = "selector/src/export/";
const TOOLS: &str = "bats cargo cmake ctest gradle gtest java jest jvm maven ninja npm pyc pycache pytest python rustc";

pub fn check(files: &[PathBuf]) -> Result<()> {
    let mut sources = BTreeMap::new();
    for file in files {
        sources.insert(
            file.to_string_lossy().into_owned(),
            fs::read_to_string(repository().join(file))?,
        );
    }
    let faults = faults(&sources)?;
    ensure!(faults.is_empty(), "\n    {}", faults.join("\n    "));
    Ok(())
}

/// `sources` has the text of each file, by its path.
fn faults(sources: &BTreeMap<String, String>) -> Result<Vec<String>> {
    let (imports, mut faults) = (imports(sources)?, Vec::new());
    for (module, imported) in &imports {
        if let Some(circle) = circle(&imports, module) {
            faults.push(format!("these import each other: {circle}"));
        }
        let is_other = |to: &&Module| {
            let is_in_ecosystem = |it: &Module| {
                let is_folder = it.len() > 1
                    && sources.contains_key(&format!("ecosystems/src/{}/mod.rs", it[1]));
                it[0] == "ecosystems" && is_folder
            };
            is_in_ecosystem(module)
                && to.get(1) != module.get(1)
                && to.get(1).is_none_or(|it| it != "shared")
        };
        let others = imported.iter().filter(is_other);
        faults.extend(others.map(|to| format!("{} imports {}", module.join("::"), to.join("::"))));
    }
    let is_core =
        |path: &str| CORE.iter().any(|it| path.starts_with(it)) && !path.starts_with(EXPORTS);
    for (path, text) in sources.iter().filter(|(path, _)| is_core(path)) {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or(text).to_lowercase();
        let words = BTreeSet::from_iter(code.split(|sign: char| !sign.is_alphanumeric()));
        let named = TOOLS.split(' ').filter(|tool| words.contains(tool));
        faults
            .extend(named.map(|tool| format!("{path} names {tool}, which belongs in ecosystems/")));
    }
    Ok(faults)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_kind_of_fault_is_named() {
        let sources = [
            ("collector/src/a/mod.rs", "mod b; pub struct A; fn f() { b::g() }"),
            ("collector/src/a/b.rs", "use super::{A, c::C};"),
            ("collector/src/a/c.rs", "pub(super) struct C; // As in Maven."),
            ("model/src/x.rs", "fn f() { dbg!([crate::y::Y]); }"),
            ("model/src/y.rs", "use crate::x::*; use crate::z::Z;"),
            ("model/src/z.rs", "#[cfg(test)] mod tests { use crate::y::Y; }"),
            ("ecosystems/src/go/mod.rs", "use crate::{rust::R, shared::S};"),
            ("ecosystems/src/rust/mod.rs", ""),
            ("ecosystems/src/shared/mod.rs", ""),
            ("ecosystems/src/list.rs", "use crate::{go, rust};"),
        ];
        let sources = sources.map(|(path, text)| (path.into(), text.into()));
        let expected = [
            "these import each other: collector::a, collector::a::b",
            "ecosystems::go imports ecosystems::rust",
            "these import each other: model::x, model::y",
            "collector/src/a/c.rs names maven, which belongs in ecosystems/",
        ];
        assert_eq!(super::faults(&sources.into()).unwrap(), expected);
    }
}
