//! Debian's kernels, unpacked and not installed.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::shell::{Run, command, empty_folder, target};
use crate::tools;

/// The newest cloud kernel of a series such as `6.1`: a folder, named after the release, with
/// `vmlinuz` and `overlay.ko`.
pub fn fetch(series: &str) -> Result<PathBuf> {
    let release = match newest_release(series)? {
        Some(release) if cached(&release).exists() => release,
        _ => {
            // The mirror drops a release soon after its successor, so old lists name lost files.
            tools::update_debian_lists()?;
            newest_release(series)?.with_context(|| {
                format!("apt has no {series} cloud kernel. Debian 12 has both 6.1 and 6.12")
            })?
        }
    };
    if !cached(&release).exists() {
        download(&release)?;
    }
    Ok(cached(&release))
}

fn download(release: &str) -> Result<()> {
    let folder = empty_folder(target("vm/download"))?;
    let package = format!("linux-image-{release}-unsigned");
    command("apt-get").args(["download", "-qq", &package]).current_dir(&folder).run()?;
    let archive = fs::read_dir(&folder)?.next().context("apt downloaded nothing")??.path();
    command("dpkg-deb").arg("--extract").arg(archive).arg(&folder).run()?;

    let kept = empty_folder(folder.join("kept"))?;
    fs::rename(folder.join(format!("boot/vmlinuz-{release}")), kept.join("vmlinuz"))?;
    let mut find = command("find");
    find.args([".", "-name", "overlay.ko*", "-exec", "mv", "{}", "kept", ";", "-quit"]);
    find.current_dir(&folder).run()?;
    if kept.join("overlay.ko.xz").exists() {
        command("unxz").arg(kept.join("overlay.ko.xz")).run()?;
    }
    fs::rename(kept, cached(release))?;
    Ok(fs::remove_dir_all(folder)?)
}

fn cached(release: &str) -> PathBuf {
    target("vm").join(release)
}

fn newest_release(series: &str) -> Result<Option<String>> {
    let prefix = format!("linux-image-{series}.");
    Ok(newest(&command("apt-cache").args(["pkgnames", &prefix]).read()?).map(String::from))
}

fn newest(packages: &str) -> Option<&str> {
    let releases = packages
        .lines()
        .filter_map(|name| name.strip_prefix("linux-image-")?.strip_suffix("-unsigned"))
        .filter(|release| release.ends_with("-cloud-amd64"));
    releases.max_by_key(|release| {
        let numbers = release.split(|c: char| !c.is_ascii_digit());
        Vec::from_iter(numbers.filter_map(|number| number.parse::<u32>().ok()))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_newest_cloud_release_is_found_by_number() {
        let packages = "linux-image-6.1.0-9-cloud-amd64-unsigned
linux-image-6.1.0-50-cloud-amd64-unsigned
linux-image-6.1.0-51-rt-amd64-unsigned
linux-image-6.1.0-52-cloud-amd64-dbg";
        assert_eq!(super::newest(packages), Some("6.1.0-50-cloud-amd64"));
    }
}
