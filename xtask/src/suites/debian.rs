//! Compiled suites, from the upstream archives of Debian's source packages.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::checkout::{downloads, import, quietly};
use crate::{shell, tools};

pub struct DebianSuite {
    /// A binary package, which lies beside the archive.
    package: &'static str,
    archive: &'static str,
    needs: &'static [&'static str],
    script: &'static str,
}

pub const CJSON: DebianSuite = DebianSuite {
    package: "libcjson1",
    archive: "cjson_1.7.15.orig.tar.gz",
    needs: &["cmake", "gcc", "ninja-build"],
    script: include_str!("cjson.sh"),
};

pub const CPPUTEST: DebianSuite = DebianSuite {
    package: "libcpputest-dev",
    archive: "cpputest_4.0.orig.tar.gz",
    needs: &["ccache", "cmake", "g++", "ninja-build"],
    script: include_str!("cpputest.sh"),
};

pub const GFLAGS: DebianSuite = DebianSuite {
    package: "libgflags-dev",
    archive: "gflags_2.2.2.orig.tar.gz",
    script: include_str!("gflags.sh"),
    ..CPPUTEST
};

pub const COMMONS_CSV: DebianSuite = DebianSuite {
    package: "libcommons-csv-java",
    archive: "commons-csv_1.9.0.orig.tar.xz",
    needs: &[
        "junit5",
        "libcommons-io-java",
        "libcommons-lang3-java",
        "libhamcrest-java",
        "openjdk-17-jdk-headless",
    ],
    script: include_str!("commons_csv.sh"),
};

impl DebianSuite {
    /// The words that run its script, which takes `build` or `test`.
    pub fn command(&self, arguments: &[&str]) -> Vec<String> {
        ["sh", "-ec", self.script, "sh"].iter().chain(arguments).map(|it| it.to_string()).collect()
    }

    /// Unpacks it into `parent` as a git repository, unless it is there.
    pub fn unpack(&self, parent: &Path) -> Result<PathBuf> {
        tools::debian(self.needs)?;
        let archive = downloads().join(self.archive);
        if !archive.exists() {
            std::fs::create_dir_all(downloads())?;
            let ask = ["download", "--print-uris", self.package];
            let answer = quietly(shell::command("apt-get").args(ask))?;
            let address = answer.split('\'').nth(1).and_then(|address| address.rsplit_once('/'));
            let (folder, _) = address.context("apt does not know the package")?;
            let mut download = shell::command("/usr/lib/apt/apt-helper");
            download.arg("download-file").arg(format!("{folder}/{}", self.archive));
            quietly(download.arg(&archive))?;
        }
        let name = self.archive.split(".orig").next().unwrap_or(self.archive);
        import(&archive, parent.join(name))
    }
}
