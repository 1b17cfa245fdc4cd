//! The tools that the tasks need, and how each gets onto a fresh machine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell::{Run, cargo, cargo_home, command, empty_folder, is_root, on_path, target};

/// Debian packages that the tests use.
pub const TEST_PACKAGES: &[&str] = &[
    "automake", //
    "bats",
    "catch2",
    "ccache",
    "chromium",
    "cmake",
    "doctest-dev",
    "g++",
    "g++-aarch64-linux-gnu",
    "gcc",
    "git",
    "junit4",
    "junit5",
    "libc6-dev",
    "libc6-i386",
    "libcap2-bin",
    "libgtest-dev",
    "libjacoco-java",
    "libmaven-compiler-plugin-java",
    "libmaven-resources-plugin-java",
    "libpq-dev",
    "libsqlite3-dev",
    "libsurefire-java",
    "make",
    "maven",
    "mercurial",
    "meson",
    "ninja-build",
    "openjdk-17-jdk-headless",
    "postgresql-15",
    "strace",
    "subversion",
    "sudo",
    "util-linux",
];

/// What `target/tools/venv` holds.
const PYTHON_PACKAGES: &[&str] = &[
    "blake3==1.0.12", //
    "duckdb==2.0.1",
    "jsonschema==4.26.0",
    "mypy==2.5.0",
    "pytest==8.4.2",
    "pytest-xdist==3.9.0",
    "PyYAML==6.0.5",
    "ruff==0.17.8",
    "tox==4.71.1",
    "uv==0.14.0",
    "wheel==0.45.1",
];

/// The oldest that the watcher supports, the last with no `sys.monitoring`, and a current one.
pub const PYTHONS: [&str; 3] = ["3.9", "3.11", "3.15"];
/// What each of them holds.
const PLUGIN_HOSTS: &[&str] = &["Jinja2", "pytest==8.4.2", "pytest-cov", "pytest-xdist", "PyYAML"];

/// What `target/tools/pytest-plugins` holds: the newest pytest, and plugins that rtrace works with.
const PYTEST_PLUGINS: &[&str] = &[
    "django==5.2.*", //
    "freezegun==1.5.5",
    "numpy==2.6.0",
    "pydantic-settings==2.16.4",
    "pytest==9.2.0",
    "pytest-benchmark==5.3.1",
    "pytest-cov==7.1.0",
    "pytest-dependency==0.6.1",
    "pytest-depends==1.0.1",
    "pytest-order==1.5.0",
    "pytest-xdist==3.9.0",
    "syrupy==8.0.1",
];

/// What `target/tools/node` holds.
const NODE_PACKAGES: &[&str] = &[
    "@types/node@20", //
    "bats@1.13.0",
    "c8@12.0.0",
    "eslint@9",
    "@eslint/js@9",
    "jest@30.5.2",
    "jest-junit@16",
    "mocha@11",
    "nyc@18.0.0",
    "pnpm@10",
    "ts-jest@29.4.15",
    "typescript@5",
    "vitest@3.2.7",
    "@vitest/coverage-v8@3.2.7",
    "yarn@1",
];

/// Each installs some of what the tests use, whether or not the others could.
pub const FOR_TESTS: &[fn() -> Result<()>] = &[
    || debian(TEST_PACKAGES),
    || python().map(drop),
    || node().map(drop),
    from_conda_forge,
    || maven_repository().map(drop),
];

/// A program from crates.io, the version to install, and flags for that.
pub struct Crate(&'static str, &'static str, &'static [&'static str]);

/// The code that updates it would bring a TLS library, and its build tools.
pub const NEXTEST: Crate =
    Crate("cargo-nextest", "0.9.143", &["--no-default-features", "--features=default-no-update"]);
/// The last release that borrows rustc's LLVM. Later ones need their own.
pub const BPF_LINKER: Crate = Crate("bpf-linker", "0.10.4", &[]);

impl Crate {
    /// For a subcommand of cargo, which finds it off the `PATH` too. Any version will do.
    pub fn install_if_missing(&self) -> Result<()> {
        let version = [self.0.trim_start_matches("cargo-"), "--version"];
        if cargo().args(version).succeeds() {
            return Ok(());
        }
        // To build it takes minutes.
        let Ok(prefix) = conda_forge(self.0, "*") else { return self.install() };
        fs::create_dir_all(cargo_home().join("bin"))?;
        Ok(fs::copy(prefix.join("bin").join(self.0), cargo_home().join("bin").join(self.0))
            .map(drop)?)
    }

    pub fn install_exactly(&self) -> Result<()> {
        let found = on_path(self.0).then(|| command(self.0).arg("--version").read().ok()).flatten();
        let right = found.is_some_and(|text| text.split_whitespace().any(|word| word == self.1));
        if right { Ok(()) } else { self.install() }
    }

    fn install(&self) -> Result<()> {
        let arguments = ["install", "--locked", "--debug", self.0, "--version", self.1];
        cargo().args(arguments).args(self.2).env_remove("CARGO_TARGET_DIR").run()
    }
}

/// Installs those of the Debian packages that are missing.
pub fn debian(packages: &[&str]) -> Result<()> {
    if !on_path("dpkg-query") {
        eprintln!("xtask: without apt, have the likes of these yourself: {}", packages.join(" "));
        return Ok(());
    }
    let is_installed = |package: &str| {
        let query = ["--show", "--showformat=${db:Status-Status}\n", package];
        let output = command("dpkg-query").args(query).output();
        output.is_ok_and(|output| output.stdout.starts_with(b"installed"))
    };
    let missing = Vec::from_iter(packages.iter().copied().filter(|name| !is_installed(name)));
    if missing.is_empty() {
        return Ok(());
    }
    let install = || {
        update_debian_lists()?;
        all_or_most(&missing, |packages| {
            apt_get()?.args(["install", "--yes", "--no-install-recommends"]).args(packages).run()
        })
    };
    install().with_context(|| {
        format!("packages are missing. As root, run `apt-get install {}`", missing.join(" "))
    })
}

/// One package that does not exist for this machine is an error, but keeps no other out.
fn all_or_most(packages: &[&str], install: impl Fn(&[&str]) -> Result<()>) -> Result<()> {
    install(packages).or_else(|error| {
        let failed = Vec::from_iter(packages.iter().copied().filter(|it| install(&[it]).is_err()));
        if failed.is_empty() {
            return Ok(());
        }
        Err(error.context(format!("cannot install {}", failed.join(" "))))
    })
}

fn update_debian_lists() -> Result<()> {
    // One unreachable source fails the update, though the others may have all that is needed.
    if let Err(error) = apt_get()?.arg("update").run() {
        eprintln!("xtask: {error:#}; going on with the lists that apt has");
    }
    Ok(())
}

fn apt_get() -> Result<Command> {
    let root = is_root();
    let may_sudo = || command("sudo").args(["--non-interactive", "true"]).succeeds();
    ensure!(root || may_sudo(), "this user is not root, and has no sudo without a password");
    let mut apt = command(if root { "env" } else { "sudo" });
    apt.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]);
    Ok(apt)
}

/// Installs into a folder of `target/tools`, unless its receipt says that it holds what is wanted.
fn once(name: &str, wanted: &[&str], install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let (folder, wanted) = (target("tools").join(name), wanted.join("\n"));
    let receipt = folder.join("installed.txt");
    if !fs::read_to_string(&receipt).is_ok_and(|installed| installed == wanted) {
        install(&folder)?;
        fs::write(receipt, wanted)?;
    }
    Ok(folder)
}

fn pip(prefix: &Path, packages: &[&str]) -> Result<()> {
    let mut pip = command(prefix.join("bin/python"));
    pip.args(["-m", "pip"]);
    if !prefix.join("bin/pip").exists() {
        pip = command("python3");
        pip.args(["-m", "pip", "--python"]).arg(prefix.join("bin/python"));
    }
    // An older pip would refuse this as a flag.
    pip.env("PIP_ROOT_USER_ACTION", "ignore");
    pip.args(["install", "--quiet", "--disable-pip-version-check"]).args(packages).run()
}

/// Brings the Python environment up to date, and gives its `bin` folder.
pub fn python() -> Result<PathBuf> {
    let venv = once("venv", PYTHON_PACKAGES, |venv| {
        let has = |module| command("python3").args(["-c", &format!("import {module}")]).succeeds();
        if !venv.join("bin/pip").exists() {
            if !has("ensurepip") && !has("pip") {
                debian(&["python3", "python3-venv"])?;
            }
            let without_pip = (!has("ensurepip")).then_some("--without-pip");
            command("python3").args(["-m", "venv"]).args(without_pip).arg(venv).run()?;
        }
        all_or_most(PYTHON_PACKAGES, |packages| pip(venv, packages))
    });
    Ok(venv?.join("bin"))
}

/// Installs a Python from conda-forge, with packages, and gives its `bin` folder.
pub fn python_release(name: &str, version: &str, packages: &[&str]) -> Result<PathBuf> {
    let python = format!("python={version}");
    let prefix = once(name, packages, |prefix| {
        micromamba(prefix, &[&python, "pip"])?;
        pip(prefix, packages)
    });
    Ok(prefix?.join("bin"))
}

pub fn npm() -> Result<()> {
    if on_path("npm") { Ok(()) } else { debian(&["nodejs", "npm"]) }
}

/// Installs the npm packages, and gives the folder of their programs.
pub fn node() -> Result<PathBuf> {
    npm()?;
    let prefix = once("node", NODE_PACKAGES, |prefix| {
        ensure!(on_path("npm"), "install npm, which gets Jest and the linters for JavaScript");
        let flags = ["install", "--silent", "--no-audit", "--no-fund", "--prefix"];
        command("npm").args(flags).arg(prefix).args(NODE_PACKAGES).run()
    });
    Ok(prefix?.join("node_modules/.bin"))
}

/// A Maven repository of Debian's JARs, so that no build needs the network.
pub fn maven_repository() -> Result<PathBuf> {
    once("maven", TEST_PACKAGES, |folder| {
        ensure!(Path::new("/usr/share/maven-repo").exists(), "Debian's JARs are not installed");
        empty_folder(folder.into())?;
        // Debian's links to documentation that is not installed lead nowhere.
        let copy = "cd /usr/share/maven-repo && find -L . -type f -print0 | xargs -0 cp -L --parents -t \"$0\"";
        command("sh").args(["-c", copy]).arg(folder).run()
    })
}

/// Gets a JAR through Maven, and gives its path if it has this SHA-256.
pub fn maven_central(group: &str, name: &str, version: &str, checksum: &str) -> Result<PathBuf> {
    let jar = target("tools/jars").join(format!("{name}-{version}.jar"));
    if !jar.exists() {
        debian(&["maven"])?;
        command("mvn")
            .args([
                "--batch-mode",
                "--quiet",
                "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy",
            ])
            .arg(format!("-Dartifact={group}:{name}:{version}"))
            .arg(format!("-DoutputDirectory={}", target("tools/jars").display()))
            .run()?;
    }
    let found = command("sha256sum").stdin(fs::File::open(&jar)?).read()?;
    ensure!(
        found.starts_with(checksum),
        "{} does not have the SHA-256 {checksum}. Remove it, and Maven's copy in ~/.m2",
        jar.display()
    );
    Ok(jar)
}

/// Installs the runners that Debian lacks. The tests know each by its folder in `target/tools`.
fn from_conda_forge() -> Result<()> {
    // This is the build that needs no C compiler of conda's.
    conda_forge("go", "1.26.3=h1a1113d_0")?;
    conda_forge("gradle", "9.3.1")?;
    // The oldest Java that the agent supports.
    conda_forge("openjdk", "8")?;
    once("maven-3.9", &["3.9.16"], |prefix| micromamba(prefix, &["--no-deps", "maven=3.9.16"]))?;
    once("openjdk-25", &["25"], |prefix| micromamba(prefix, &["--no-deps", "openjdk=25"]))?;
    for version in PYTHONS {
        python_release(&format!("python-{version}"), version, PLUGIN_HOSTS)?;
    }
    once("cmake-4", &["4"], |prefix| micromamba(prefix, &["cmake=4"]))?;
    python_release("pytest-plugins", "3.13", PYTEST_PLUGINS)?;
    // Its test runner has a global set-up and coverage thresholds.
    once("node-26", &["26.10.0"], |prefix| micromamba(prefix, &["nodejs=26.10.0"])).map(drop)
}

/// Installs a conda-forge package alone, and gives the folder that holds its `bin` and `lib`.
pub fn conda_forge(name: &str, version: &str) -> Result<PathBuf> {
    once(name, &[version], |prefix| {
        micromamba(prefix, &["--no-deps", &format!("{name}={version}")])
    })
}

fn micromamba(prefix: &Path, packages: &[&str]) -> Result<()> {
    ensure!(on_path("micromamba"), "install micromamba, which gets tools from conda-forge");
    command("micromamba")
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"])
        .arg("--prefix")
        .arg(prefix)
        .args(packages)
        .run()
}
