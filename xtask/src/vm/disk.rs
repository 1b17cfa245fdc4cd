//! The guest's root file system, made of Debian's packages.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::archive::Archive;
use crate::shell::{Run, command, empty_folder};

const PACKAGES: &[&str] = &[
    "bash",
    "busybox-static",
    "coreutils",
    "dash",
    "diffutils",
    "findutils",
    "gcc",
    "git",
    "grep",
    "libc-bin",
    "libc6-dev",
    "mawk",
    "mount",
    "python3",
    "sed",
    "util-linux",
];

/// Builds an ext4 image. Each of `files` is a file here and its name in the guest's `/opt`.
pub fn build(
    archive: &Archive,
    packages: &[String],
    files: &[(PathBuf, &str)],
    image: &Path,
) -> Result<()> {
    let root = empty_folder(archive.folder.join("root"))?;
    for folder in ["dev", "etc", "opt", "proc", "root", "run", "sys", "tmp", "var/tmp"] {
        fs::create_dir_all(root.join(folder))?;
    }
    for folder in ["bin", "lib", "lib64", "sbin"] {
        fs::create_dir_all(root.join("usr").join(folder))?;
        symlink(Path::new("usr").join(folder), root.join(folder))?;
    }
    let packages = PACKAGES.iter().copied().chain(packages.iter().map(String::as_str));
    archive.unpack_with_dependencies(&Vec::from_iter(packages), &root)?;
    // The packages' scripts would make these.
    symlink("mawk", root.join("usr/bin/awk"))?;
    symlink("gcc", root.join("usr/bin/cc"))?;
    for (file, name) in files {
        fs::copy(file, root.join("opt").join(name))?;
    }
    let users = "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/sh\n";
    fs::write(root.join("etc/passwd"), users)?;
    fs::write(root.join("etc/group"), "root:x:0:\nnogroup:x:65534:\n")?;
    fs::write(root.join("etc/hosts"), "127.0.0.1 localhost\n")?;
    fs::write(root.join("init"), include_str!("init.sh"))?;
    fs::set_permissions(root.join("init"), PermissionsExt::from_mode(0o755))?;

    fs::File::create(image)?.set_len(2 << 30)?;
    let options = ["-q", "-t", "ext4", "-O", "^has_journal", "-d"];
    command("/sbin/mke2fs").args(options).arg(&root).arg(image).run()?;
    Ok(fs::remove_dir_all(root)?)
}
