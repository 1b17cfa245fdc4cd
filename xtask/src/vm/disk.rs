//! The guest's root file system, made of copies of this machine's own programs.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::shell::{Run, command, empty_folder, target};

/// Debian packages whose files the guest gets, with the libraries that they link to.
pub const PACKAGES: &[&str] = &[
    "bash",
    "binutils",
    "binutils-x86-64-linux-gnu",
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
    "linux-libc-dev",
    "mount",
    "sed",
    "util-linux",
];

/// Builds an ext4 image. Each of `programs` is a file here and its name in the guest's `/opt`.
pub fn build(programs: &[(&Path, &str)], kernels: &[PathBuf], tests: &[String]) -> Result<PathBuf> {
    let root = empty_folder(target("vm/root"))?;
    for folder in ["dev", "etc", "opt", "proc", "root", "run", "sys", "tmp", "var/tmp"] {
        fs::create_dir_all(root.join(folder))?;
    }
    for folder in ["bin", "lib", "lib64", "sbin"] {
        fs::create_dir_all(root.join("usr").join(folder))?;
        symlink(Path::new("usr").join(folder), root.join(folder))?;
    }

    let mut files = packaged_files()?;
    let own = programs.iter().map(|(program, _)| *program);
    files.extend(libraries(files.iter().map(PathBuf::as_path).chain(own))?);
    for file in files {
        copy(&file, &root).with_context(|| format!("cannot copy {}", file.display()))?;
    }
    for (program, name) in programs {
        fs::copy(program, root.join("opt").join(name))?;
    }
    for kernel in kernels {
        let modules = root.join("opt").join(kernel.file_name().context("a kernel has no name")?);
        fs::create_dir_all(&modules)?;
        fs::copy(kernel.join("overlay.ko"), modules.join("overlay.ko"))?;
    }
    let users = "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/sh\n";
    fs::write(root.join("etc/passwd"), users)?;
    fs::write(root.join("etc/group"), "root:x:0:\nnogroup:x:65534:\n")?;
    fs::write(root.join("etc/hosts"), "127.0.0.1 localhost\n")?;
    fs::write(root.join("opt/tests"), tests.join("\n"))?;
    fs::write(root.join("init"), include_str!("init.sh"))?;
    fs::set_permissions(root.join("init"), PermissionsExt::from_mode(0o755))?;

    let image = target("vm/root.ext4");
    fs::File::create(&image)?.set_len(2 << 30)?;
    let options = ["-q", "-t", "ext4", "-O", "^has_journal", "-d"];
    command("/sbin/mke2fs").args(options).arg(&root).arg(&image).run()?;
    fs::remove_dir_all(root)?;
    Ok(image)
}

fn packaged_files() -> Result<BTreeSet<PathBuf>> {
    // The packages that hold the compiler's parts have its version in their names.
    let compiler = |option: &str| command("/usr/bin/gcc").arg(option).read();
    let parts = compiler("-print-prog-name=cc1")? + &compiler("-print-libgcc-file-name")?;
    let owners = command("dpkg-query").arg("--search").args(parts.lines()).read()?;
    let owners = owners.lines().filter_map(|line| Some(line.split_once(": ")?.0));
    let listed = command("dpkg-query").arg("--listfiles").args(PACKAGES).args(owners).read()?;
    let extras = ["/usr/bin/awk", "/usr/bin/cc"].map(String::from);
    let helpers = ["collect2", "liblto_plugin.so", "lto-wrapper"]
        .map(|name| compiler(&format!("-print-file-name={name}")).map(|path| path.trim().into()));
    let paths = listed.lines().map(String::from).chain(extras);
    let paths = paths.chain(helpers.into_iter().collect::<Result<Vec<_>>>()?).map(PathBuf::from);
    Ok(paths.filter(|path| path.is_file() && !path.starts_with("/usr/share")).collect())
}

fn libraries<'a>(files: impl Iterator<Item = &'a Path>) -> Result<Vec<PathBuf>> {
    let is_code = |file: &&Path| {
        file.extension().is_some_and(|extension| extension == "so")
            || file.metadata().is_ok_and(|data| data.permissions().mode() & 0o100 != 0)
    };
    // ldd fails for the scripts and static programs among them, and still lists the rest.
    let listed = command("ldd").args(files.filter(is_code)).output()?.stdout;
    let listed = String::from_utf8_lossy(&listed);
    let needed = listed.lines().filter(|line| line.starts_with('\t'));
    let paths = needed.flat_map(str::split_whitespace).filter(|word| word.starts_with('/'));
    Ok(paths.map(PathBuf::from).collect())
}

/// Copies a file to the same place under `root`; a symlink, along with what it leads to.
fn copy(file: &Path, root: &Path) -> Result<()> {
    let folder = file.parent().context("it has no folder")?.canonicalize()?;
    let copied_folder = root.join(folder.strip_prefix("/")?);
    let copied = copied_folder.join(file.file_name().context("it has no name")?);
    if copied.symlink_metadata().is_ok() {
        return Ok(());
    }
    fs::create_dir_all(copied_folder)?;
    if let Ok(next) = fs::read_link(file) {
        symlink(&next, copied)?;
        return copy(&folder.join(next), root);
    }
    fs::copy(file, &copied)?;
    // A set-user-ID copy has no business lying about in target/.
    let mode = file.metadata()?.permissions().mode() & 0o777;
    Ok(fs::set_permissions(copied, PermissionsExt::from_mode(mode))?)
}
