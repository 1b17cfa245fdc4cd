//! The static binary in a system that has musl and BusyBox, and no glibc, git or Python.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Result, ensure};

use crate::shell::{Run, command, is_root};
use crate::tools;

/// A test that passes if the file which it is given can be read.
const PROGRAM: &str = "#include <stdio.h>
int main(int count, char **words) { return count != 2 || !fopen(words[1], \"r\"); }";

const SESSION: &str = r#"
export PATH=/bin HOME=/tmp
cd /project
echo 'for name in a b; do rtrace case "$name" -- ./reads "$name.txt"; done' >suite.sh
for backend in $0; do
    echo >a.txt; echo >b.txt
    rtrace run --backend "$backend" --strict -- sh suite.sh
    echo changed >b.txt
    echo "$backend $(rtrace select --built)"
done
"#;

pub fn check(binary: &Path, root: &Path) -> Result<()> {
    tools::debian(&["busybox-static", "musl-tools"])?;
    for folder in ["bin", "dev", "lib", "proc", "project", "sys", "tmp"] {
        fs::create_dir(root.join(folder))?;
    }
    let loader = format!("ld-musl-{}.so.1", std::env::consts::ARCH);
    fs::copy(Path::new("/lib").join(&loader), root.join("lib").join(&loader))?;
    fs::copy(binary, root.join("bin/rtrace"))?;
    fs::copy("/bin/busybox", root.join("bin/busybox"))?;
    symlink("busybox", root.join("bin/sh"))?;
    fs::write(root.join("project/reads.c"), PROGRAM)?;
    command("musl-gcc").args(["reads.c", "-o", "reads"]).current_dir(root.join("project")).run()?;

    let backends: &[&str] = if is_root() { &["ebpf", "ptrace"] } else { &["ptrace"] };
    let enter = "for it in dev proc sys; do mount --rbind /$it $it; done; exec chroot . sh -ec \"$0\" \"$1\"";
    let mut unshare = command("unshare");
    unshare
        .args((!is_root()).then_some("--map-root-user"))
        .args(["--mount", "sh", "-ec", enter, SESSION]);
    let selected =
        unshare.arg(backends.join(" ")).current_dir(root).env_remove("SUDO_UID").read()?;
    let expected = String::from_iter(backends.iter().map(|backend| format!("{backend} b\n")));
    ensure!(
        selected == expected,
        "with musl, `select` printed:\n{selected}in place of:\n{expected}"
    );
    Ok(())
}
