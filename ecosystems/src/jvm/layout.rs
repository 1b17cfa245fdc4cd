//! Where Maven and Gradle keep things, unless a build says otherwise.

use std::path::{Path, PathBuf};

use rtrace_collector::Checkout;

/// Folders of a build folder that hold reports and scratch files.
const REPORTS: [&str; 9] = [
    "surefire",
    "surefire-reports",
    "failsafe-reports",
    "maven-archiver",
    "tmp",
    "reports",
    "test-results",
    "jacoco",
    "kotlin",
];
const GRADLE_FILES: [&str; 4] =
    ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];

/// Where a path lies in a module.
pub enum Area {
    /// In `src/SET/java` or `src/SET/resources`. This is `src/SET`.
    Source(PathBuf),
    /// In a folder of classes or copied resources.
    Built(SourcePlaces),
    /// Elsewhere in a module's `target` or `build`.
    BuildFolder,
    /// Among the reports and scratch files there.
    Reports,
    Elsewhere,
}

/// Leads from a path in a folder of classes or resources back to the sources.
pub struct SourcePlaces {
    /// `src/SET`.
    pub set: PathBuf,
    /// The folders of the set that are built into this one.
    pub kinds: &'static [&'static str],
    /// The path within that folder.
    pub inner: PathBuf,
}

impl SourcePlaces {
    /// Where the same path would be among the sources.
    pub fn places(&self) -> impl Iterator<Item = PathBuf> + '_ {
        let place =
            |kind| self.set.join(kind).components().chain(&mut self.inner.components()).collect();
        self.kinds.iter().map(place)
    }
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found == *known))
}

pub fn is_archive(path: &Path) -> bool {
    has_extension(path, &["jar", "war", "ear"])
}

/// A folder with the project's own files is no build folder, whatever its name.
pub fn area(checkout: &Checkout, path: &Path) -> Area {
    let root = checkout.root();
    let is_placeholder =
        |file: &PathBuf| file.ends_with(".gitignore") || file.ends_with(".gitkeep");
    let is_own = |folder: PathBuf| !checkout.tracked_below(&folder).all(is_placeholder);
    let Ok(inside) = path.strip_prefix(root) else { return Area::Elsewhere };
    let names: Vec<&str> = inside.iter().map(|name| name.to_str().unwrap_or_default()).collect();
    for at in 0..names.len() {
        let module = || root.iter().chain(inside.iter().take(at)).collect::<PathBuf>();
        let is_gradle = |module: PathBuf| {
            let mut folders = module.ancestors().take(at + 1);
            folders.any(|folder| GRADLE_FILES.iter().any(|name| folder.join(name).exists()))
        };
        let built = |set: &str, kinds, depth| {
            let inner = inside.iter().skip(at + depth).collect();
            Area::Built(SourcePlaces { set: module().join("src").join(set), kinds, inner })
        };
        let rest = &names[at + 1..];
        return match (names[at], rest) {
            ("src", [set, "java" | "resources", ..]) => {
                Area::Source(module().join("src").join(set))
            }
            ("target", _) if !module().join("pom.xml").exists() => continue,
            ("build", _) if !is_gradle(module()) => continue,
            ("target" | "build", _)
                if is_own(module().join(names[at])) || checkout.tracks(path) && path.is_file() =>
            {
                continue;
            }
            ("target", ["classes", ..]) => built("main", &["resources", "java"], 2),
            ("target", ["test-classes", ..]) => built("test", &["resources", "java"], 2),
            ("build", ["classes", _, set, ..]) => built(set, &["java"], 4),
            ("build", ["resources", set, ..]) => built(set, &["resources"], 3),
            ("target" | "build", [name, ..]) if REPORTS.contains(name) => Area::Reports,
            ("target" | "build", _) => Area::BuildFolder,
            _ => continue,
        };
    }
    Area::Elsewhere
}

/// Whether Gradle keeps only its own state there. `inner` starts at its home or a `.gradle`.
pub fn is_gradle_state(inner: &Path) -> bool {
    const GIVEN: [&str; 7] = [
        "gradle.properties",
        "init.gradle",
        "init.gradle.kts",
        "init.d",
        "jdks",
        "wrapper/dists",
        "caches/modules-2/files-2.1",
    ];
    has_extension(inner, &["lck", "ok"]) || !GIVEN.iter().any(|given| inner.starts_with(given))
}
