//! Debian's packages for any processor, unpacked and not installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::processor::Processor;
use crate::shell::{Run, command, empty_folder, target};

/// This machine's sources of packages, with lists and a cache that the system does not share.
pub struct Archive {
    pub processor: &'static Processor,
    pub folder: PathBuf,
}

impl Archive {
    pub fn open(processor: &'static Processor) -> Result<Self> {
        let archive = Self { processor, folder: target("vm").join(processor.debian) };
        fs::create_dir_all(archive.folder.join("lists/partial"))?;
        fs::write(archive.folder.join("status"), "")?;
        // One unreachable source fails the update, though the others may have all that is needed.
        if let Err(error) = archive.apt("apt-get").args(["update", "-qq"]).read() {
            eprintln!("xtask: {error:#}; going on with the lists that apt has");
        }
        Ok(archive)
    }

    fn apt(&self, program: &str) -> Command {
        let (name, folder) = (self.processor.debian, self.folder.display());
        let options = [
            format!("APT::Architecture={name}"),
            format!("APT::Architectures={name}"),
            format!("Dir::State::Lists={folder}/lists"),
            format!("Dir::State::status={folder}/status"),
            format!("Dir::Cache={folder}/cache"),
            // apt's own user may have no way into the checkout.
            "APT::Sandbox::User=root".into(),
        ];
        let mut apt = command(program);
        apt.args(options.iter().flat_map(|option| ["--option", option]));
        apt
    }

    /// The names of the packages that start so, one on a line.
    pub fn names(&self, start: &str) -> Result<String> {
        self.apt("apt-cache").args(["pkgnames", start]).read()
    }

    /// Unpacks one package alone.
    pub fn unpack(&self, package: &str, into: &Path) -> Result<()> {
        let folder = empty_folder(self.folder.join("download"))?;
        self.apt("apt-get").args(["download", "-qq", package]).current_dir(&folder).run()?;
        unpack_each(&folder, into)
    }

    /// Unpacks packages with all that they depend on.
    pub fn unpack_with_dependencies(&self, packages: &[&str], into: &Path) -> Result<()> {
        let folder = empty_folder(self.folder.join("cache/archives"))?;
        let install = ["install", "--download-only", "--no-install-recommends", "--yes", "-qq"];
        self.apt("apt-get").args(install).args(packages).run()?;
        unpack_each(&folder, into)
    }
}

fn unpack_each(folder: &Path, into: &Path) -> Result<()> {
    // A set-user-ID program has no business lying about in target/.
    let each = "dpkg-deb --fsys-tarfile \"$1\" | tar --extract --keep-directory-symlink \
        --no-same-permissions --exclude=./usr/share --directory=\"$0\"";
    let all = "printf '%s\\0' *.deb | xargs -0 -n1 -P2 bash -o pipefail -c \"$0\" \"$1\"";
    command("sh").args(["-c", all, each]).arg(into).current_dir(folder).read()?;
    Ok(fs::remove_dir_all(folder)?)
}
