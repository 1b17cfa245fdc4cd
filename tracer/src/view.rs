//! How a process in a chroot or another mount namespace sees the file system.

use std::sync::Arc;

use bstr::{BString, ByteSlice};
use procfs::process::MountInfo;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Mount {
    pub point: BString,
    /// In the kernel's own encoding.
    pub device: u32,
    /// The folder of the file system that appears at `point`.
    pub source: BString,
    pub file_system: BString,
}

/// Parents come before their children, and a later mount hides an earlier one.
pub(crate) type Mounts = Arc<Vec<Mount>>;

#[derive(Debug)]
pub struct View {
    /// Where the process's absolute names start.
    pub root: BString,
    /// `None` if they are rtrace's own.
    pub(crate) mounts: Option<Mounts>,
    pub(crate) own_mounts: Mounts,
}

/// Where a path of some process is, for rtrace.
#[derive(Debug, PartialEq, Eq)]
pub enum Place {
    Visible(BString),
    /// In memory or made by the kernel, so it holds nothing from before the run.
    Transient(BString),
    /// On a file system that rtrace cannot reach.
    Hidden(BString),
}

impl View {
    /// Of several ways to reach a file, takes one below `preferred`.
    pub fn locate(&self, path: &[u8], preferred: &[u8]) -> Place {
        let Some((mount, rest)) = self.mounts.as_deref().and_then(|all| mount_of(all, path)) else {
            return Place::Visible(path.into());
        };
        let within = [mount.source.as_slice(), rest].concat();
        let mut ways = ways_to(&self.own_mounts, mount.device, &within);
        ways.sort_by_key(|way| (below(way, preferred).is_none(), way != path));
        if let Some(way) = ways.into_iter().next() {
            return Place::Visible(way);
        }
        let name = [format!("/{}", mount.device).as_bytes(), &within].concat().into();
        match mount.file_system.as_slice() {
            b"tmpfs" | b"ramfs" | b"proc" | b"sysfs" | b"devtmpfs" | b"devpts" | b"mqueue"
            | b"cgroup" | b"cgroup2" => Place::Transient(name),
            _ => Place::Hidden(name),
        }
    }
}

/// Every path that reaches the file at `within` on a device.
fn ways_to(mounts: &[Mount], device: u32, within: &[u8]) -> Vec<BString> {
    let way_through = |mount: &Mount| {
        let way = [mount.point.as_slice(), below(within, &mount.source)?].concat();
        (mount_of(mounts, &way)?.0 == mount).then(|| way.into())
    };
    mounts.iter().filter(|mount| mount.device == device).filter_map(way_through).collect()
}

/// Whether something in `folder` can also be reached by a path outside it.
pub(crate) fn is_mounted_twice(mounts: &[Mount], folder: &[u8]) -> bool {
    let places = mounts.iter().map(|mount| mount.point.as_slice()).chain([folder]);
    places.filter_map(|place| mount_of(mounts, place)).any(|(mount, rest)| {
        let ways = ways_to(mounts, mount.device, &[mount.source.as_slice(), rest].concat());
        let inside = ways.iter().filter(|way| below(way, folder).is_some()).count();
        0 < inside && inside < ways.len()
    })
}

fn mount_of<'m, 'p>(mounts: &'m [Mount], path: &'p [u8]) -> Option<(&'m Mount, &'p [u8])> {
    mounts.iter().rev().find_map(|mount| Some((mount, below(path, &mount.point)?)))
}

/// The rest of `path` from its next slash, if it is `folder` or below it.
pub(crate) fn below<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    path.strip_prefix(folder).filter(|rest| matches!(rest, [] | [b'/', ..]))
}

/// Reads `/proc/PID/mountinfo`, whose paths need not be text.
pub(crate) fn parse_mountinfo(text: &[u8]) -> Vec<Mount> {
    let mut rows: Vec<_> = text.lines().filter_map(parse_mount).collect();
    // A mount that was moved keeps its line, so order by depth in the tree.
    let parents: hashbrown::HashMap<_, _> = rows.iter().map(|row| (row.0, row.1)).collect();
    let depth = |id| std::iter::successors(Some(id), |id| parents.get(id).copied());
    rows.sort_by_cached_key(|row| depth(row.0).take(parents.len() + 1).count());
    rows.into_iter().map(|row| row.2).collect()
}

/// `procfs` wants text, so each byte passes through it as the character of that number.
fn parse_mount(line: &[u8]) -> Option<(i32, i32, Mount)> {
    let row = MountInfo::from_line(&String::from_iter(line.iter().map(|it| *it as char))).ok()?;
    let (major, minor) = row.majmin.split_once(':')?;
    let mount = Mount {
        point: unescape(row.mount_point.to_str()?),
        device: major.parse::<u32>().ok()? << 20 | minor.parse::<u32>().ok()?,
        source: unescape(&row.root),
        file_system: row.fs_type.into(),
    };
    Some((row.mnt_id, row.pid, mount))
}

fn unescape(path: &str) -> BString {
    let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
    let path = Vec::from_iter(path.strip_suffix('/').unwrap_or(path).chars().map(|it| it as u8));
    escapes.iter().fold(path, |path, (escape, byte)| path.replace(escape, byte)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "1 0 8:1 / / rw - ext4 /dev/sda rw\n\
                       2 1 8:2 /home/p\\040q /work rw shared:1 - xfs /dev/sdb rw\n";

    fn view(extra: &str) -> View {
        View {
            root: BString::default(),
            mounts: Some(parse_mountinfo(format!("{OWN}{extra}").as_bytes()).into()),
            own_mounts: parse_mountinfo(OWN.as_bytes()).into(),
        }
    }

    #[test]
    fn a_bind_mount_leads_back_to_its_source() {
        let view = view("3 1 8:2 /home/p\\040q/lib /src rw - xfs /dev/sdb rw\n");
        assert_eq!(view.locate(b"/src/a", b"/work"), Place::Visible("/work/lib/a".into()));
        assert_eq!(view.locate(b"/srcs/a", b"/work"), Place::Visible("/srcs/a".into()));
    }

    #[test]
    fn a_mount_keeps_the_bytes_of_its_paths() {
        let mounts = parse_mountinfo(b"3 1 8:2 /\xff\x85 /\xc3\xa0\\011 rw - tmpfs  rw\n");
        assert_eq!(mounts[0].source, b"/\xff\x85".as_slice());
        assert_eq!(mounts[0].point, "/à\t");
    }

    #[test]
    fn only_a_mount_that_overlaps_a_folder_is_a_second_way_to_it() {
        let twice = |source: &str| {
            let table = format!("{OWN}3 1 8:2 /home/p\\040q{source} /src rw - xfs /dev/sdb rw\n");
            is_mounted_twice(&parse_mountinfo(table.as_bytes()), b"/work/app")
        };
        assert_eq!(["", "/app", "/app/data", "/apple"].map(twice), [true, true, true, false]);
    }

    #[test]
    fn a_file_system_that_rtrace_lacks_is_transient_or_hidden() {
        let view = view("3 1 0:9 / /t rw - tmpfs x rw\n4 1 0:7 / /o rw - overlay x rw\n");
        assert_eq!(view.locate(b"/t/a", b"/work"), Place::Transient("/9/a".into()));
        assert_eq!(view.locate(b"/o/a", b"/work"), Place::Hidden("/7/a".into()));
    }
}
