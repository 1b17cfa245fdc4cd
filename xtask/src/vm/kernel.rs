//! Debian's kernels.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::archive::Archive;
use crate::shell::{Run, command, empty_folder};

/// The newest cloud kernel of a series such as `6.1`: a folder, named after the release, with
/// `vmlinuz` and `overlay.ko`.
pub fn fetch(archive: &Archive, series: &str) -> Result<PathBuf> {
    let names = archive.names(&format!("linux-image-{series}."))?;
    let release = newest(&names, archive.processor.debian).with_context(|| {
        format!("apt has no {series} cloud kernel. Debian 12 has both 6.1 and 6.12")
    })?;
    let cached = archive.folder.join(release);
    if cached.exists() {
        return Ok(cached);
    }
    let folder = empty_folder(archive.folder.join("kernel"))?;
    archive.unpack(&format!("linux-image-{release}-unsigned"), &folder)?;
    let kept = empty_folder(folder.join("kept"))?;
    fs::rename(folder.join(format!("boot/vmlinuz-{release}")), kept.join("vmlinuz"))?;
    let mut find = command("find");
    find.args([".", "-name", "overlay.ko*", "-exec", "mv", "{}", "kept", ";", "-quit"]);
    find.current_dir(&folder).run()?;
    if kept.join("overlay.ko.xz").exists() {
        command("unxz").arg(kept.join("overlay.ko.xz")).run()?;
    }
    fs::rename(kept, &cached)?;
    fs::remove_dir_all(folder)?;
    Ok(cached)
}

fn newest<'a>(packages: &'a str, processor: &str) -> Option<&'a str> {
    let releases = packages
        .lines()
        .filter_map(|name| name.strip_prefix("linux-image-")?.strip_suffix("-unsigned"))
        .filter(|release| release.ends_with(&format!("-cloud-{processor}")));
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
        assert_eq!(super::newest(packages, "amd64"), Some("6.1.0-50-cloud-amd64"));
    }
}
