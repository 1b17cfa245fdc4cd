//! The arguments that limit a build to the modules that a change concerns. With none, all is built.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use bstr::{BString, ByteSlice};
use regex::bytes::Regex;
use rtrace_model::{Launch, is_named, join_path, split_path};

/// Paths and units are relative to the folder of the build.
pub struct Modules<'a> {
    pub folder: &'a Path,
    /// Each with whether any of its tests is selected.
    pub launches: Vec<(Launch, bool)>,
    pub changed: Vec<BString>,
}

impl Modules<'_> {
    pub fn for_maven(&self) -> Vec<BString> {
        // Such a change may have added a module.
        if self.changed.iter().any(|it| split_path(it).1 == b"pom.xml") {
            return Vec::new();
        }
        let recorded = self.units();
        let mut all = recorded.clone();
        self.add_declared(BString::default(), &mut all, &mut BTreeSet::new());
        let has_first_tests = |module: &&BString| {
            !recorded.contains(*module) && self.locate(module).join("src/test").exists()
        };
        let mut wanted = self.concerned(&all);
        wanted.extend(all.iter().filter(has_first_tests).cloned());
        // A test JVM may have been given another folder, and the shell would split the list.
        let can_be_named = |module: &BString| {
            self.locate(module).join("pom.xml").exists() && module.find_byteset(", \t\n").is_none()
        };
        if !wanted.iter().all(can_be_named) {
            return Vec::new();
        }
        let names = wanted.iter().map(|it| if it.is_empty() { b".".as_slice() } else { it });
        match wanted.is_empty() {
            true => vec!["-N".into()],
            false => vec!["-pl".into(), bstr::join(",", names).into(), "-am".into()],
        }
    }

    /// Gradle builds only what its remaining tasks need.
    pub fn for_gradle(&self) -> Vec<BString> {
        let is_script = |it: &BString| is_named(split_path(it).1, "*.gradle|*.gradle.kts");
        let wanted = self.concerned(&self.units());
        let tasks = |is_wanted: bool| {
            let launches = self.launches.iter().map(|it| &it.0);
            let launches = launches.filter(|it| wanted.contains(&it.unit) == is_wanted);
            BTreeSet::from_iter(launches.map(|it| it.target.clone()))
        };
        let mut idle = &tasks(false) - &tasks(true);
        idle.retain(|task| task.starts_with(b":") && task.find_byteset(" \t\n").is_none());
        idle.retain(|_| !self.changed.iter().any(is_script));
        idle.iter().map(|task| [b"--exclude-task=", task.as_slice()].concat().into()).collect()
    }

    fn units(&self) -> BTreeSet<BString> {
        self.launches.iter().map(|it| it.0.unit.clone()).collect()
    }

    fn locate(&self, module: &[u8]) -> std::path::PathBuf {
        self.folder.join(OsStr::from_bytes(module))
    }

    /// Those with a selected test, and those with a changed file, which may hold a new test.
    fn concerned(&self, modules: &BTreeSet<BString>) -> BTreeSet<BString> {
        let owner = |file: &BString| {
            let holds = |it: &&BString| self.locate(file).starts_with(self.locate(it));
            let owner = modules.iter().filter(holds).max_by_key(|it| it.len())?;
            (!owner.is_empty() || file.starts_with(b"src")).then(|| owner.clone())
        };
        let selected = self.launches.iter().filter(|it| it.1).map(|it| it.0.unit.clone());
        selected.chain(self.changed.iter().filter_map(owner)).collect()
    }

    /// Leaves out those of profiles, since Maven refuses a module that is not in the build.
    fn add_declared(
        &self,
        module: BString,
        all: &mut BTreeSet<BString>,
        seen: &mut BTreeSet<BString>,
    ) {
        static MODULE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?s-u)<!--.*?-->|<profiles>.*?</profiles>|<build>.*?</build>|<(?:module|subproject)>\s*(?:\./)?([^<]*?)/?\s*</";
            Regex::new(pattern).expect("the pattern is fixed")
        });
        let Ok(pom) = std::fs::read(self.locate(&module).join("pom.xml")) else { return };
        if module.len() < 4096 && seen.insert(module.clone()) {
            for name in MODULE.captures_iter(&pom).filter_map(|it| it.get(1)) {
                let folder = if module.is_empty() { b".".as_slice() } else { &module };
                self.add_declared(join_path(folder, name.as_bytes()), all, seen);
            }
            all.insert(module);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(selected: &str, changed: &[&str]) -> [String; 2] {
        let folder = tempfile::tempdir().unwrap();
        let root = "<modules><module>a</module><!-- <module>old</module> --><module> ./b/ </module>
            <module>c</module></modules><profiles><module>it</module></profiles>";
        for (module, pom) in [("", root), ("a", ""), ("b", ""), ("c", ""), ("it", ""), ("old", "")]
        {
            let has_tests = ["it", "old"].contains(&module) || module == selected;
            let below = if has_tests { "src/test" } else { "" };
            std::fs::create_dir_all(folder.path().join(module).join(below)).unwrap();
            std::fs::write(folder.path().join(module).join("pom.xml"), pom).unwrap();
        }
        let launch = |unit: &str| {
            let target = format!(":{unit}:test").into();
            (Launch { unit: unit.into(), target, ..Launch::default() }, unit == selected)
        };
        let modules = Modules {
            folder: folder.path(),
            launches: vec![launch("a"), launch("b")],
            changed: changed.iter().map(|it| BString::from(*it)).collect(),
        };
        [modules.for_maven(), modules.for_gradle()]
            .map(|it| bstr::join(" ", it).as_bstr().to_string())
    }

    #[test]
    fn a_module_is_built_for_a_selected_test_a_changed_file_or_its_first_tests() {
        let neither = "--exclude-task=:a:test --exclude-task=:b:test";
        assert_eq!(arguments("none", &["README.md"]), ["-N", neither]);
        assert_eq!(arguments("a", &[]), ["-pl a -am", "--exclude-task=:b:test"]);
        assert_eq!(arguments("a", &["b/src/test/java"]), ["-pl a,b -am", ""]);
        assert_eq!(arguments("c", &[]), ["-pl c -am", neither]);
        assert_eq!(arguments("a", &["pom.xml", "settings.gradle"]), ["", ""]);
    }
}
